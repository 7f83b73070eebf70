"""Canny's edges, at the frame's own size."""

from __future__ import annotations

from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from uie_ros.perception.drawing import YELLOW, stroke

STEEPEST = 1443.0  # the 3x3 Sobel gradient of an 8-bit picture stays under 4 * 255 * sqrt(2)


class CannySettings(Struct, frozen=True):
    blur: Annotated[float, Meta(ge=0.0, le=10.0, description="Gaussian sigma in pixels; 0 for none")] = 1.4
    low_threshold: Annotated[
        float, Meta(ge=0.0, le=STEEPEST, description="An edge continues while the gradient is above this")
    ] = 30.0
    high_threshold: Annotated[
        float, Meta(ge=0.0, le=STEEPEST, description="An edge starts where the gradient is above this")
    ] = 70.0

    def __post_init__(self) -> None:
        if self.low_threshold > self.high_threshold:
            raise ValueError(f"low_threshold {self.low_threshold:g} is above high_threshold {self.high_threshold:g}")


def find_edges(bgr: np.ndarray, settings: CannySettings) -> np.ndarray:
    """255 on edges and 0 elsewhere."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    if settings.blur:
        grey = cv2.GaussianBlur(grey, (0, 0), settings.blur)
    return cv2.Canny(grey, settings.low_threshold, settings.high_threshold, L2gradient=True)


def draw_edges(bgr: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """In yellow, on the frame at half its brightness."""
    picture, row = bgr >> 1, np.full((1, *bgr.shape[1:]), YELLOW, np.uint8)
    thick = cv2.dilate(edges, np.ones((stroke(bgr),) * 2, np.uint8))
    return cv2.copyTo(row.repeat(len(bgr), 0), thick, picture)
