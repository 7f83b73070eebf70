"""frame -> thumbnail -> network -> grid of colour transforms -> smoothing -> one pass over the frame."""

from __future__ import annotations

import math
import threading
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from uie_ros.devices import resolve_device
from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked, recolour, thumbnail
from uie_ros.kernels.graphs import REHEARSALS, Replayed
from uie_ros.kernels.threads import one_thread
from uie_ros.models.colour import LUMA
from uie_ros.models.store import load_model
from uie_ros.smoothing import Smoother

LIMITS = {"strength": 1.0, "smoothing": 60.0}
_IDENTITY = np.eye(3, 4, dtype=np.float32)
_LUMA = np.array(LUMA, np.float32)


class Enhancer:
    """Enhances stills, and the frames of one stream.

    Args:
        model: the name of a shipped model, or a model file.
        device: where the network runs: "auto", "cpu", "cuda" or "cuda:N".
        strength: from 0, which returns the input exactly, to 1.
        smoothing: a stream's time constant in seconds; 0 turns smoothing off.
        direct: run the network on the whole frame, as the papers do. Far slower, and never smoothed.
    """

    def __init__(
        self,
        model: str | Path = "sarm",
        device: str = "auto",
        *,
        strength: float = 1.0,
        smoothing: float = 0.4,
        direct: bool = False,
    ) -> None:
        self.strength, self.smoothing, self.direct = strength, smoothing, direct
        self.device = resolve_device(device)
        self._network = network = load_model(model).to(self.device)
        self._small = small = torch.empty(1, network.thumbnail, network.thumbnail, 3, device=self.device)
        self._predict = Replayed(lambda: network.grid(small)[0], self.device)
        self._lock = threading.Lock()
        self.reset()

    @property
    def strength(self) -> float:
        return self._strength

    @strength.setter
    def strength(self, value: float) -> None:
        self._strength = within_limit("strength", value)

    @property
    def smoothing(self) -> float:
        return self._smoothing

    @smoothing.setter
    def smoothing(self, seconds: float) -> None:
        self._smoothing = within_limit("smoothing", seconds)

    def reset(self) -> None:
        """Forget the stream."""
        self._smoother = Smoother()

    def warm_up(self) -> None:
        """Compile and load the kernels now, rather than on the first frame."""
        frame = checked(np.zeros((64, 64, 3), np.uint8))
        for _ in range(REHEARSALS):
            recolour(frame, self._grid(frame, None))

    def enhance(self, bgr: np.ndarray, stamp: float | None = None) -> np.ndarray:
        """A new uint8 (height, width, 3) BGR frame from one of the same kind.

        With a `stamp` in seconds the frame belongs to the stream. Without, it neither uses nor changes its memory.
        """
        frame = checked(bgr)
        if stamp is not None and not math.isfinite(stamp):
            raise InputError(f"stamp must be a finite number of seconds, not {stamp}")
        if self.strength == 0:
            return frame.copy()
        if self.direct:
            return self._enhance_directly(frame)
        return recolour(frame, _IDENTITY + self.strength * self._grid(frame, stamp))

    def _grid(self, frame: np.ndarray, stamp: float | None) -> np.ndarray:
        """The frame's transforms, less the identity."""
        small = thumbnail(frame, self._network.thumbnail)
        with self._lock, one_thread(), torch.inference_mode():
            self._small.copy_(torch.from_numpy(small))
            grid = _finite(self._predict().numpy(force=True)) - _IDENTITY
            colours = cv2.resize(small, grid.shape[1::-1], interpolation=cv2.INTER_AREA)
            if (trust := _colourfulness(colours)) < 1:
                grid = trust * grid + (1 - trust) * (_LUMA @ grid)[:, :, None]
            if stamp is None:
                return grid
            return self._smoother(grid, colours, frame.shape, float(stamp), self.smoothing)

    @torch.inference_mode()
    def _enhance_directly(self, frame: np.ndarray) -> np.ndarray:
        height, width, _ = frame.shape
        if height * width > (limit := self._network.max_pixels):
            raise InputError(f"direct mode takes at most {limit:,} pixels with this model, not {width}x{height}")
        picture = torch.tensor(frame, device=self.device).flip(2)[None] / 255
        margins = 0, 0, 0, -width % self._network.multiple, 0, -height % self._network.multiple
        change = self._network(F.pad(picture, margins, "replicate"))[0, :height, :width] - picture[0]
        if (trust := _colourfulness(thumbnail(frame, 16))) < 1:
            change = trust * change + (1 - trust) * (change @ change.new_tensor(LUMA))[:, :, None]
        result = _finite(((picture[0] + self.strength * change) * 255).flip(2).numpy(force=True))
        return result.round().clip(0, 255).astype(np.uint8)


def within_limit(name: str, value: float) -> float:
    if not 0 <= value <= LIMITS[name]:
        raise InputError(f"{name} must be from 0 to {LIMITS[name]:g}, not {value}")
    return float(value)


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise FloatingPointError("the network gave values that are not finite")
    return values


def _colourfulness(colours: np.ndarray) -> float:
    """0 for a grey picture, whose channels must all get the same change; 1 once they differ by 6 levels anywhere."""
    spread = float(np.abs(colours - colours[..., 1:2]).max()) * 255
    return min(max((spread - 2) / 4, 0), 1)
