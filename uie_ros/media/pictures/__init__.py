"""Photos: finding them, and reading and writing them with their depth, alpha and metadata."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from uie_ros.media.depth import eight_bit
from uie_ros.media.pictures.formats import SUFFIXES, is_picture, load
from uie_ros.media.pictures.tree import find_pictures

__all__ = ["SUFFIXES", "find_pictures", "is_picture", "read_picture"]


def read_picture(path: Path) -> np.ndarray:
    """Upright uint8 BGR."""
    return eight_bit(load(path).bgr())
