"""SARM: Scene-Aware Retinex Mamba. Equation numbers are the paper's; docs/model.md lists our choices."""

from __future__ import annotations

from typing import Annotated

import torch
from msgspec import Meta
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.colour import ColourSpaces
from uie_ros.models.layers import SS2D, Conv, Down, Up, patches
from uie_ros.models.levels import STATISTICS, Levels
from uie_ros.models.network import Config, Network
from uie_ros.models.stretch import Stretch, with_contrast

CASTS = 6  # red, green, blue, cyan, magenta, yellow


class SarmConfig(Config, frozen=True, tag="sarm"):
    widths: Annotated[tuple[Annotated[int, Meta(ge=4, le=1024)], ...], Meta(min_length=1, max_length=5)]
    blocks: tuple[Annotated[int, Meta(ge=0, le=32)], ...]  # by level, on the way down; the last is the bottom
    blocks_up: tuple[Annotated[int, Meta(ge=0, le=32)], ...]  # by level, on the way up
    states: Annotated[int, Meta(ge=1, le=64)]
    expansion: Annotated[int, Meta(ge=1, le=4)]
    estimator: bool = True
    gate: bool = True
    mamba: bool = True  # otherwise a convolution stands in for the scan
    stretch: bool = False  # tokens also dose a stretch and local contrast
    vehicle: bool = False  # adds the stages of `uie_ros.models.vehicle`

    def __post_init__(self) -> None:
        if not len(self.widths) == len(self.blocks) == len(self.blocks_up) + 1:
            raise ValueError("blocks needs as many entries as widths, and blocks_up one fewer")
        if self.stretch and self.patch == 1:
            raise ValueError("stretch needs tokens that predict transforms: a patch above 1")
        super().__post_init__()

    @property
    def multiple(self) -> int:
        return self.patch << len(self.blocks_up)


# Checkpoints refer to a size by its name.
SIZES = {
    "paper": SarmConfig(256, 1, widths=(48, 96, 192), blocks=(1, 2, 19), blocks_up=(1, 2), states=16, expansion=2),
    "edge": SarmConfig(64, 8, widths=(32, 48), blocks=(0, 1), blocks_up=(0,), states=4, expansion=1, stretch=True),
}
SIZES["vehicle"] = replace(SIZES["edge"], vehicle=True)


class IlluminationEstimator(nn.Module):
    """Equations 1 to 5: features from three colour spaces, corrected for the colour cast."""

    warmup: Tensor  # rises to 1 early in training

    def __init__(self, width: int, patch: int) -> None:
        super().__init__()
        self.spaces = ColourSpaces()
        self.from_rgb = nn.Linear(3 * patch**2 + 1, width)
        self.from_lab, self.from_hsv = nn.Linear(3, width), nn.Linear(3, width)
        self.summarise = nn.Linear(3 * width + STATISTICS, 4 * width)
        self.classify = nn.Linear(4 * width, CASTS + 12 + width)
        self.recalibrate = nn.Linear(CASTS * 12, 2 * width, bias=False)
        self.fuse = nn.Linear(3 * width, width)
        self.compensate = nn.Linear(width, 3)
        nn.init.constant_(self.classify.bias[:CASTS], -2)
        self.register_buffer("warmup", torch.ones(()))

    def forward(self, pixels: Tensor, colour: Tensor, statistics: Tensor) -> tuple[Tensor, Tensor]:
        """The illumination features and the compensation map."""
        rgb = self.from_rgb(torch.cat([pixels, colour.mean(3, keepdim=True)], 3))
        lab, hsv = self.spaces(colour)
        multi = F.silu(torch.cat([rgb, self.from_lab(lab), self.from_hsv(hsv)], 3))
        summary = self.classify(F.silu(self.summarise(torch.cat([multi.mean((1, 2)), statistics], 1))))
        casts, correction, scene = summary.tensor_split((CASTS, CASTS + 12), 1)
        weighted = (casts.sigmoid() * self.warmup).unsqueeze(2) * correction.unsqueeze(1)
        gain, offset = self.recalibrate(weighted.view(len(weighted), 1, 1, -1)).chunk(2, 3)
        features = torch.addcmul(offset + scene[:, None, None], self.fuse(multi), gain + 1)
        return features, self.compensate(features).sigmoid()


class IGAB(nn.Module):
    """Equations 10, 11 and 19: the illumination features are added to what the scan sees."""

    def __init__(self, width: int, config: SarmConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.scan = SS2D(width, config.expansion * width, config.states) if config.mamba else Conv(width, width, 3)

    def forward(self, image: Tensor, light: Tensor) -> Tensor:
        return image + self.scan(F.silu(self.norm(image + light)))


class MambaDenoiser(nn.Module):
    """Equations 7 to 9: one level of a U whose image and illumination tracks go down apart, and all levels below."""

    def __init__(self, config: SarmConfig, level: int = 0) -> None:
        super().__init__()
        width = config.widths[level]
        self.encode = nn.ModuleList(IGAB(width, config) for _ in range(config.blocks[level]))
        self.bottom = level == len(config.blocks_up)
        if not self.bottom:
            wider = config.widths[level + 1]
            self.image_down, self.light_down = (
                nn.Sequential(Down(width, wider), nn.LayerNorm(wider), nn.SiLU()) for _ in range(2)
            )
            self.below = MambaDenoiser(config, level + 1)
            self.up, self.merge = Up(wider, width), nn.Linear(2 * width, width)
            self.decode = nn.ModuleList(IGAB(width, config) for _ in range(config.blocks_up[level]))

    def forward(self, image: Tensor, light: Tensor) -> Tensor:
        for block in self.encode:
            image = block(image, light)
        if self.bottom:
            return image
        deep = self.below(self.image_down(image), self.light_down(light))
        image = F.silu(self.merge(torch.cat([image, self.up(deep)], 3)))
        for block in self.decode:
            image = block(image, light)
        return image


class Sarm(Network):
    """Retinex-guided input, a Mamba denoiser, and a gate between the input and both results."""

    def __init__(self, config: SarmConfig) -> None:
        width = config.widths[0]
        super().__init__(config, predicts_transforms=config.patch > 1, width=width)
        self.estimator = IlluminationEstimator(width, config.patch) if config.estimator else None
        self.embed = nn.Linear(3 * config.patch**2, width)
        self.denoiser = MambaDenoiser(config)
        self.head = nn.Linear(width, 12 if self.predicts_transforms else 3)
        self.gate = nn.Linear(width, 3) if config.gate else None
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.stretch = Stretch(width) if config.stretch else None
        if config.stretch:  # start as half a stretch, with little of equation 6's gain and an open gate
            self.doses = nn.Linear(width, 5)
            nn.init.zeros_(self.doses.weight)
            self.doses.bias = nn.Parameter(torch.tensor([0.25, 0.25, 0.25, 0, 0]))
            if self.estimator is not None:
                nn.init.constant_(self.estimator.compensate.bias, -3)
            if self.gate is not None:
                self.gate.bias = nn.Parameter(torch.tensor([-2.0, 1, -2]))

    def predict(self, picture: Tensor, quantiles: Tensor | None = None, hint: Tensor | float = 0) -> Tensor:
        """Every stage is affine in the input, so pixels and transforms add up alike."""
        levels, planes = Levels(picture, quantiles), patches(picture, self.config.patch)
        colours = planes.mean(4)
        if self.estimator is None:
            gain, image = picture.new_ones(()), self.embed(planes.flatten(3))
            light, scene = torch.zeros_like(image), image
        else:
            light, compensation = self.estimator(levels.stretched(planes), colours, levels.statistics)
            gain = (1 + compensation).unsqueeze(4)  # equation 6
            image, scene = self.embed((planes * gain).flatten(3)), light
        scene = scene + hint
        features = self.denoiser(image + hint, light)
        original, residual = planes, self.head(features).unflatten(3, (3, -1))
        if self.predicts_transforms:
            original, residual = self.identity, levels.unstretched(residual)
        guided = original * gain
        result = guided + residual
        if self.stretch is not None:
            share, within, between = self.doses(features).unsqueeze(4).split_with_sizes((3, 1, 1), 3)
            result = result + share * (2 * (self.stretch(picture, features.mean((1, 2))) - original))
            result = with_contrast(result, colours, within, between)
        if self.gate is not None:  # equation 25
            kept, denoised, lit = self.gate(scene.mean((1, 2))).softmax(1)[:, :, None, None, None, None].unbind(1)
            result = kept * original + denoised * result + lit * guided
        return result if self.predicts_transforms else result.squeeze(4)
