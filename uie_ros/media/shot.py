"""One picture of a folder, video or bag, not yet decoded."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Complain = Callable[[str], None]  # is told what damaged footage lacks
warn: Complain = logging.getLogger(__name__).warning


class Shot(NamedTuple):
    stream: str  # the camera's topic in a bag; otherwise empty
    name: str  # a photo's path within its folder, or the frame's number within its stream
    seconds: float | None  # when a frame was taken, on its stream's own clock; None for a photo
    pixels: Callable[[], np.ndarray]  # decodes it to upright uint8 BGR, or raises InputError
