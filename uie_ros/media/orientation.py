"""The eight ways in which a picture can be stored, numbered as in EXIF: 1 is upright."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # OpenCV's codes; orientations from 5 are transposed first


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undoes `upright`."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def of_display_matrix(matrix: Sequence[int]) -> int:
    """The nearest to a video's 3x3 matrix, which shows the pixel at (x, y) at (ax + cy, bx + dy)."""
    a, b, _, c, d, *_ = matrix
    first, across, down = (5, c, b) if abs(b) > abs(a) else (1, a, d)
    return first + [(False, False), (True, False), (True, True), (False, True)].index((across < 0, down < 0))
