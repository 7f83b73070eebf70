"""Working on a smaller picture than the camera's."""

from __future__ import annotations

from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

WorkingSize = Annotated[int, Meta(ge=64, le=4096, description="A frame with a longer side, in pixels, is shrunk to it")]


def scaled_size(picture: np.ndarray, scale: float) -> tuple[int, int]:
    """Width and height, each at least 1."""
    return max(round(picture.shape[1] * scale), 1), max(round(picture.shape[0] * scale), 1)


def shrink(picture: np.ndarray, longest: int) -> np.ndarray:
    """`picture` with no side over `longest`, averaged so that noise and fine texture do not alias."""
    size = scaled_size(picture, min(longest / max(picture.shape[:2]), 1))
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:  # OpenCV averages fast only by halves
        picture = cv2.resize(picture, scaled_size(picture, 0.5))
    return picture if picture.shape[1::-1] == size else cv2.resize(picture, size)
