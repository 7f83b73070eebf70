"""MambaRA-GAN's Triple-Gated Mamba module (its section 3.2), and the EfficientViM block inside it."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.models.layers import Conv, Depthwise

DILATIONS = (1, 2, 3)
SOFTNESS = 0.02  # the width of a boundary between two branches, as a share of the channels


class HiddenStateMixer(nn.Module):
    """EfficientViM's non-causal state-space layer: all positions are pooled into a few states, mixed, and read out."""

    def __init__(self, width: int, states: int) -> None:
        super().__init__()
        self.select = nn.Sequential(nn.Linear(width, 3 * states), Depthwise(3 * states))
        self.project_in = nn.Linear(width, 2 * width)
        self.skip = nn.Parameter(torch.ones(()))
        self.project_out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        B, C, step = self.select(x).flatten(1, 2).chunk(3, 2)
        value, gate = self.project_in((step.softmax(1) * B).mT @ x.flatten(1, 2)).chunk(2, 2)
        return (C @ self.project_out(value * (F.silu(gate) + self.skip))).view_as(x)


class EfficientViM(nn.Module):
    """Four sub-layers, each blended in through a learned share per channel."""

    def __init__(self, width: int, states: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [
                Depthwise(width),
                nn.Sequential(nn.LayerNorm(width), HiddenStateMixer(width, states)),
                Depthwise(width),
                nn.Sequential(nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)),
            ]
        )
        self.blend = nn.Parameter(torch.full((4, width), -1.0))

    def forward(self, x: Tensor) -> Tensor:
        for layer, share in zip(self.layers, self.blend.sigmoid(), strict=True):
            x = x.lerp(layer(x).to(x.dtype), share.to(x.dtype))
        return x


class Dilated(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(Conv(width, width // 2, 3, dilation=dilation) for dilation in DILATIONS)
        self.fuse = nn.Linear(len(DILATIONS) * (width // 2), width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.fuse(torch.cat([scale(x) for scale in self.scales], 3).relu())


class TGMamba(nn.Module):
    """The first channels go through EfficientViM, the next through dilated convolutions, and the rest as they are.

    A hard split would leave the three shares without a gradient, so each branch sees all channels through a mask
    with soft edges. The masks add up to one, and no shape depends on the shares.
    """

    places: Tensor

    def __init__(self, width: int, states: int) -> None:
        super().__init__()
        self.share_logits = nn.Parameter(torch.zeros(3))
        self.far, self.near = EfficientViM(width, states), Dilated(width)
        self.register_buffer("places", (torch.arange(width) + 0.5) / width, persistent=False)

    def masks(self) -> tuple[Tensor, Tensor, Tensor]:
        boundaries = self.share_logits.softmax(0).cumsum(0)[:2, None]
        first, first_two = ((boundaries - self.places) / SOFTNESS).sigmoid()
        return first, first_two - first, 1 - first_two

    def forward(self, x: Tensor) -> Tensor:
        far, near, kept = self.masks()
        return (kept * x).addcmul(far, self.far(far * x)).addcmul(near, self.near(near * x))
