"""Random values for each picture of a batch, from PyTorch's generator on the batch's own device."""

from __future__ import annotations

import torch
from torch import Tensor

from uie_ros.models.network import resample


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """Returns a tensor of shape (batch, 1, 1, channels)."""
    return like.new_empty(len(like), 1, 1, channels).uniform_(low, high)


def sometimes(like: Tensor, probability: float) -> Tensor:
    """Returns 1 for that share of the pictures, and 0 for the rest."""
    return (uniform(like, 0, 1) < probability).float()


def smooth_noise(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    """Returns noise in 0..1 of the pictures' size, interpolated between `cells` values a side."""
    return resample(torch.rand(len(like), cells, cells, channels, device=like.device), *like.shape[1:3])


def noisy(picture: Tensor, most: float) -> Tensor:
    """Adds Gaussian noise of up to `most` levels."""
    return picture + torch.randn_like(picture) * uniform(picture, 0, most / 255)


def places(like: Tensor) -> Tensor:
    """Returns each pixel's x and y from -1 to 1, as a tensor of shape (side, side, 2)."""
    axis = torch.linspace(-1, 1, like.shape[1], device=like.device)
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2)
