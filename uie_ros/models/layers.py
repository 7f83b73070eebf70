"""Layers on channels-last features (batch, height, width, channels)."""

from __future__ import annotations

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.kernels.scan import four_directions, selective_scan

FEW = 2048  # up to this many values, setting up PyTorch's convolution costs more than computing it


def _windows(x: Tensor, size: int, stride: int) -> Tensor:
    """(batch, rows, columns, size, size, channels), with one pixel of zero padding."""
    return F.pad(x, (0, 0, 1, 1, 1, 1)).unfold(1, size, stride).unfold(2, size, stride).permute(0, 1, 2, 4, 5, 3)


def patches(picture: Tensor, side: int) -> Tensor:
    """(batch, rows, columns, 3, pixels)."""
    return picture.unflatten(2, (-1, side)).unflatten(1, (-1, side)).permute(0, 1, 3, 5, 2, 4).flatten(4)


class Conv(nn.Conv2d):
    """A convolution that keeps the size, or divides it by `stride`."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, size, stride, dilation * ((size - 1) // 2), dilation, groups)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Down(nn.Linear):
    """A 4x4 convolution of stride 2, as a matrix product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(16 * inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(_windows(x, 4, 2).flatten(3), self.weight, self.bias)


class Up(nn.Linear):
    """A 2x2 transposed convolution of stride 2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 4 * outputs)

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, _ = x.shape
        x = F.linear(x, self.weight, self.bias).view(batch, height, width, 2, -1)
        return x.transpose(2, 3).reshape(batch, 2 * height, 2 * width, -1)


class Depthwise(Conv):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() <= FEW:
            kernel = self.weight.reshape(-1, 9).T.contiguous().view(3, 3, -1)
            return (_windows(x, 3, 1) * kernel).sum((3, 4)).add_(cast(Tensor, self.bias))
        return super().forward(x)


class SS2D(nn.Module):
    """VMamba's gated selective scan along rows, columns and their reverses (SARM's equations 11 to 19)."""

    def __init__(self, width: int, inner: int, states: int) -> None:
        super().__init__()
        rank = math.ceil(width / 16)
        self.splits = (rank, states, states)
        self.project_in = nn.Linear(width, 2 * inner)
        self.local = Depthwise(inner)
        self.select = nn.Linear(inner, 4 * sum(self.splits), bias=False)
        self.step_weight = nn.Parameter(torch.empty(4, rank, inner).uniform_(-(rank**-0.5), rank**-0.5))
        step = torch.empty(4, 1, inner).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(step.expm1().log())
        self.A_log = nn.Parameter(torch.arange(1.0, states + 1).log()[:, None].repeat(4, 1, inner))
        self.D = nn.Parameter(torch.ones(4, inner))
        self.norm = nn.LayerNorm(inner)
        self.project_out = nn.Linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, _ = x.shape
        value, gate = self.project_in(x).chunk(2, -1)
        u = F.silu(self.local(value)).flatten(1, 2)
        step, B, C = self.select(u).unflatten(2, (4, -1)).split_with_sizes(self.splits, -1)
        step = torch.baddbmm(self.step_bias, step.flatten(0, 1).transpose(0, 1), self.step_weight)
        delta = F.softplus(step).transpose(0, 1).unflatten(0, (batch, -1))
        y = selective_scan(u, delta, -self.A_log.exp(), B, C, self.D, four_directions(height, width, x.device))
        return self.project_out(self.norm(y).view_as(gate) * F.silu(gate))
