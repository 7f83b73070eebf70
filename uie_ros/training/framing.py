"""Laying simulated borders and overlays over a batch."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor

from uie_ros.simulation.overlays import overlay

VARIETY = 1024  # How many different overlays there are.


@lru_cache(maxsize=VARIETY)
def _layer(number: int, side: int) -> np.ndarray:
    return cv2.convertScaleAbs(overlay(np.random.default_rng(number), side), alpha=255)


def frame(raw: Tensor, share: float, random: np.random.Generator) -> Tensor:
    """Covers parts of that `share` of the pictures, in place. Returns 1 where a pixel is still bare, else 0."""
    bare = torch.ones_like(raw[..., :1])
    if share and len(chosen := np.flatnonzero(random.random(len(raw)) < share)):
        layers = np.stack([_layer(number, raw.shape[1]) for number in random.integers(VARIETY, size=len(chosen))])
        ink, opacity = (torch.from_numpy(layers).to(raw.device) / 255).split((3, 1), 3)
        places = torch.from_numpy(chosen).to(raw.device)
        raw[places] = raw[places] * (1 - opacity) + ink
        bare[places] = (opacity == 0).float()
    return bare
