"""Transforms that most good corrections are made of. A network that only doses them learns more from few pairs."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

COMPENSATION = 0.7  # of Ancuti et al.'s transfer from green to a weaker channel
TAIL = 128  # one pixel in this many, at each end, sets a channel's range
SLACK = 0.06  # added to a range, which limits the gain on a flat picture


class Stretch(nn.Module):
    """Mixes the channels as the scene suggests, and then spreads each mixture over 0..1, whatever it came to."""

    green: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(width, 9)
        nn.init.zeros_(self.mix.weight)
        self.mix.bias = nn.Parameter(torch.eye(3).flatten())
        self.register_buffer("green", torch.tensor([0, COMPENSATION, 0]), persistent=False)

    def forward(self, picture: Tensor, scene: Tensor) -> Tensor:
        """(batch, 1, 1, 3, 4)."""
        pixels = picture[:, ::2, ::2].flatten(1, 2).mT
        means = pixels.mean(2, keepdim=True)
        mixing = self.mix(scene).view(-1, 3, 3) + (means[:, 1:2] - means).relu() * (1 - means) * self.green
        mixed = mixing @ pixels
        ends = torch.cat([mixed, -mixed], 1).topk(max(pixels.shape[2] // TAIL, 1)).values
        high, less_low = (ends.mean(2, keepdim=True) + SLACK / 2).chunk(2, 1)
        return (torch.cat([mixing, less_low], 2) / (high + less_low))[:, None, None]


def with_contrast(grid: Tensor, colours: Tensor, within: Tensor, between: Tensor) -> Tensor:
    """`grid` with more contrast `within` each cell, about its mean colour, and less in brightness `between` cells."""
    results = grid @ F.pad(colours, (0, 1), value=1).unsqueeze(4)
    brightness = results.mean(3, keepdim=True)
    shift = within * results + between * (brightness - brightness.mean((1, 2), keepdim=True))
    return grid * (1 + within) - F.pad(shift, (3, 0))
