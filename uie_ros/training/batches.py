"""Random views of the training pictures. All draws come from the generator given, so a step can be repeated."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from uie_ros.training.recipe import Recipe
from uie_ros.training.sampling import Example

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255


def source_shares(sizes: Sequence[float], first_share: float | None) -> list[float]:
    if first_share is None or len(sizes) == 1:
        return [size / sum(sizes) for size in sizes]
    return [first_share] + [(1 - first_share) * size / sum(sizes[1:]) for size in sizes[1:]]


def stacked(examples: Sequence[Example], device: torch.device) -> list[Tensor]:
    """Whole pictures, and their targets if they have any."""
    return [torch.from_numpy(np.stack(pictures)).to(device) / 255 for pictures in zip(*examples, strict=True)]


class Batches:
    def __init__(self, sources: Sequence[Sequence[Example]], recipe: Recipe, evenly: bool = False) -> None:
        """Sources are drawn from by their sizes or, more `evenly`, by the square roots of those."""
        self.examples = [example for source in sources for example in source]
        sizes, self._recipe = [len(source) for source in sources], recipe
        self.shares = source_shares(np.sqrt(sizes).tolist() if evenly else sizes, recipe.first_share)
        self._thresholds = np.repeat(np.divide(self.shares, sizes), sizes).cumsum()[:-1]

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, list[Tensor]]:
        """Which examples were drawn, then a view of each and the same view of its target."""
        chosen, crop = self._thresholds.searchsorted(random.random(count)), self._recipe.crop
        views = np.empty((len(self.examples[0]), count, crop, crop, 3), np.float32)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for place, (warp, table) in enumerate(zip(self._warps(count, random), self._tones(count, random), strict=True)):
            for role, picture in enumerate(self.examples[chosen[place]]):
                view = cv2.warpAffine(picture, warp, (crop, crop), None, flags, cv2.BORDER_REPLICATE)
                cv2.LUT(view, _LEVELS if role else table, views[role, place])
        return chosen, list(torch.from_numpy(views))

    def _warps(self, count: int, random: np.random.Generator) -> np.ndarray:
        """From a view's pixels to a picture's: crops, some mirrored or upside down."""
        side, crop = self._recipe.side, self._recipe.crop
        extent, shift = np.ones((count, 2)), np.zeros((count, 2))
        if self._recipe.augment:
            extent = random.uniform(0.7, 1.15, (count, 2)).clip(max=1)
            shift = (1 - extent) * random.uniform(-1, 1, (count, 2)) * side / 2
            extent *= np.where(random.random((count, 2)) < (0.5, 0.3), -1, 1)
        scale = extent * side / crop
        return np.dstack([scale[:, None] * np.eye(2), (side - 1) / 2 + shift - scale * (crop - 1) / 2])

    def _tones(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Tables that jitter the gamma, exposure and white balance."""
        gamma, exposure, *balance = self._recipe.jitter * random.uniform(-1, 1, (5, count, 1, 1, 1)).astype(np.float32)
        gain = np.exp(exposure + np.concatenate(balance, 3) / 2)
        return np.minimum(_LEVELS[:, None] ** np.exp(gamma) * gain, 1)
