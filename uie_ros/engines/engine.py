"""frame -> thumbnail -> network -> grid of colour transforms -> smoothing -> one pass over the frame."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from uie_ros.adjusting import Adjuster
from uie_ros.engines.onnx_runner import OnnxRunner
from uie_ros.engines.passes import DevicePasses, HostPasses
from uie_ros.engines.torch_runner import TorchRunner
from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.smoothing import Smoother
from uie_ros.transforms import Transforms

REGIONS = 8  # A picture is grey if the mean colours of this many regions a side are.


class Settings(NamedTuple):
    """As `Enhancer`'s attributes of the same names."""

    strength: float = 1
    clarity: float = 1
    smoothing: float = 0


AS_TRAINED = Settings()


class Engine:
    """One way to run a model, and the memory of one stream. Frames are `checked`."""

    def __init__(self, runner: TorchRunner | OnnxRunner, passes: HostPasses | DevicePasses) -> None:
        self.runner, self.name = runner, f"{runner.name}, {passes.name}"
        self.passes: Any = passes  # each kind takes its own kind of array
        self._adjuster = Adjuster(passes.array)
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        self._smoother = Smoother()

    def enhance(self, frame: np.ndarray, stamp: float | None = None, settings: Settings = AS_TRAINED) -> np.ndarray:
        placed = self.passes.upload(frame)
        transforms = self._transforms(placed, stamp, settings)
        try:
            return self.passes.recolour(placed, transforms.grid, transforms.black)
        except FloatingPointError:
            if stamp is not None:
                self.reset()  # or the stream's average would never be finite again
            raise

    def still(self, frame: np.ndarray, settings: Settings) -> Transforms:
        """Returns, as NumPy arrays, the transforms that `enhance` would apply to a frame without a stamp."""
        transforms = self._transforms(self.passes.upload(frame), None, settings)
        return Transforms(*(part if part is None else HostPasses().array(part) for part in transforms))

    def _transforms(self, placed: Any, stamp: float | None, settings: Settings) -> Transforms:
        small = self.passes.thumbnail(placed, self.runner.thumbnail)
        with self._lock:
            return self.adjusted(self.runner(small), tuple(placed.shape), stamp, settings)

    def adjusted(self, predicted: Transforms, size: object, stamp: float | None, settings: Settings) -> Transforms:
        """Returns the network's transforms as they are to be applied. They share no memory with `predicted`."""
        grid, scene = self.passes.array(predicted.grid), self.passes.array(predicted.scene)
        black = None if predicted.black is None else self.passes.array(predicted.black) + 0
        grid = self._adjuster.neutral(grid, self.passes.cells(scene, REGIONS))
        transforms = Transforms(grid, self.passes.cells(scene, len(grid)), black)
        if stamp is not None:
            transforms = self._smoother(transforms, size, stamp, settings.smoothing)
        grid = self._adjuster.dosed(transforms.grid, transforms.scene, settings.strength, settings.clarity)
        return transforms._replace(grid=grid)

    @torch.inference_mode()
    def directly(self, frame: np.ndarray, settings: Settings = AS_TRAINED) -> np.ndarray:
        """The network on every pixel, as in the papers. A `vehicle` network always looks at a thumbnail."""
        assert isinstance(self.runner, TorchRunner)
        network, (height, width, _) = self.runner.network, frame.shape
        if network.vehicle is not None:
            return self.enhance(frame, None, settings)
        if height * width > (limit := network.max_pixels):
            raise InputError(f"direct mode takes at most {limit:,} pixels with this model, not {width}x{height}")
        margins = (0, -height % network.multiple), (0, -width % network.multiple), (0, 0)
        padded = checked(np.pad(frame, margins, "edge"), deep=True)
        rgb = cv2.cvtColor(padded, cv2.COLOR_BGR2RGB) / np.float32(np.iinfo(frame.dtype).max)
        picture = torch.from_numpy(rgb).to(self.runner.device)[None]
        grid = self.passes.array(self.runner.prepared(network.exact_grid)(picture)[0].float())
        grid = self._adjuster.neutral(grid, self.passes.array(thumbnail(frame, REGIONS)))
        colours = self.passes.array(cv2.resize(rgb, (grid.shape[1], grid.shape[0]), interpolation=cv2.INTER_AREA))
        grid = self._adjuster.dosed(grid, colours, settings.strength, settings.clarity)
        return np.ascontiguousarray(self.passes.recolour(self.passes.upload(padded), grid)[:height, :width])
