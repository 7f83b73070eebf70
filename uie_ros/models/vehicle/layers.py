"""Layers on channels-first planes."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.blurring import gaussian_matrix
from uie_ros.models.colour import LUMA

SIDE = 64  # The side of the thumbnail.
CELLS = 32  # The side of the grid of transforms.
COARSE = 16  # The side of the U-Nets' feature maps.


class Blur(nn.Module):
    """A Gaussian blur of `sigma` input pixels, which also resamples from `inputs` to `outputs` pixels a side."""

    matrix: Tensor

    def __init__(self, inputs: int, outputs: int, sigma: float) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.from_numpy(gaussian_matrix(inputs, outputs, sigma)), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        return self.matrix @ (planes @ self.matrix.T)


class Luma(nn.Module):
    """The brightness of RGB planes, as one plane."""

    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weights", torch.tensor([LUMA]), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        return (self.weights @ planes.flatten(2)).unflatten(2, planes.shape[2:])


def brightest_channel(planes: Tensor) -> Tensor:
    """As `amax` over the channels, which takes ONNX Runtime five times as long."""
    red, green, blue = planes.split(1, 1)
    return red.maximum(green).maximum(blue)


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    """A convolution whose initial weights keep the scale of its input through a ReLU."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


def silent(inputs: int, outputs: int) -> nn.Conv2d:
    """A 1x1 convolution whose result is zero until it is trained."""
    layer = nn.Conv2d(inputs, outputs, 1)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class UNet(nn.Module):
    """A small U-Net, whose bottom also sees the mean of the whole picture. It keeps the size and `widths[0]`."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        steps, bottom = list(pairwise(widths)), widths[-1]
        self.down = nn.ModuleList(convolution(narrow, wide, stride=2) for narrow, wide in steps)
        self.encode = nn.ModuleList(convolution(wide, wide) for _, wide in steps)
        self.overall = nn.Sequential(convolution(bottom, bottom, 1), nn.ReLU(), nn.Conv2d(bottom, bottom, 1))
        self.middle = convolution(bottom, bottom)
        self.up = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in reversed(steps))
        self.decode = nn.ModuleList(convolution(narrow, narrow) for narrow, _ in reversed(steps))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            skips.append(x)
            x = encode(down(x).relu()).relu()
        x = self.middle(x + self.overall(F.avg_pool2d(x, x.shape[2]))).relu()
        for up, decode in zip(self.up, self.decode, strict=True):
            x = decode(skips.pop() + F.interpolate(up(x), scale_factor=2)).relu()
        return x
