"""The training half of SARM's scene-aware adapter: how much each picture's three specific losses count."""

from __future__ import annotations

import torch
from torch import Tensor

from uie_ros.training.recipe import SarmRecipe

DEGRADED = 0.5  # the colour and blur indices' boundary between anchors
# The weights of the colour, low-light and clarity losses, by [colour cast][blurred].
ANCHORS = torch.tensor([[[0.3, 0.4, 0.3], [0.5, 0.4, 0.8]], [[0.8, 0.5, 0.3], [0.8, 0.5, 0.7]]], dtype=torch.float64)


def scene_weights(indices: Tensor, recipe: SarmRecipe) -> Tensor:
    """Equation 31's factors for each row of degradation `indices`. Without the adapter, the anchors' mean for all."""
    if "adapter" in recipe.without:
        return ANCHORS.mean((0, 1)).float().expand_as(indices)
    cast, _, blurred = (indices > DEGRADED).long().T
    anchors = ANCHORS[cast, blurred]
    return (anchors * (anchors > anchors.new_tensor(recipe.thresholds)) * (1 + recipe.severity * indices)).float()


def convergence_decay(base: float, recipe: SarmRecipe) -> tuple[float, float, float]:
    """What is left of the three weights once the base loss has fallen this far."""
    fitted, settled = recipe.converged
    if base >= fitted or "adapter" in recipe.without:
        return 1, 1, 1
    return 0.8, 1, 0.5 if base >= settled else 0.3
