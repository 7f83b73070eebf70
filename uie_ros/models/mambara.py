"""MambaRA-GAN's generator and discriminator. docs/model.md lists our choices."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated

import torch
from msgspec import Meta
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.layers import Conv, Up, patches
from uie_ros.models.levels import QUANTILES, STATISTICS, Levels, channel_quantiles
from uie_ros.models.network import Config, Network
from uie_ros.models.tg_mamba import TGMamba

Width = Annotated[int, Meta(ge=4, le=1024)]


class MambaraConfig(Config, frozen=True, tag="mambara"):
    widths: tuple[Width, Width, Width]  # at full, half and quarter size
    blocks: Annotated[int, Meta(ge=0, le=32)] = 6
    states: Annotated[int, Meta(ge=1, le=256)] = 64
    mamba: bool = True  # otherwise the TG-Mamba modules are left out
    vehicle: bool = False  # adds the stages of `uie_ros.models.vehicle`

    @property
    def multiple(self) -> int:
        return 4 * self.patch


SIZES = {"paper": MambaraConfig(256, 1, (64, 128, 256)), "edge": MambaraConfig(64, 4, (16, 24, 32))}
SIZES["vehicle"] = replace(SIZES["edge"], vehicle=True)


class InstanceNorm(nn.Module):
    def __init__(self, _: int) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        variance, mean = torch.var_mean(x.float(), (1, 2), correction=0, keepdim=True)
        return (x - mean) * (variance + 1e-5).rsqrt()


class FusionBlock(nn.Module):
    """A residual block that adds a mixture of its input and both convolutions' features."""

    def __init__(self, width: int, norm: type[nn.Module]) -> None:
        super().__init__()
        self.first = nn.Sequential(Conv(width, width, 3), norm(width), nn.ReLU())
        self.second = nn.Sequential(Conv(width, width, 3), norm(width))
        self.fuse = nn.Linear(3 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        first = self.first(x)
        return x + self.fuse(torch.cat([x, first, self.second(first)], 3))


class Mambara(Network):
    """The generator. As an `autoencoder` it always paints pixels, since transforms could copy a picture unseen."""

    def __init__(self, config: MambaraConfig, autoencoder: bool = False) -> None:
        super().__init__(config, predicts_transforms=config.patch > 1 and not autoencoder, width=config.widths[0])
        (full, half, quarter), pixels = config.widths, config.patch**2
        # Instance norm would take from an edge network the very colours that it has to judge.
        norm = InstanceNorm if pixels == 1 else nn.LayerNorm

        def stage(resize: nn.Module, width: int) -> nn.Sequential:
            mixer = TGMamba(width, config.states) if config.mamba else nn.Identity()
            return nn.Sequential(resize, norm(width), nn.ReLU(), mixer)

        if pixels == 1:
            self.embed: nn.Module = nn.Sequential(Conv(3, full, 7), norm(full), nn.ReLU())
            self.head: nn.Module = Conv(full, 3, 7)
        else:
            self.embed = nn.Sequential(nn.Linear(3 * pixels + 3, full), nn.SiLU())
            self.summarise = nn.Sequential(nn.Linear(STATISTICS, 4 * quarter), nn.SiLU())
            self.condition = nn.Linear(4 * quarter, full + quarter + full)
            self.head = nn.Linear(full, 15 if self.predicts_transforms else 3 * pixels)
        self.down = nn.ModuleList([stage(Conv(full, half, 3, 2), half), stage(Conv(half, quarter, 3, 2), quarter)])
        self.blocks = nn.Sequential(*(FusionBlock(quarter, norm) for _ in range(config.blocks)))
        self.up = nn.ModuleList([stage(Up(quarter, half), half), stage(Up(half, full), full)])
        if self.predicts_transforms:
            for parameter in self.head.parameters():
                nn.init.zeros_(parameter)

    def features(self, picture: Tensor, levels: Levels | None = None, hint: Tensor | float = 0) -> list[Tensor]:
        """The results of the two downsampling and the two upsampling stages."""
        if self.config.patch == 1:
            half = self.down[0](self.embed(2 * picture - 1))
            quarter = self.down[1](half)
            risen = self.up[0](self.blocks(quarter))
            return [half, quarter, risen, self.up[1](risen)]
        levels, planes = levels or Levels(picture), patches(picture, self.config.patch)
        full = self.embed(torch.cat([levels.stretched(planes), 4 * planes.mean(4) - 2], 3))
        scene = self.condition(self.summarise(levels.statistics))[:, None, None]
        first, middle, last = scene.tensor_split((full.shape[3], -full.shape[3]), 3)
        half = self.down[0](full + first + hint)
        quarter = self.down[1](half)
        risen = self.up[0](self.blocks(quarter + middle))
        return [half, quarter, risen, self.up[1](risen + half) + last + hint]

    def predict(self, picture: Tensor, quantiles: Tensor | None = None, hint: Tensor | float = 0) -> Tensor:
        if self.predicts_transforms:
            levels = Levels(picture, quantiles)
            # A token chooses how much of a plain stretch each channel gets, and a transform on top of that.
            features = self.features(picture, levels, hint)[3]
            rest, share = self.head(features).unflatten(3, (3, 5)).split_with_sizes((4, 1), 4)
            return self.identity + 2 * share * (levels.stretching() - self.identity) + levels.unstretched(rest)
        painted = self.head(self.features(picture)[3]).float().tanh() / 2 + 0.5
        return F.pixel_shuffle(painted.permute(0, 3, 1, 2), self.config.patch).permute(0, 2, 3, 1)


class PatchGAN(nn.Module):
    """Section 3.3: a score for each 70x70 patch, trained towards 1 for real pictures and 0 for generated ones.

    An edge generator can change only colour and contrast. Instance norm hides both, so a judge of `colours` has none,
    and adds to every score its opinion of the whole picture's quantiles.
    """

    def __init__(self, width: int, colours: bool = False) -> None:
        super().__init__()
        norm = nn.Identity if colours else InstanceNorm
        layers: list[nn.Module] = [Conv(3, width, 4, 2), nn.LeakyReLU(0.2)]
        for (inputs, outputs), stride in zip(pairwise(width << level for level in range(4)), (2, 2, 1), strict=True):
            layers += [Conv(inputs, outputs, 4, stride), norm(outputs), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, Conv(8 * width, 1, 4))
        self.overall = None
        if colours:
            hidden = nn.Linear(3 * len(QUANTILES), 128), nn.LeakyReLU(0.2), nn.Linear(128, 128), nn.LeakyReLU(0.2)
            self.overall = nn.Sequential(*hidden, nn.Linear(128, 1))

    def forward(self, picture: Tensor) -> Tensor:
        scores = self.layers(2 * picture - 1)
        if self.overall is None:
            return scores
        return scores + self.overall(4 * channel_quantiles(picture[:, ::2, ::2]).flatten(1) - 2)[:, None, None]
