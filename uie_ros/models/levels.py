"""A picture's channel quantiles, which tell a small network most of what the water has done."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

QUANTILES = (0.002, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.998)
STATISTICS = 3 * len(QUANTILES) + 3


@lru_cache(maxsize=8)
def ranks(count: int) -> np.ndarray:
    return np.array([int(share * count) for share in QUANTILES])


@lru_cache(maxsize=8)
def _ranks_on(count: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # the cached tensor also serves training
        return torch.tensor(ranks(count), device=device)


def array_quantiles(pictures: np.ndarray) -> np.ndarray:
    """(batch, QUANTILES, 3). NumPy's sort is thirty times faster than PyTorch's on the CPU."""
    planes = pictures.reshape(len(pictures), -1, 3).swapaxes(1, 2).copy()
    planes.sort()
    return planes.swapaxes(1, 2).take(ranks(planes.shape[2]), 1)


def channel_quantiles(picture: Tensor) -> Tensor:
    if picture.is_cpu and not picture.requires_grad:
        return torch.from_numpy(array_quantiles(picture.numpy()))
    planes = picture.flatten(1, 2).mT
    return planes.sort().values.index_select(2, _ranks_on(planes.shape[2], planes.device)).mT


def rough_quantiles(planes: Tensor) -> Tensor:
    """Stands in for `channel_quantiles` inside a graph, where sorting every pixel is slow. `planes` is channels-first.

    The two outer quantiles at each end are those of a quarter of the pixels. The rest are those of 4x4 means.
    """
    pixels = planes[:, :, ::2, ::2].flatten(2)
    outer, inner = (int(share * pixels.shape[2]) for share in QUANTILES[:2])
    lows, highs = torch.cat([-pixels, pixels], 1).topk(inner + 1).values.chunk(2, 1)
    means = F.avg_pool2d(planes, 4).flatten(2).sort().values
    middle = [means[:, :, int(share * means.shape[2])] for share in QUANTILES[2:-2]]
    return torch.stack([-lows[:, :, outer], -lows[:, :, inner], *middle, highs[:, :, inner], highs[:, :, outer]], 1)


class Levels:
    """The quantiles as features, and colours centred on each channel's median and stretched by its range."""

    def __init__(self, picture: Tensor, quantiles: Tensor | None = None) -> None:
        levels = channel_quantiles(picture.detach()) if quantiles is None else quantiles
        _, low, _, _, _, self._median, _, _, _, high, _ = levels[:, :, None, None, None].unbind(1)
        self._black, self._stretch = low - 0.05, (high - low + 0.1).reciprocal()
        self.statistics = torch.cat([(levels.flatten(1) - 0.5) * 4, self._stretch.flatten(1).log()], 1)

    def stretched(self, patches: Tensor) -> Tensor:
        """(batch, rows, columns, 3 x pixels)."""
        return ((patches - self._median.mT) * (4 * self._stretch.mT)).flatten(3)

    def stretching(self) -> Tensor:
        """The transform (batch, 1, 1, 3, 4) that spreads each channel over 0..1."""
        return torch.cat([self._stretch.squeeze(3).diag_embed(), -(self._black * self._stretch).mT], 4)

    def unstretched(self, grid: Tensor) -> Tensor:
        """Transforms of plain colours, from transforms of stretched ones."""
        matrix, offset = grid.split_with_sizes((3, 1), 4)
        matrix = matrix * self._stretch
        return torch.cat([matrix, offset - (matrix * self._median).sum(4, True)], 4)
