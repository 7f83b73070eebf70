"""The one way in which every interface enhances frames."""

from __future__ import annotations

import logging
import math
from pathlib import Path

import numpy as np

from uie_ros.engines.choice import choose, open_model
from uie_ros.engines.engine import Settings
from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked
from uie_ros.transforms import Transforms

LIMITS = {"strength": 1.0, "clarity": 2.0, "smoothing": 60.0}

log = logging.getLogger(__name__)


class Enhancer:
    """Enhances stills, and the frames of one stream.

    Args:
        model: the name of a shipped model, a model file, or an ONNX file from `uie export`.
        device: "cpu"; "cuda" or "cuda:N", for the fastest engine there that agrees with the CPU; or "auto", for
            the fastest of all. `engine` then names it, and `choice` says why.
        strength: from 0, which returns the input exactly, to 1.
        clarity: from 0, which corrects colour only, through the model's own contrast at 1, to 2, which shows all
            that can be shown, noise included.
        smoothing: a stream's time constant in seconds; 0 turns smoothing off.
        direct: run the network on the whole frame, as the papers do. Far slower, and never smoothed. The shipped
            models always look at a thumbnail, so for them this only turns smoothing off.
    """

    def __init__(
        self,
        model: str | Path = "sarm",
        device: str = "auto",
        *,
        strength: float = 1.0,
        clarity: float = 1.0,
        smoothing: float = 0.4,
        direct: bool = False,
    ) -> None:
        self.strength = strength
        self.clarity = clarity
        self.smoothing = smoothing
        self.direct = direct
        self._engine, self.choice = choose(open_model(model), device, direct)
        self.device, self.engine = self._engine.runner.device, self._engine.name
        log.info(self.choice)

    @property
    def strength(self) -> float:
        return self._strength

    @strength.setter
    def strength(self, value: float) -> None:
        self._strength = within_limit("strength", value)

    @property
    def clarity(self) -> float:
        return self._clarity

    @clarity.setter
    def clarity(self, value: float) -> None:
        self._clarity = within_limit("clarity", value)

    @property
    def smoothing(self) -> float:
        return self._smoothing

    @smoothing.setter
    def smoothing(self, seconds: float) -> None:
        self._smoothing = within_limit("smoothing", seconds)

    def reset(self) -> None:
        """Forget the stream."""
        self._engine.reset()

    def warm_up(self) -> None:
        """Compile and load the kernels now, rather than on the first frame."""
        self._engine.enhance(checked(np.zeros((64, 64, 3), np.uint8)))

    def enhance(self, bgr: np.ndarray, stamp: float | None = None) -> np.ndarray:
        """A new uint8 (height, width, 3) BGR frame from one of the same kind.

        With a `stamp` in seconds the frame belongs to the stream. Without, it neither uses nor changes its memory.
        """
        return self._enhance(checked(bgr), stamp)

    def enhance_deep(self, bgr: np.ndarray, stamp: float | None = None) -> np.ndarray:
        """As `enhance`, but the frame may also be uint16, with 65535 for white. The result has its depth."""
        return self._enhance(checked(bgr, deep=True), stamp)

    def transforms(self, bgr: np.ndarray) -> Transforms:
        """Returns the colour transforms for a frame, without applying them or touching the stream's memory."""
        return self._engine.still(checked(bgr), self._settings())

    def _settings(self) -> Settings:
        return Settings(self.strength, self.clarity, self.smoothing)

    def _enhance(self, frame: np.ndarray, stamp: float | None) -> np.ndarray:
        if stamp is not None and not math.isfinite(stamp):
            raise InputError(f"stamp must be a finite number of seconds, not {stamp}")
        if self.strength == 0:
            return frame.copy()
        if self.direct:
            return self._engine.directly(frame, self._settings())
        return self._engine.enhance(frame, stamp, self._settings())


def within_limit(name: str, value: float) -> float:
    if not 0 <= value <= LIMITS[name]:
        raise InputError(f"{name} must be from 0 to {LIMITS[name]:g}, not {value}")
    return float(value)
