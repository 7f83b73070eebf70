"""Losses on faults that the squared error hardly notices, but a pilot does."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from uie_ros.models.colour import LUMA
from uie_ros.models.network import shrink

HIGHLIGHT = 0.97
WARM = 0.03  # red over green that sand and rock may have
CLOSE = 3e-4  # A squared error, 35 dB, below which a relit picture stops pulling harder than the others.
TILES = 16  # The number of tiles along each side, within which detail is compared.
INVISIBLE = 0.4 / 255  # Detail that is fainter than this does not count in proportion to its size.
SHADOW, DIMMEST = 28 / 255, 0.7  # A pixel may fall to the level SHADOW, or to that share of its own if it is darker.


def _luma(picture: Tensor) -> Tensor:
    red, green, blue = picture.split(1, 3)
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue


def new_highlights(result: Tensor, raw: Tensor) -> Tensor:
    """How far pixels have been brightened beyond white."""
    return (result - raw.clamp_min(HIGHLIGHT)).relu().mean()


def new_redness(result: Tensor, raw: Tensor) -> Tensor:
    """How much redder than green the patches of pictures in green water have become, beyond what they showed.

    Many references turn such water pink, and a network would follow them.
    """
    _, green, blue = raw.mean((1, 2), keepdim=True).unbind(3)
    after, before = (shrink(x[..., :1] - x[..., 1:2], 8).squeeze(3) for x in (result, raw))
    return ((6 * (green - blue) / (green + 0.1)).clamp(0, 1) * (after - 2 * before.relu() - WARM).relu()).mean()


def crushed_shadows(result: Tensor, raw: Tensor) -> Tensor:
    """How far each picture's visible pixels have been darkened towards black."""
    return ((DIMMEST * _luma(raw)).clamp_max(SHADOW) - _luma(result)).relu().mean((1, 2, 3))


def daylight_error(relit: Tensor, daylight: Tensor) -> Tensor:
    """The mean log squared error of the lighting stage's thumbnails, against pictures of that size or a multiple."""
    error = relit - shrink(daylight, daylight.shape[1] // relit.shape[1])
    return (error.square().mean((1, 2, 3)) + CLOSE).log().mean()


def detail_error(result: Tensor, target: Tensor) -> Tensor:
    """Each picture's error in fine detail, in brightness and in colour, relative to the detail that each tile has.

    Faint detail thus counts as much as bold detail does, and so does faint colour noise.
    """

    def detail(picture: Tensor) -> Tensor:
        planes = picture.permute(0, 3, 1, 2)
        fine = (planes - F.avg_pool2d(planes, 5, 1, 2, count_include_pad=False)).permute(0, 2, 3, 1)
        brightness = _luma(fine)
        colour = (fine - brightness).abs().mean(3, keepdim=True)
        return shrink(torch.cat([brightness.abs(), colour], 3), picture.shape[1] // TILES)

    return (detail(result - target) / (detail(target) + INVISIBLE)).log1p().mean((1, 2, 3))
