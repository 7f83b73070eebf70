"""What the loop needs from a way of training, and what all three share."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from uie_ros.models.network import Network, apply_grid, displayable, resample, shrink
from uie_ros.models.sarm import IlluminationEstimator
from uie_ros.models.vehicle.stages import Correction
from uie_ros.training.batches import Batches, stacked
from uie_ros.training.data import Data
from uie_ros.training.learner import Learner, schedule, warmup, within
from uie_ros.training.recipe import Recipe
from uie_ros.training.sampling import Example
from uie_ros.training.team import Team

Losses = dict[str, Tensor]  # by name; the one called "loss" is the total
PREVIEWED = 6
OVERSHOOT = 0.2  # the share of a value's excess beyond 0..1 that still counts, so that clipping is not free


class Method(ABC):
    """A step's batch depends only on the seed, the process and the step, so a checkpoint needs no random state."""

    METRIC: ClassVar[str] = "psnr"
    SIGN: ClassVar[int] = 1  # times the metric, higher is better
    UNIT: ClassVar[str]

    def __init__(self, network: Network, data: Data, recipe: Recipe, team: Team) -> None:
        self.recipe, self.team, self.validation = recipe, team, data.validation
        self.network = network.to(team.device).train().requires_grad_()
        self.average = copy.deepcopy(network).eval().requires_grad_(False)  # what is validated and saved
        self.batches = Batches(data.training, recipe)
        seen = (recipe.epochs or 0) * len(self.batches.examples)
        self.steps = recipe.steps or math.ceil(seen / (recipe.batch * team.size))
        self.prelude = 0  # steps before those, in which the network does not change
        self.learners: dict[str, Learner] = {}
        self._weights: list[Tensor] = list(network.parameters())
        self._averages: list[Tensor] = list(self.average.parameters())
        estimators = (module for both in (network, self.average) for module in both.modules())
        self._warming = [] if recipe.start else [m.warmup for m in estimators if isinstance(m, IlluminationEstimator)]

    @abstractmethod
    def draw(self, done: int, random: np.random.Generator) -> Sequence[Tensor]:
        """A batch. `done` is negative during the prelude."""

    @abstractmethod
    def learn(self, done: int, *batch: Tensor) -> Losses: ...

    @abstractmethod
    def score(self, examples: Sequence[Example]) -> float:
        """The averaged network's METRIC on one source's held-out pictures."""

    def load(self, step: int) -> list[Tensor]:
        """The batch of that step, counted from 0 and including the prelude."""
        random = np.random.default_rng([self.recipe.seed, self.team.rank, step])
        torch.manual_seed(int(random.integers(2**63)))
        return [part.to(self.team.device) for part in self.draw(step - self.prelude, random)]

    def step(self, step: int, batch: Sequence[Tensor]) -> Losses:
        done = step - self.prelude
        for factor in self._warming:
            factor.fill_(warmup(done, self.steps))
        losses = self.learn(done, *batch)
        with torch.no_grad():
            torch._foreach_lerp_(self._averages, self._weights, 1 / max(self.recipe.averaging * self.steps, 1))
        return {name: loss.detach() for name, loss in losses.items()}

    def rate(self, done: int) -> float:
        return schedule(self.recipe.schedule, done, self.steps)

    def mixed_precision(self) -> torch.autocast:
        low = torch.float16 if self.recipe.precision == "float16" else torch.bfloat16
        return torch.autocast(self.team.device.type, low, enabled=self.recipe.precision != "float32")

    def shown(self, examples: Sequence[Example]) -> Iterator[list[Tensor]]:
        """In batches: the pictures, what the enhancer would make of them, and their targets if they have any."""
        for start in range(0, len(examples), self.recipe.batch):
            raw, *targets = stacked(examples[start : start + self.recipe.batch], self.team.device)
            yield [raw, self.displayed(raw), *targets]

    def displayed(self, raw: Tensor) -> Tensor:
        """What the enhancer would make of whole pictures."""
        correction = self.average.correction(shrink(raw, self.recipe.side // self.average.thumbnail))
        return displayable(apply_grid(correction.grid, raw), raw, correction.black)

    def preview(self) -> Tensor:
        """Some held-out pictures in a row, above their results and targets."""
        examples = [example for source in self.validation for example in source]
        batches = self.shown(examples[:: math.ceil(len(examples) / PREVIEWED)])
        return torch.cat([picture for batch in batches for picture in torch.cat(batch, 1)], 1)

    def _parts(self) -> dict[str, Learner | nn.Module]:
        return {"average": self.average, **self.learners}

    def state_dict(self) -> dict[str, Tensor]:
        return {f"{key}/{name}": x for key, part in self._parts().items() for name, x in part.state_dict().items()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for key, part in self._parts().items():
            part.load_state_dict(within(state, key))


def enhance(network: Network, picture: Tensor) -> tuple[Tensor, Correction | None]:
    """The result to train on, not clipped, and the correction that made it. A network that paints pixels has none."""
    factor = picture.shape[1] // network.thumbnail
    if factor == 1 and not network.predicts_transforms:
        return network(picture), None
    correction = network.correction(picture if factor == 1 else shrink(picture, factor))
    return apply_grid(correction.grid, picture), correction


def on_scene(result: Tensor, raw: Tensor, target: Tensor, bare: Tensor, correction: Correction | None) -> Tensor:
    """Returns what to compare with `target`: `result` much as it would be shown.

    Under simulated overlays, where `bare` is 0, and under the footage's own, it is `target`, so those add no error.
    """
    if correction is None or correction.visible is None:
        shown = torch.lerp(result.clamp(0, 1), result, OVERSHOOT)
    else:
        shown = displayable(result, raw, correction.black) + OVERSHOOT * result.clamp_max(0)
        bare = bare * resample(correction.visible, *result.shape[1:3])
    return target + bare * (shown - target)
