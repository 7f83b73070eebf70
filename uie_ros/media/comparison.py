"""Before and after in one picture."""

from __future__ import annotations

import cv2
import numpy as np


def side_by_side(raw: np.ndarray, enhanced: np.ndarray) -> np.ndarray:
    """Both frames, labelled. They may have any depth and number of channels."""
    height, width, _ = raw.shape
    both, white, scale = np.hstack([raw, enhanced]), np.iinfo(raw.dtype).max, min(height, 2 * width) / 720
    for label, left in (("camera", 0), ("enhanced", width)):
        corner = both[: round(64 * scale) + 1, left : left + round(240 * scale) + 1]
        ink, start = np.zeros(corner.shape[:2], np.uint8), (round(20 * scale), round(50 * scale))
        cv2.putText(ink, label, start, cv2.FONT_HERSHEY_SIMPLEX, 1.2 * scale, 255, round(2 * scale) or 1, cv2.LINE_AA)
        corner += ((white - corner) * (ink[..., None] / np.float32(255))).astype(both.dtype)
    return both
