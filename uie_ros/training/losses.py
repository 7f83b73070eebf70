"""The supervised loss."""

from __future__ import annotations

import torch
from torch import Tensor

from uie_ros.models.network import shrink
from uie_ros.training.recipe import Recipe

FLOOR = 5e-4  # a squared error, 33 dB, below which a picture stops pulling harder than the others
HIGHLIGHT = 0.97
OVERSHOOT = 0.2  # the share of a value's excess beyond 0..1 that still counts, so that clipping is not free


def squared_error(result: Tensor, target: Tensor) -> Tensor:
    return (result - target).square().mean((1, 2, 3))


def block_ssim(result: Tensor, target: Tensor) -> Tensor:
    """SSIM over 4x4 blocks: far cheaper than a sliding window, and random crops move the blocks."""
    x, y = shrink(result, 4), shrink(target, 4)
    power, product = shrink(result * result + target * target, 4), shrink(result * target, 4)
    luminance = (2 * x * y + 1e-4) / (x * x + y * y + 1e-4)
    return (luminance * (2 * (product - x * y) + 9e-4) / (power - x * x - y * y + 9e-4)).mean()


def supervised_loss(raw: Tensor, result: Tensor, target: Tensor, grid: Tensor, recipe: Recipe) -> Tensor:
    """The mean log squared error, as PSNR is; SSIM; and penalties on halos and on newly burnt-out highlights."""
    burnt = (result - raw.clamp_min(HIGHLIGHT)).relu().mean()
    result = torch.lerp(result.clamp(0, 1), result, OVERSHOOT)
    roughness = grid.diff(dim=1).square().mean() + grid.diff(dim=2).square().mean()
    fidelity = (squared_error(result, target) + FLOOR).log().mean()
    structure = 1 - block_ssim(result, target)
    return (
        fidelity
        + recipe.ssim_weight * structure
        + recipe.smoothness_weight * roughness
        + recipe.highlight_weight * burnt
    )
