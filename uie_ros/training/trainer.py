"""The training loop."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from uie_ros.errors import InputError
from uie_ros.kernels.frame import SAMPLES
from uie_ros.kernels.graphs import Replayed
from uie_ros.models.network import Network, apply_grid, displayable, resample, shrink
from uie_ros.models.sarm import Sarm
from uie_ros.models.store import save_model
from uie_ros.training.losses import squared_error, supervised_loss
from uie_ros.training.pairs import Pairs, read_pairs
from uie_ros.training.recipe import Recipe
from uie_ros.training.scenes import Batches

VALIDATIONS = 20
WARMUP = 0.05  # of the steps: the learning rate and SARM's cast correction rise from zero
AVERAGING = 0.05  # of the steps: the memory of the weight average that is validated and saved


class Trainer:
    """One network, its running average and its optimiser."""

    def __init__(self, recipe: Recipe, sets: Sequence[Pairs], device: torch.device) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.steps_done = recipe, 0
        self.network = Sarm(recipe.config).to(device)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.shares = _shares([len(pairs.training) for pairs in sets], recipe.first_share)
        chances = [torch.full((len(p.training),), s / len(p.training)) for p, s in zip(sets, self.shares, strict=True)]
        self._batches = Batches(torch.cat([pairs.training for pairs in sets]).to(device), torch.cat(chances), recipe)
        self._validation = [pairs.validation.to(device) for pairs in sets]
        self._weights: list[Tensor] = list(self.network.parameters())
        self._averages: list[Tensor] = list(self.average.parameters())
        decayed: list[Tensor] = []
        exempt: list[Tensor] = []
        for name, parameter in self.network.named_parameters():
            (decayed if name.endswith("weight") and parameter.ndim > 1 else exempt).append(parameter)
        groups = [{"params": decayed, "weight_decay": recipe.weight_decay}, {"params": exempt, "weight_decay": 0.0}]
        self._rate = torch.zeros((), device=device)
        self._optimiser = torch.optim.AdamW(
            groups, self._rate, (0.9, 0.99), fused=True, capturable=device.type == "cuda"
        )
        self._update = Replayed(self._learn, device)

    def step(self) -> Tensor:
        """Learn from one batch, and return its loss."""
        warmup = min((self.steps_done + 1) / (WARMUP * self.recipe.steps), 1)
        cosine = (1 + math.cos(math.pi * self.steps_done / self.recipe.steps)) / 2
        self._rate.fill_(self.recipe.learning_rate * warmup * cosine)
        self.network.estimator.warmup.fill_(warmup)
        self.steps_done += 1
        return self._update()

    def _learn(self) -> Tensor:
        raw, target = self._batches()
        grid = self.network.grid(shrink(raw, self.recipe.crop // self.network.thumbnail))
        loss = supervised_loss(raw, apply_grid(grid, raw), target, grid, self.recipe)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(self._averages, self._weights, min(1 / (AVERAGING * self.recipe.steps), 1))
            self.average.estimator.warmup.copy_(self.network.estimator.warmup)
        return loss.detach()

    def validate(self) -> list[float]:
        """The averaged network's mean PSNR on each set's held-out pairs."""
        return [
            torch.cat([_psnr(self.average, part) for part in pairs.split(8)]).mean().item()
            for pairs in self._validation
        ]


def _shares(sizes: list[int], first_share: float | None) -> list[float]:
    if first_share is None or len(sizes) == 1:
        return [size / sum(sizes) for size in sizes]
    return [first_share] + [(1 - first_share) * size / sum(sizes[1:]) for size in sizes[1:]]


def _psnr(network: Network, pairs: Tensor) -> Tensor:
    raw, target = (pairs / 255).chunk(2, 3)
    side = SAMPLES * network.thumbnail
    small = shrink(resample(raw, side, side), SAMPLES)
    return -10 * squared_error(displayable(apply_grid(network.grid(small), raw), raw), target).clamp_min(1e-6).log10()


def train(
    recipe: Recipe, folders: Sequence[Path], output: Path, device: torch.device, report: Callable[[int, float], None]
) -> float:
    """Write the best model by validation, and a log, into the new folder `output`. Returns that model's PSNR.

    `report` gets the steps done and the best PSNR so far, after every step.
    """
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} already exists: give a new or empty folder")
    trainer = Trainer(recipe, [read_pairs(folder, recipe.validation_share) for folder in folders], device)
    output.mkdir(parents=True, exist_ok=True)
    (output / "recipe.yaml").write_bytes(msgspec.yaml.encode(recipe))
    best = -math.inf
    for step in range(1, recipe.steps + 1):
        loss = trainer.step()
        if step % math.ceil(recipe.steps / VALIDATIONS) == 0 or step == recipe.steps:
            scores = trainer.validate()
            score = sum(share * psnr for share, psnr in zip(trainer.shares, scores, strict=True))
            if not math.isfinite(loss.item() + score):
                raise InputError(f"the loss is not finite at step {step}: lower learning_rate")
            entry = {"step": step, "loss": loss.item(), "validation_psnr": scores}
            with (output / "log.jsonl").open("a") as log:
                print(json.dumps(entry), file=log)
            if score > best:
                best = score
                save_model(trainer.average, output / "model.safetensors", {"recipe": recipe, **entry})
        report(step, best)
    return best
