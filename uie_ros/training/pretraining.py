"""Trains the two stages that every new `vehicle` network starts from. Neither needs references.

    python -m uie_ros.training.pretraining finder FOLDER... --steps N -o uie_ros/weights/finder.weights
    python -m uie_ros.training.pretraining lighting FOLDER... --steps N -o uie_ros/weights/lighting.weights

The pictures should have no borders or overlays of their own and, for the lighting stage, no lamps. Each stage learns
to undo a simulation. That target is exact, so it learns many times faster than it would from references.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uie_ros.devices import resolve_device
from uie_ros.models.network import resample, shrink
from uie_ros.models.store import save_stage
from uie_ros.models.vehicle.finder import SceneFinder
from uie_ros.models.vehicle.layers import SIDE
from uie_ros.models.vehicle.lighting import Lighting
from uie_ros.simulation.overlays import overlay
from uie_ros.training import lamps, scenes
from uie_ros.training.batches import Batches
from uie_ros.training.data import read_pictures
from uie_ros.training.draws import noisy, sometimes, uniform
from uie_ros.training.learner import Learner, schedule
from uie_ros.training.penalties import daylight_error
from uie_ros.training.recipe import Recipe, Scenes
from uie_ros.training.team import Team

OVERLAYS = 10_000  # The most overlays that are drawn. Each is also mirrored.
TOUCHED, SOLID = 0.03, 0.97  # The opacities above which a pixel counts as partly covered, and as wholly covered.
LIGHTINGS = Scenes(lamplit=0.25, murky=0.25, lamplit_murky=0.22)  # The other pictures are to be left as they are.


def _mirrored(batch: Tensor) -> Tensor:
    for axis in (1, 2):
        batch = torch.lerp(batch, batch.flip(axis), sometimes(batch, 0.5))
    return batch


def _busier(pictures: Tensor) -> Tensor:
    """Returns the pictures with harsher detail, which is easier to mistake for text."""
    smooth = resample(shrink(pictures, 4), SIDE, SIDE)
    return smooth * uniform(pictures, 0.5, 1) + (pictures - smooth) * uniform(pictures, 1, 2.5)


def _backgrounds(pictures: Tensor) -> Tensor:
    """Returns the pictures in other colours, some of them lamp-lit, murky, empty or grey."""
    changes: list[tuple[float, Callable[[Tensor], Tensor]]] = [
        (0.2, _busier),
        (0.12, lambda part: scenes.empty(part, part)[0]),
        (0.1, lambda part: scenes.markers(part, part)[0]),
        (0.3, lamps.in_murk),
        (0.3, lambda part: lamps.under_lamps(part, part)[0]),
        (0.08, lambda part: scenes.lamp(part, part)[0]),
        (0.1, lamps.in_murk),
        (0.05, lambda part: part.mean(3, keepdim=True).expand_as(part)),
    ]
    seen = _mirrored(pictures) ** uniform(pictures, -0.3, 0.3).exp() * uniform(pictures, 0.75, 1.15, 3)
    for share, change in changes:
        chosen = torch.randperm(len(seen), device=seen.device)[: math.ceil(share * len(seen))]
        seen[chosen] = change(seen[chosen]).clamp(0, 1)
    return seen.clamp(0, 1)


def finder_loss(finder: SceneFinder, pictures: Tensor, layers: Tensor) -> Tensor:
    """The cross entropy, in which missing a covered pixel costs more the more that the cover has changed it."""
    scene = _backgrounds(pictures)
    ink, opacity = (_mirrored(layers) * sometimes(layers, 0.65)).split((3, 1), 3)
    seen = scene * (1 - opacity) + ink
    change = (seen - scene).abs().amax(3, keepdim=True)
    labels = torch.cat([opacity > TOUCHED, opacity > SOLID], 3).float()
    weights = torch.lerp(torch.ones_like(labels), (0.2 + 30 * change).clamp_max(2), labels)
    logits = finder.logits(noisy(seen, 1.2).clamp(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    return F.binary_cross_entropy_with_logits(logits, labels, weights)


def lighting_loss(lighting: Lighting, pictures: Tensor) -> Tensor:
    daylight = scenes.stage(pictures, pictures.clone(), LIGHTINGS).daylight
    seen = pictures.permute(0, 3, 1, 2).contiguous()
    relit = lighting(seen, torch.ones_like(seen[:, :1]))
    return daylight_error(relit.picture.permute(0, 2, 3, 1), daylight)


def pretrain(stage: str, folders: list[Path], steps: int, batch: int, device: torch.device) -> nn.Module:
    """Returns the trained `stage`, which is "finder" or "lighting"."""
    recipe = Recipe(steps=steps, batch=batch, crop=SIDE, learning_rate=0.002, weight_decay=0.05, jitter=0.12)
    torch.manual_seed(recipe.seed)
    random = np.random.default_rng(recipe.seed)
    batches = Batches([read_pictures(folder, recipe) for folder in folders], recipe)
    module = SceneFinder() if stage == "finder" else Lighting()
    learner = Learner(module, recipe, Team(device))
    if isinstance(module, SceneFinder):
        layers = torch.from_numpy(np.stack([overlay(random, SIDE) for _ in range(min(OVERLAYS, steps * batch))]))
    for step in range(steps):
        pictures = batches.draw(batch, random)[1][0].to(device)
        if isinstance(module, SceneFinder):
            loss = finder_loss(module, pictures, layers[torch.randint(len(layers), (batch,))].to(device))
        else:
            loss = lighting_loss(module, pictures)
        learner.learn(loss, schedule(recipe.schedule, step, steps))
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stage", choices=["finder", "lighting"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--output", "-o", type=Path, required=True)
    arguments = parser.parse_args()
    module = pretrain(arguments.stage, arguments.folders, arguments.steps, arguments.batch, resolve_device("auto"))
    save_stage(module, arguments.output)


if __name__ == "__main__":
    main()
