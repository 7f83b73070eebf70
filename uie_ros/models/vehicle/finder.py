"""The scene finder, which tells the scene from borders, a housing's corners, banners and overlay text."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.blurring import filling_matrix
from uie_ros.models.vehicle.layers import COARSE, SIDE, UNet, brightest_channel, convolution

PATCH = SIDE // COARSE
CERTAIN = 1.5  # Beyond a logit of this size a mask is exactly 0 or 1, so that a clean picture is left untouched.
DARK = 0.25  # Solid pixels that are brighter than this belong to a banner, not to a black border.
MARGIN = 4 / 255  # How far a border's noise reaches above its level.
NOISE_FLOOR = 6 / 255  # A pixel that is darker than this holds only a sensor's noise, border or not.
FEW = 8  # Fewer dark pixels than this count only in part as a border.


class Scene(NamedTuple):
    """What the finder saw in a thumbnail."""

    picture: Tensor  # (batch, 3, side, side): the thumbnail, with all else filled in from the scene around it.
    visible: Tensor  # (batch, 1, side, side): 1 where a pixel shows the scene alone.
    solid: Tensor  # (batch, 1, side, side): 1 where a pixel shows nothing of the scene.
    black: Tensor  # (batch, 1, 1, 1): the level of the black borders, or the noise floor if that is higher.


class SceneFinder(nn.Module):
    """Its weights are trained once, by `uie_ros.training.pretraining`, and copied into every `vehicle` model."""

    filling: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embed = convolution(6, 32, PATCH, PATCH)
        self.context = nn.Sequential(convolution(32, 16), nn.ReLU(), UNet((16, 32, 48)))
        self.refine = convolution(32 + 16, 64, 1)
        self.head = nn.Conv2d(64, 2 * PATCH**2, 1)
        self.register_buffer("filling", torch.from_numpy(filling_matrix(SIDE)), persistent=False)

    def logits(self, picture: Tensor) -> Tensor:
        """Returns two planes: whether anything covers a part of each pixel, and whether it covers all of it."""
        levels = (picture + 0.03).log()
        detail = picture - F.avg_pool2d(picture, 3, 1, 1, count_include_pad=False)
        patches = self.embed(torch.cat([levels + 1, (16 * detail).tanh()], 1)).relu()
        features = self.refine(torch.cat([patches, self.context(patches)], 1)).relu()
        return F.pixel_shuffle(self.head(features), PATCH)

    def forward(self, picture: Tensor) -> Scene:
        covered, solid = (self.logits(picture) / (2 * CERTAIN) + 0.5).clamp(0, 1).chunk(2, 1)
        visible = 1 - covered
        solid = solid * covered
        return Scene(self._filled(picture, visible), visible, solid, _black_level(picture, solid))

    def _filled(self, picture: Tensor, visible: Tensor) -> Tensor:
        weights = visible.square().square() + 1e-9
        spread = self.filling @ (torch.cat([picture * weights, weights], 1) @ self.filling)
        around = spread[:, :3] / spread[:, 3:]
        return around + visible * (picture - around)


def _black_level(picture: Tensor, solid: Tensor) -> Tensor:
    peak = brightest_channel(picture)
    border = solid * (4 - 4 * peak / DARK).clamp(0, 1)
    count = border.sum((2, 3), keepdim=True)
    level = (border * (peak + MARGIN)).sum((2, 3), keepdim=True) / count.clamp_min(FEW)
    return level.clamp_min(NOISE_FLOOR)
