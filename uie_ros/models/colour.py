"""Colour spaces, for RGB in 0..1 along the last dimension."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LUMA = (0.299, 0.587, 0.114)


class ColourSpaces(nn.Module):
    """Gives a colour's LAB and HSV coordinates, on scales that suit a network."""

    to_xyz: Tensor
    to_lab: Tensor
    to_hexagon: Tensor

    def __init__(self) -> None:
        super().__init__()
        xyz = torch.tensor([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
        lab = torch.tensor([[0, 116, 0], [500, -500, 0], [0, 200, -200]]) / 25
        hexagon = torch.tensor([[2, -1, -1], [0, 3**0.5, -(3**0.5)]])
        self.register_buffer("to_xyz", xyz / xyz.sum(1, keepdim=True) / 1.055**2.4, persistent=False)
        self.register_buffer("to_lab", lab, persistent=False)
        self.register_buffer("to_hexagon", hexagon, persistent=False)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """CIELAB (D65) as (L* + 16, a*, b*) / 25, without the linear pieces that the standards have next to black.

        And HSV as a point in its hexcone, (2 S cos H, 2 S sin H, V): hue as an angle jumps at red and is noise in
        greys, and either would make video flicker.
        """
        value = rgb.amax(-1, keepdim=True)
        cone = torch.cat([F.linear(rgb, self.to_hexagon) / (value + 0.02), value], -1)
        return F.linear(F.linear((rgb + 0.055).pow(2.4), self.to_xyz).pow(1 / 3), self.to_lab), cone
