"""Colour spaces, for RGB in 0..1 along the last dimension."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LUMA = (0.299, 0.587, 0.114)


class Lab(nn.Module):
    """CIELAB of sRGB under D65, divided by 100."""

    to_xyz: Tensor
    to_lab: Tensor
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        xyz = torch.tensor([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
        self.register_buffer("to_xyz", xyz / xyz.sum(1, keepdim=True), persistent=False)
        self.register_buffer("to_lab", torch.tensor([[0, 1.16, 0], [5, -5, 0], [0, 2, -2]]), persistent=False)
        self.register_buffer("offset", torch.tensor([-0.16, 0, 0]), persistent=False)

    def forward(self, rgb: Tensor) -> Tensor:
        linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055).log().mul(2.4).exp(), rgb / 12.92)
        xyz = F.linear(linear, self.to_xyz)
        compressed = torch.where(xyz > 0.008856, (xyz.clamp_min(0.008856).log() / 3).exp(), xyz * 7.787 + 16 / 116)
        return F.linear(compressed, self.to_lab, self.offset)


def hsv_cone(rgb: Tensor) -> Tensor:
    """HSV as a point in its hexcone: (S cos H, S sin H, V), up to the hexagon's shape.

    Hue as an angle jumps at red and is noise in greys; either would make video flicker.
    """
    red, green, blue = rgb.unbind(-1)
    value = torch.maximum(torch.maximum(red, green), blue)
    scale = 1 / (value + 0.02)
    return torch.stack([(red - (green + blue) / 2) * scale, (green - blue) * (0.8660254 * scale), value], -1)
