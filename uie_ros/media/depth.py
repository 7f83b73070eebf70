"""Frames of 8 or 16 bits."""

from __future__ import annotations

import cv2
import numpy as np


def eight_bit(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=255 / 65535)
