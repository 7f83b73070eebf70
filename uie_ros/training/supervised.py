"""Training towards a target for each picture."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from uie_ros.models.network import Network, shrink
from uie_ros.training.data import Data
from uie_ros.training.learner import Learner
from uie_ros.training.method import Losses, Method, enhance
from uie_ros.training.recipe import SupervisedRecipe, TargetRecipe
from uie_ros.training.sampling import Example
from uie_ros.training.scenes import stage
from uie_ros.training.team import Team

FLOOR = 5e-4  # a squared error, 33 dB, below which a picture stops pulling harder than the others
HIGHLIGHT = 0.97
WARM = 0.03  # red over green that sand and rock may have
OVERSHOOT = 0.2  # the share of a value's excess beyond 0..1 that still counts, so that clipping is not free


def squared_error(result: Tensor, target: Tensor) -> Tensor:
    return (result - target).square().mean((1, 2, 3))


def block_ssim(result: Tensor, target: Tensor) -> Tensor:
    """SSIM over 4x4 blocks: far cheaper than a sliding window, and random crops move the blocks."""
    x, y = shrink(result, 4), shrink(target, 4)
    power, product = shrink(result * result + target * target, 4), shrink(result * target, 4)
    luminance = (2 * x * y + 1e-4) / (x * x + y * y + 1e-4)
    return (luminance * (2 * (product - x * y) + 9e-4) / (power - x * x - y * y + 9e-4)).mean()


def new_redness(result: Tensor, raw: Tensor) -> Tensor:
    """How much redder than green the patches of pictures in green water have become, beyond what they showed.

    Many references turn such water pink, and a network would follow them.
    """
    _, green, blue = raw.mean((1, 2), keepdim=True).unbind(3)
    after, before = (shrink(x[..., :1] - x[..., 1:2], 8).squeeze(3) for x in (result, raw))
    return ((6 * (green - blue) / (green + 0.1)).clamp(0, 1) * (after - 2 * before.relu() - WARM).relu()).mean()


class TargetMethod(Method):
    """Adds penalties on halos, red casts and newly burnt-out highlights to a subclass's `fidelity`."""

    recipe: TargetRecipe

    def __init__(self, network: Network, data: Data, recipe: TargetRecipe, team: Team) -> None:
        super().__init__(network, data, recipe, team)
        self.learners["network"] = Learner(network, recipe, team)

    @abstractmethod
    def fidelity(self, result: Tensor, target: Tensor, chosen: Tensor) -> Losses:
        """`chosen` has each picture's place among the examples."""

    def draw(self, done: int, random: np.random.Generator) -> Sequence[Tensor]:
        chosen, (raw, target) = self.batches.draw(self.recipe.batch, random)
        stage(raw, target, self.recipe.scenes)
        return raw, target, torch.from_numpy(chosen)

    def learn(self, done: int, *batch: Tensor) -> Losses:
        raw, target, chosen = batch
        with self.mixed_precision():
            result, grid = enhance(self.network, raw)
            losses = self.fidelity(torch.lerp(result.clamp(0, 1), result, OVERSHOOT), target, chosen)
        loss = losses["loss"]
        if self.recipe.highlight_weight:
            loss = loss + self.recipe.highlight_weight * (result - raw.clamp_min(HIGHLIGHT)).relu().mean()
        if self.recipe.redness_weight:
            loss = loss + self.recipe.redness_weight * new_redness(result, raw)
        if grid is not None and grid.shape[1] > 1:
            loss = loss + self.recipe.smoothness_weight * sum(grid.diff(dim=axis).square().mean() for axis in (1, 2))
        self.learners["network"].learn(loss, self.rate(done))
        return losses | {"loss": loss}

    def score(self, examples: Sequence[Example]) -> float:
        errors = torch.cat([squared_error(result, target) for _, result, target in self.shown(examples)])
        return -10 * errors.clamp_min(1e-6).log10().mean().item()


class Supervised(TargetMethod):
    UNIT = "dB on the held-out pairs"
    recipe: SupervisedRecipe

    def fidelity(self, result: Tensor, target: Tensor, chosen: Tensor) -> Losses:
        """The mean log squared error, as PSNR is, and SSIM."""
        error, dissimilarity = (squared_error(result, target) + FLOOR).log().mean(), 1 - block_ssim(result, target)
        return {"loss": error + self.recipe.ssim_weight * dissimilarity, "log_error": error, "ssim": dissimilarity}
