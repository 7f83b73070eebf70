"""The lighting stage, which estimates the lamps' pool and the murk's glow, and shows the scene as if in daylight."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.vehicle.layers import CELLS, COARSE, SIDE, Blur, Luma, UNet, convolution, silent

WIDTHS = (32, 48, 64)
MOST_LOG_GAIN = 2.0
MOST_VEIL = 0.97  # The share of a cell's light that may be taken for glow.
TOE = 0.15  # Within this share of the veil's level, the tone curve bends towards black instead of crossing it.


class Relit(NamedTuple):
    """Each cell of the grid gets `slope * colour + offset`, channel by channel."""

    slope: Tensor  # (batch, 3, CELLS, CELLS), as are the next two.
    offset: Tensor
    colours: Tensor  # Each cell's mean colour after the stage.
    picture: Tensor  # (batch, 3, SIDE, SIDE): the thumbnail after the stage.
    contrast: Tensor  # (batch, 2, CELLS, CELLS): the input's fine contrast in brightness and in colour.
    features: Tensor  # (batch, WIDTHS[0], COARSE, COARSE)


class Lighting(nn.Module):
    """A U-Net predicts a smooth gain and veil. In linear light, the daylight scene is `gain * (light - veil)`."""

    places: Tensor  # How far each coarse cell is from the middle, down and across.

    def __init__(self) -> None:
        super().__init__()
        axis = 2 * torch.linspace(-1, 1, COARSE).square() - 1
        self.register_buffer("places", torch.stack(torch.meshgrid(axis, axis, indexing="ij"))[None], persistent=False)
        self.luma = Luma()
        self.nearby = Blur(SIDE, SIDE, 1.2)
        self.window = Blur(SIDE, CELLS, 1.6)
        self.smooth = Blur(COARSE, CELLS, 2.0)
        self.embed = convolution(16, WIDTHS[0])
        self.body = UNet(WIDTHS)
        self.head = silent(WIDTHS[0], 8)

    def forward(self, picture: Tensor, visible: Tensor) -> Relit:
        """Takes the finder's filled thumbnail, and its mask of the scene."""
        coarse = F.avg_pool2d(picture, SIDE // COARSE)
        contrast = self._contrast(picture, visible)
        features = self.body(self.embed(self._describe(picture, coarse, contrast)).relu())
        gain, tint, veil, veil_tint = self.head(features).split((1, 3, 1, 3), 1)
        log_gain = MOST_LOG_GAIN * ((gain + 0.2 * tint) / MOST_LOG_GAIN).tanh()
        veil = MOST_VEIL * (veil + 0.2 * veil_tint).tanh() * coarse * coarse
        log_gain, veil = self.smooth(torch.cat([log_gain, veil], 1)).chunk(2, 1)
        slope, offset = self._secants(picture, log_gain.exp(), veil)
        fine_slope, fine_offset = F.interpolate(torch.cat([slope, offset], 1), scale_factor=SIDE // CELLS).chunk(2, 1)
        daylight = fine_slope * picture + fine_offset
        return Relit(slope, offset, F.avg_pool2d(daylight, SIDE // CELLS), daylight, contrast, features)

    def _contrast(self, picture: Tensor, visible: Tensor) -> Tensor:
        detail = picture - self.nearby(picture)
        brightness = self.luma(detail)
        colour = (detail - brightness).abs().mean(1, keepdim=True)
        sums = self.window(torch.cat([brightness.abs(), colour, torch.ones_like(colour)], 1) * (visible + 0.01))
        return (sums[:, :2] / sums[:, 2:] + 0.0005).log() / 1.5 + 3.2

    def _describe(self, picture: Tensor, coarse: Tensor, contrast: Tensor) -> Tensor:
        """Returns 16 planes: each coarse cell's level, its darkest and brightest pixels, its contrast and its place.

        The mask is left out on purpose. The network would learn to treat footage with overlays differently.
        """
        factor = SIDE // COARSE
        extremes = F.max_pool2d(torch.cat([-picture, picture], 1), factor).abs()
        levels = (coarse + 0.02).log()
        darkest, brightest = (extremes + 0.02).log().chunk(2, 1)
        planes = [
            levels + 1,
            2 * (levels - levels.mean((2, 3), keepdim=True)),
            (8 * (levels - darkest) + 0.01).sqrt() - 1,
            (8 * (brightest - levels) + 0.01).sqrt() - 1,
            F.avg_pool2d(contrast, CELLS // COARSE),
            self.places.expand(len(coarse), -1, -1, -1),
        ]
        return torch.cat(planes, 1)

    def _secants(self, picture: Tensor, gain: Tensor, veil: Tensor) -> tuple[Tensor, Tensor]:
        """Returns, for each cell, the straight line that follows the tone curve over the levels found there.

        Subtracting a veil is a curve in displayed levels, whose square stands for linear light.
        """
        mean, power = self.window(torch.cat([picture, picture * picture], 1)).chunk(2, 1)
        spread = ((power - mean * mean).relu() + 1e-4).sqrt()
        low = (mean - spread).relu()
        high = mean + spread
        toe = (TOE * veil).square() + 1e-12

        def curve(level: Tensor) -> Tensor:
            light = level * level - veil
            return gain * ((light + (light * light + toe).sqrt()) / 2 + 1e-7).sqrt()

        bottom = curve(low)
        slope = (curve(high) - bottom) / (high - low)
        return slope, bottom - slope * low
