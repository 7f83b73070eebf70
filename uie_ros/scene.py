"""Which parts of a frame show the scene, for statistics that must leave out borders, banners and overlay text."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from uie_ros.blurring import filling_matrix
from uie_ros.files import FINDER_GRAPH, FINDER_WEIGHTS
from uie_ros.onnx_sessions import open_session

SIDE = 64  # The side of the thumbnail that the scene finder sees.
DISTINCT = 0.15  # A masked pixel that differs this much from the scene around it is wholly border or ink.
LEAST = 0.1  # If less than this share of a frame seems to be scene, the finder is wrong or there is nothing to go by.


@cache
def _finder() -> tuple[Any, dict[str, np.ndarray]]:
    """The session, and the weights that it reads for as long as it lives."""
    weights = safetensors.numpy.load_file(FINDER_WEIGHTS)
    return open_session(FINDER_GRAPH, "cpu", 1, weights), weights


def scene_mask(rgb: np.ndarray) -> np.ndarray:
    """Finds the scene with the shipped scene finder.

    Args:
        rgb: A float32 RGB picture in 0..1, of any size.

    Returns:
        A boolean array of the picture's height and width, which is true where it shows the scene alone.
    """
    small = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    (visible,) = _finder()[0].run(None, {"picture": small[None]})
    mask = (visible[0, 0] > 0.5).astype(np.uint8)
    if mask.mean() < LEAST:
        mask[:] = 1
    return cv2.resize(mask, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(bool)


def filled(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Returns a float32 picture in which all that lies outside `mask` is filled in from the scene around it."""
    if mask.all():
        return rgb
    weights = mask[..., None].astype(np.float32)
    small = cv2.resize(np.dstack([rgb * weights, weights]), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    blur = filling_matrix(SIDE)
    spread = (blur @ small.transpose(2, 0, 1) @ blur).transpose(1, 2, 0)
    around = cv2.resize(spread[..., :3] / spread[..., 3:], rgb.shape[1::-1])
    return np.where(mask[..., None], rgb, around)


def on_scene_alone(enhance: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray) -> np.ndarray:
    """Applies `enhance` to a float32 RGB picture as if it had no borders or overlays, and then puts those back."""
    mask = scene_mask(rgb)
    scene = filled(rgb, mask)
    result = enhance(scene)
    # The mask is coarse. Between the strokes of text the picture is much like its filling, and is enhanced.
    covered = (np.abs(rgb - scene).max(2, keepdims=True) / DISTINCT).clip(0, 1) ** 2
    return result + covered * (rgb - result)
