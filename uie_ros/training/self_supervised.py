"""SARM's training without references (its sections 3.4 to 3.6)."""

from __future__ import annotations

import torch
from torch import Tensor

from uie_ros.indices import degradation_indices
from uie_ros.models.network import Network
from uie_ros.training.adapter import convergence_decay, scene_weights
from uie_ros.training.data import Data
from uie_ros.training.labels import PseudoLabels
from uie_ros.training.method import Losses
from uie_ros.training.recipe import SarmRecipe
from uie_ros.training.sarm_losses import specific_losses
from uie_ros.training.supervised import TargetMethod, squared_error
from uie_ros.training.team import Team
from uie_ros.training.vgg import load_vgg


class SelfSupervised(TargetMethod):
    """Without pseudo-labels, a picture is its own target, except that its mean colour should be grey."""

    UNIT = "dB from the held-out pictures' pseudo-labels"
    recipe: SarmRecipe

    def __init__(self, network: Network, data: Data, recipe: SarmRecipe, team: Team) -> None:
        self._vgg = load_vgg(recipe.vgg).to(team.device) if recipe.vgg_weight else None
        self._labelled, label = "pseudo_labels" not in recipe.without, PseudoLabels(recipe.labels)
        training = [[(raw, label(raw) if self._labelled else raw) for (raw,) in source] for source in data.training]
        validation = [[(raw, label(raw)) for (raw,) in source] for source in data.validation]
        super().__init__(network, Data(training, validation, []), recipe, team)  # type: ignore[arg-type]
        indices = torch.tensor([degradation_indices(raw[..., ::-1]) for raw, _ in self.batches.examples])
        self._scene_weights = scene_weights(indices, recipe).to(team.device)

    def fidelity(self, result: Tensor, target: Tensor, chosen: Tensor) -> Losses:
        """Equations 28 and 31."""
        base = squared_error(result, target).mean()
        if self._vgg is not None:
            base = base + self.recipe.vgg_weight * (self._vgg(result) - self._vgg(target)).float().abs().mean()
        goal = target.mean((1, 2))
        if not self._labelled:
            goal = goal.mean(1, keepdim=True).expand_as(goal)
        specific = specific_losses(result, target, goal, self.recipe.colour_weights)
        weights = self._scene_weights[chosen] * base.new_tensor(convergence_decay(base.item(), self.recipe))
        loss = base + self.recipe.scene_weight * (weights * specific).sum(1).mean()
        colour, low_light, clarity = specific.mean(0)
        return {"loss": loss, "base": base, "colour": colour, "low_light": low_light, "clarity": clarity}
