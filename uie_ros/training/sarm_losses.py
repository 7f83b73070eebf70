"""SARM's colour, low-light and clarity losses (its equations 29 and 30), each with a value for every picture."""

from __future__ import annotations

import torch
from torch import Tensor

from uie_ros.models.network import shrink
from uie_ros.training.recipe import ColourWeights

BINS = 16
HISTOGRAM_SIDE = 16  # pixels sampled along each side
PATCHES = 8  # along each side, for the low-light loss


def _size(x: Tensor) -> Tensor:
    return x.abs().flatten(1).mean(1)


def soft_histogram(picture: Tensor) -> Tensor:
    """(batch, 3, BINS), with Gaussian kernels one bin wide, adding up to 1."""
    stride = max(picture.shape[1] // HISTOGRAM_SIDE, 1)
    values = picture[:, ::stride, ::stride].flatten(1, 2).unsqueeze(3)
    centres = torch.arange(BINS, device=picture.device) + 0.5
    return (-0.5 * (values * BINS - centres).square()).softmax(3).mean(1)


def gradient_error(error: Tensor) -> Tensor:
    """The L1 difference of two pictures' horizontal and vertical gradients, from their difference."""
    return _size(error.diff(dim=1)) + _size(error.diff(dim=2))


def sobel_error(error: Tensor) -> Tensor:
    """The same for both Sobel derivatives, scaled to a change per pixel."""
    across, down = error[:, :, 2:] - error[:, :, :-2], error[:, 2:] - error[:, :-2]
    across = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    down = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return (_size(across) + _size(down)) / 8


def balance(means: Tensor) -> Tensor:
    """Each channel's mean over that of all three."""
    return (means + 0.05) / (means.mean(1, keepdim=True).abs() + 0.05)


def temperature(means: Tensor) -> Tensor:
    """Blue less yellow, and red less cyan."""
    return 1.5 * (means - means.mean(1, keepdim=True))[:, ::2]


def low_light_error(error: Tensor, label: Tensor) -> Tensor:
    """The error in each patch's brightness, counting more the darker the patch should be."""
    patch_error, brightness = (shrink(x, x.shape[1] // PATCHES).mean(3) for x in (error, label))
    return _size(2 * (1 - brightness) * patch_error)


def specific_losses(result: Tensor, label: Tensor, goal: Tensor, weights: ColourWeights) -> Tensor:
    """(batch, 3): colour, low light and clarity. `goal` has the mean colours to reach."""
    error, means = result - label, result.mean((1, 2))
    gradients = gradient_error(error)
    colour = (
        weights.histogram * BINS * _size(soft_histogram(result) - soft_histogram(label))
        + weights.balance * _size(balance(means) - balance(goal))
        + weights.consistency * gradients
        + weights.temperature * _size(temperature(means) - temperature(goal))
    )
    return torch.stack([colour, low_light_error(error, label), sobel_error(error) + 0.5 * gradients], 1)
