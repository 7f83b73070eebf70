"""SARM: Scene-Aware Retinex Mamba. Equation numbers are the paper's; docs/model.md lists our choices."""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated

import msgspec
import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.colour import ColourSpaces
from uie_ros.models.layers import SS2D, Down, Up
from uie_ros.models.network import Network, apply_grid

CASTS = 6  # red, green, blue, cyan, magenta, yellow
QUANTILES = (0.002, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.998)


class SarmConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="sarm", tag_field="architecture"):
    thumbnail: Annotated[int, Meta(ge=16, le=1024, multiple_of=8)]
    patch: Annotated[int, Meta(ge=1, le=16)]  # pixels to a token's side; above 1, tokens predict colour transforms
    widths: Annotated[tuple[Annotated[int, Meta(ge=4, le=1024)], ...], Meta(min_length=1, max_length=5)]
    blocks: tuple[Annotated[int, Meta(ge=0, le=32)], ...]  # by level, on the way down; the last is the bottom
    blocks_up: tuple[Annotated[int, Meta(ge=0, le=32)], ...]  # by level, on the way up
    states: Annotated[int, Meta(ge=1, le=64)]
    expansion: Annotated[int, Meta(ge=1, le=4)]

    def __post_init__(self) -> None:
        if not len(self.widths) == len(self.blocks) == len(self.blocks_up) + 1:
            raise ValueError("blocks needs as many entries as widths, and blocks_up one fewer")
        if self.thumbnail % self.multiple:
            raise ValueError(f"thumbnail must be a multiple of {self.multiple}")

    @property
    def multiple(self) -> int:
        return self.patch << len(self.blocks_up)


SIZES = {
    "paper": SarmConfig(256, 1, widths=(48, 96, 192), blocks=(1, 2, 19), blocks_up=(1, 2), states=16, expansion=2),
    "edge": SarmConfig(64, 8, widths=(32, 48), blocks=(0, 1), blocks_up=(0,), states=4, expansion=1),
}


@lru_cache(maxsize=8)
def _ranks(count: int, device: torch.device) -> Tensor:
    return torch.tensor([int(share * count) for share in QUANTILES], device=device)


def channel_quantiles(picture: Tensor) -> Tensor:
    """(batch, QUANTILES, 3)."""
    planes = picture.detach().flatten(1, 2).mT
    # NumPy's sort is thirty times faster than PyTorch's on the CPU.
    ranked = torch.from_numpy(np.sort(planes.contiguous().numpy())) if planes.is_cpu else planes.sort().values
    return ranked.index_select(2, _ranks(planes.shape[2], planes.device)).mT


class IlluminationEstimator(nn.Module):
    """Equations 1 to 5: features from three colour spaces, corrected for the colour cast."""

    warmup: Tensor  # rises to 1 early in training

    def __init__(self, width: int, patch: int) -> None:
        super().__init__()
        self.spaces = ColourSpaces()
        self.from_rgb = nn.Linear(3 * patch**2 + 1, width)
        self.from_lab, self.from_hsv = nn.Linear(3, width), nn.Linear(3, width)
        self.summarise = nn.Linear(3 * width + 3 * len(QUANTILES) + 3, 4 * width)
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
        self.scan = SS2D(width, config.expansion * width, config.states)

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

    identity: Tensor

    def __init__(self, config: SarmConfig) -> None:
        super().__init__()
        self.config, self.thumbnail, self.multiple = config, config.thumbnail, config.multiple
        self.max_pixels = 1920 * 1080 * config.patch**2
        width = config.widths[0]
        self.estimator = IlluminationEstimator(width, config.patch)
        self.embed = nn.Linear(3 * config.patch**2, width)
        self.denoiser = MambaDenoiser(config)
        self.head = nn.Linear(width, 3 if config.patch == 1 else 12)
        self.gate = nn.Linear(width, 3)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("identity", torch.eye(3, 4), persistent=False)

    def forward(self, picture: Tensor) -> Tensor:
        result = self._run(picture)
        return result.squeeze(4) if self.config.patch == 1 else apply_grid(result, picture)

    def grid(self, picture: Tensor) -> Tensor:
        return super().grid(picture) if self.config.patch == 1 else self._run(picture)

    def exact_grid(self, picture: Tensor) -> Tensor:
        return super().exact_grid(picture) if self.config.patch == 1 else self._run(picture)

    def _run(self, picture: Tensor) -> Tensor:
        """Pixels at a patch of 1; above that, transforms. Every stage is affine in the input, so both add up alike."""
        patch, levels = self.config.patch, channel_quantiles(picture)
        _, low, _, _, _, median, _, _, _, high, _ = levels[:, :, None, None, None].unbind(1)
        stretch = (high - low + 0.1).reciprocal()
        planes = picture.unfold(1, patch, patch).unfold(2, patch, patch).flatten(4)  # (batch, rows, columns, 3, pixels)
        stretched = ((planes - median.mT) * (4 * stretch.mT)).flatten(3)
        statistics = torch.cat([(levels.flatten(1) - 0.5) * 4, stretch.flatten(1).log()], 1)
        light, compensation = self.estimator(stretched, planes.mean(4), statistics)
        gain = (1 + compensation).unsqueeze(4)  # equation 6
        residual = self.head(self.denoiser(self.embed((planes * gain).flatten(3)), light)).unflatten(3, (3, -1))
        original = planes
        if patch > 1:  # the head's matrices act on stretched colours
            matrix, offset = residual.split_with_sizes((3, 1), 4)
            matrix = matrix * stretch
            original, residual = self.identity, torch.cat([matrix, offset - (matrix * median).sum(4, True)], 4)
        guided = original * gain
        kept, denoised, lit = self.gate(light.mean((1, 2))).softmax(1)[:, :, None, None, None, None].unbind(1)
        return kept * original + denoised * (guided + residual) + lit * guided  # equation 25
