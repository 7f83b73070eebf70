"""Pseudo-labels, made once for each picture's contents (SARM's equation 27)."""

from __future__ import annotations

import hashlib
from typing import Literal

import cv2
import numpy as np
import torch

from uie_ros.fusion import fuse_scene
from uie_ros.models.network import displayable
from uie_ros.scene import on_scene_alone
from uie_ros.training.relighting import relight, relit_as_needed, structure
from uie_ros.training.sampling import pattern_of

BARE, TEXTURED = 0.25, 0.45  # the mean size of a picture's pattern; open water has 0.1 to 0.3, a seabed over 0.5
EMPTY, OCCUPIED = 0.1 / 255, 0.25 / 255  # The `structure` of a sensor's noise, and of the faintest real scenes.

Kind = Literal["fusion", "vehicle"]


class PseudoLabels:
    """Labels of the kind `fusion` are the paper's. Those of the kind `vehicle` are relit under lamps and in murk."""

    def __init__(self, kind: Kind = "fusion") -> None:
        self._make = _fusion_label if kind == "fusion" else _vehicle_label
        self._cache: dict[bytes, np.ndarray] = {}

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """From and to uint8 RGB. Borders and overlays count in no statistic, and stay as they are."""
        key = hashlib.sha256(rgb.data).digest()
        if key not in self._cache:
            self._cache[key] = cv2.convertScaleAbs(on_scene_alone(self._make, rgb / np.float32(255)), alpha=255)
        return self._cache[key]


def _fusion_label(picture: np.ndarray) -> np.ndarray:
    """Open water or darkness is its own label, since fusion would bring out noise."""
    share = float(np.interp(np.abs(pattern_of(255 * picture)).mean(), (BARE, TEXTURED), (0, 1)))
    return picture + share * (fuse_scene(picture) - picture)


def _vehicle_label(picture: np.ndarray) -> np.ndarray:
    relit = displayable(torch.from_numpy(relight(picture)), torch.from_numpy(picture), black=0.0).numpy()
    relit = picture + float(np.interp(structure(picture), (EMPTY, OCCUPIED), (0, 1))) * (relit - picture)
    label = relit_as_needed(picture, relit, _fusion_label(picture))
    return label.clip(0, 1)
