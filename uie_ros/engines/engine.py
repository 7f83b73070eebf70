"""frame -> thumbnail -> network -> grid of colour transforms -> smoothing -> one pass over the frame."""

from __future__ import annotations

import threading
from typing import Any

import cv2
import numpy as np
import torch

from uie_ros.engines.onnx_runner import OnnxRunner
from uie_ros.engines.passes import DevicePasses, HostPasses
from uie_ros.engines.torch_runner import TorchRunner
from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.models.colour import LUMA
from uie_ros.smoothing import Array, Smoother

GREY, COLOURED = 2, 6  # the largest difference between channels, in levels


class Engine:
    """One way to run a model, and the memory of one stream. Frames are `checked`."""

    def __init__(self, runner: TorchRunner | OnnxRunner, passes: HostPasses | DevicePasses) -> None:
        self.runner, self.name = runner, f"{runner.name}, {passes.name}"
        self.passes: Any = passes  # each kind takes its own kind of array
        self._identity, self._luma = passes.array(torch.eye(3, 4)), passes.array(torch.tensor(LUMA)[:, None])
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        self._smoother = Smoother()

    def enhance(
        self, frame: np.ndarray, stamp: float | None = None, strength: float = 1, seconds: float = 0
    ) -> np.ndarray:
        placed = self.passes.upload(frame)
        small = self.passes.thumbnail(placed, self.runner.thumbnail)
        with self._lock:
            grid = self.steadied(self.passes.array(self.runner(small)), small, frame.shape, stamp, strength, seconds)
        try:
            return self.passes.recolour(placed, grid)
        except FloatingPointError:
            if stamp is not None:
                self.reset()  # or the stream's average would never be finite again
            raise

    def steadied(
        self, grid: Array, small: Array, size: object, stamp: float | None, strength: float, seconds: float
    ) -> Array:
        """The network's `grid` for the thumbnail `small`, as it is to be applied."""
        colours = self.passes.cells(small, len(grid))
        change = _neutral(grid - self._identity, colours, self._luma)
        if stamp is not None:
            change = self._smoother(change, colours, size, stamp, seconds)
        return self._identity + strength * change

    @torch.inference_mode()
    def directly(self, frame: np.ndarray, strength: float) -> np.ndarray:
        """The network on every pixel, as in the papers."""
        assert isinstance(self.runner, TorchRunner)
        network, (height, width, _) = self.runner.network, frame.shape
        if height * width > (limit := network.max_pixels):
            raise InputError(f"direct mode takes at most {limit:,} pixels with this model, not {width}x{height}")
        margins = (0, -height % network.multiple), (0, -width % network.multiple), (0, 0)
        padded = checked(np.pad(frame, margins, "edge"), deep=True)
        rgb = torch.from_numpy(cv2.cvtColor(padded, cv2.COLOR_BGR2RGB))
        picture = rgb.to(self.runner.device)[None].float() / np.iinfo(frame.dtype).max
        grid = self.passes.array(self.runner.prepared(network.exact_grid)(picture)[0])
        change = _neutral(grid - self._identity, self.passes.array(torch.from_numpy(thumbnail(frame, 8))), self._luma)
        result = self.passes.recolour(self.passes.upload(padded), self._identity + strength * change)
        return np.ascontiguousarray(result[:height, :width])


def _neutral(change: Array, colours: Array, luma: Array) -> Array:
    """If the picture's `colours` are all grey, every channel gets the same change."""
    spread = abs(colours - colours[..., 1:2]).max() * 255
    trust = ((spread - GREY) / (COLOURED - GREY)).clip(0, 1)
    return trust * change + (1 - trust) * (luma * change).sum(2)[:, :, None]
