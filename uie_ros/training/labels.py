"""SARM's pseudo-labels, made once for each picture's contents (its equation 27)."""

from __future__ import annotations

import hashlib

import cv2
import numpy as np

from uie_ros.fusion import fuse
from uie_ros.training.sampling import pattern_of

BARE, TEXTURED = 0.25, 0.45  # the mean size of a picture's pattern; open water has 0.1 to 0.3, a seabed over 0.5


class PseudoLabels:
    def __init__(self) -> None:
        self._cache: dict[bytes, np.ndarray] = {}

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """From and to uint8 RGB. Open water or darkness is its own label, since fusion would bring out noise."""
        key = hashlib.sha256(rgb.data).digest()
        if key not in self._cache:
            fused = cv2.cvtColor(fuse(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)), cv2.COLOR_BGR2RGB)
            share = float(np.interp(np.abs(pattern_of(rgb)).mean(), (BARE, TEXTURED), (0, 1)))
            self._cache[key] = cv2.addWeighted(fused, share, rgb, 1 - share, 0)
        return self._cache[key]
