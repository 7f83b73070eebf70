"""frame -> thumbnail -> network -> grid of colour transforms -> smoothing -> one pass over the frame."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from uie_ros.devices import resolve_device
from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked, recolour, thumbnail
from uie_ros.kernels.graphs import REHEARSALS, Replayed
from uie_ros.kernels.threads import one_thread
from uie_ros.models.colour import LUMA
from uie_ros.models.store import load_model
from uie_ros.smoothing import Smoother

LIMITS = {"strength": 1.0, "smoothing": 60.0}
GREY, COLOURED = 2, 6  # the largest difference between channels, in levels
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
        self._predict = Replayed(lambda: network.grid(small), self.device)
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
            recolour(frame, self._changes([frame], [None])[0])

    def enhance(self, bgr: np.ndarray, stamp: float | None = None) -> np.ndarray:
        """A new uint8 (height, width, 3) BGR frame from one of the same kind.

        With a `stamp` in seconds the frame belongs to the stream. Without, it neither uses nor changes its memory.
        """
        return next(self._enhance([checked(bgr)], [stamp]))

    def enhance_all(self, frames: Sequence[np.ndarray], stamps: Sequence[float | None]) -> Iterator[np.ndarray]:
        """`enhance` for each frame in turn, faster: the network sees them together. Frames may also be uint16."""
        frames = [checked(frame, deep=True) for frame in frames]
        if len(frames) != len(stamps):
            raise InputError(f"there are {len(frames)} frames and {len(stamps)} stamps")
        return self._enhance(frames, stamps)

    def _enhance(self, frames: Sequence[np.ndarray], stamps: Sequence[float | None]) -> Iterator[np.ndarray]:
        for stamp in stamps:
            if stamp is not None and not math.isfinite(stamp):
                raise InputError(f"stamp must be a finite number of seconds, not {stamp}")
        if self.strength == 0 or not frames:
            return map(np.copy, frames)
        if self.direct:
            return map(self._directly, frames)
        return map(recolour, frames, [_IDENTITY + self.strength * change for change in self._changes(frames, stamps)])

    def _directly(self, frame: np.ndarray) -> np.ndarray:
        height, width, _ = frame.shape
        if height * width > (limit := self._network.max_pixels):
            raise InputError(f"direct mode takes at most {limit:,} pixels with this model, not {width}x{height}")
        multiple = self._network.multiple
        padded = checked(np.pad(frame, ((0, -height % multiple), (0, -width % multiple), (0, 0)), "edge"), deep=True)
        result = recolour(padded, _IDENTITY + self.strength * self._direct_change(padded))
        return np.ascontiguousarray(result[:height, :width])

    def _changes(self, frames: Sequence[np.ndarray], stamps: Sequence[float | None]) -> list[np.ndarray]:
        smalls, changes = [thumbnail(frame, self._network.thumbnail) for frame in frames], []
        with self._lock, one_thread(), torch.inference_mode():
            if len(smalls) == 1:
                self._small.copy_(torch.from_numpy(smalls[0]))
                grids = self._predict()
            else:
                grids = self._network.grid(torch.from_numpy(np.stack(smalls)).to(self.device))
            for frame, stamp, small, grid in zip(frames, stamps, smalls, grids.numpy(force=True), strict=True):
                colours = cv2.resize(small, (grid.shape[1], grid.shape[0]), interpolation=cv2.INTER_AREA)
                change = _safe_change(grid, colours)
                if stamp is not None:
                    change = self._smoother(change, colours, frame.shape, stamp, self.smoothing)
                changes.append(change)
        return changes

    @torch.inference_mode()
    def _direct_change(self, frame: np.ndarray) -> np.ndarray:
        rgb = torch.from_numpy(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        picture = rgb.to(self.device)[None].float() / np.iinfo(frame.dtype).max
        return _safe_change(self._network.exact_grid(picture)[0].numpy(force=True), thumbnail(frame, 8))


def within_limit(name: str, value: float) -> float:
    if not 0 <= value <= LIMITS[name]:
        raise InputError(f"{name} must be from 0 to {LIMITS[name]:g}, not {value}")
    return float(value)


def _safe_change(grid: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """`grid` less the identity. If the picture's `colours` are all grey, every channel gets the same change."""
    change = grid - _IDENTITY
    if not np.isfinite(change).all():
        raise FloatingPointError("the network gave values that are not finite")
    spread = float(np.abs(colours - colours[..., 1:2]).max()) * 255
    trust = max((spread - GREY) / (COLOURED - GREY), 0)
    return change if trust >= 1 else trust * change + (1 - trust) * (_LUMA @ change)[:, :, None]
