"""One optimiser, with its clipping, loss scaling and exchange of gradients."""

from __future__ import annotations

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from uie_ros.training.recipe import Recipe
from uie_ros.training.team import Team

WARMUP = 0.05  # of the steps


def schedule(kind: str, done: int, steps: int) -> float:
    """The share of the peak learning rate for the step after `done` of `steps`."""
    if kind == "cosine":
        return warmup(done, steps) * (1 + math.cos(math.pi * done / steps)) / 2
    return min(2 * (1 - done / steps), 1) if kind == "linear" else 1


def warmup(done: int, steps: int) -> float:
    return min((done + 1) / (WARMUP * steps), 1)


class Learner:
    def __init__(self, module: nn.Module, recipe: Recipe, team: Team) -> None:
        self.module, self._recipe, self._team = module.to(team.device), recipe, team
        named = dict(module.named_parameters())
        decayed = [name for name, weight in named.items() if name.endswith("weight") and weight.ndim > 1]
        exempt = [name for name in named if name not in decayed]
        self._names, self._weights = decayed + exempt, list(named.values())
        groups = [
            {"params": [named[name] for name in names], "weight_decay": decay}
            for names, decay in ((decayed, recipe.weight_decay), (exempt, 0.0))
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=recipe.betas, fused=True)
        self._scaler = torch.GradScaler(team.device.type, enabled=recipe.precision == "float16")

    def learn(self, loss: Tensor, rate: float) -> None:
        """One step down `loss`, at that share of the peak learning rate. No other module gets a gradient."""
        if not loss.isfinite():
            raise FloatingPointError("the loss is not finite")
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward(inputs=self._weights)
        self._team.average([weight.grad for weight in self._weights if weight.grad is not None])
        self._scaler.unscale_(self._optimiser)
        if self._recipe.clip:
            nn.utils.clip_grad_norm_(self._weights, self._recipe.clip, foreach=True)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * self._recipe.learning_rate
        self._scaler.step(self._optimiser)
        self._scaler.update()

    def state_dict(self) -> dict[str, Tensor]:
        state = {f"weights/{name}": tensor for name, tensor in self.module.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            state |= {f"adam/{self._names[index]}/{name}": tensor for name, tensor in moments.items()}
        return state | {f"scaler/{name}": torch.tensor(value) for name, value in self._scaler.state_dict().items()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.module.load_state_dict(within(state, "weights"))
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in within(state, "adam").items():
            weight, name = key.split("/")
            moments[self._names.index(weight)][name] = tensor.clone()
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._scaler.load_state_dict({name: tensor.item() for name, tensor in within(state, "scaler").items()})


def within(state: dict[str, Tensor], part: str) -> dict[str, Tensor]:
    return {name.removeprefix(f"{part}/"): tensor for name, tensor in state.items() if name.startswith(f"{part}/")}
