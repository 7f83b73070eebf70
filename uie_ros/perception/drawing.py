"""Colours and strokes for the nodes' pictures."""

from __future__ import annotations

import numpy as np

# BGR. Warm colours first: water is green or blue.
PALETTE = [(0, 235, 255), (255, 80, 255), (0, 140, 255), (255, 255, 255), (90, 90, 255), (255, 220, 120)]
YELLOW, MAGENTA = PALETTE[:2]


def stroke(picture: np.ndarray) -> int:
    """A line width that looks the same at any size."""
    return max(round(min(picture.shape[:2]) / 540), 1)
