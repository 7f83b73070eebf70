"""Trains the scene finder on simulated overlays: python -m uie_ros.training.finder FOLDER... --steps N -o FILE

The pictures should have no borders or overlays of their own. They are also shown under lamps, in murk and as empty
water, so that a scene which is dark at its edges is not taken for a border.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from uie_ros.devices import resolve_device
from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.media.pictures import find_pictures, read_picture
from uie_ros.models.store import save_finder
from uie_ros.models.vehicle.finder import SceneFinder
from uie_ros.models.vehicle.layers import SIDE
from uie_ros.simulation.overlays import overlay
from uie_ros.training import lamps, scenes
from uie_ros.training.draws import noisy, sometimes, uniform
from uie_ros.training.learner import schedule

OVERLAYS = 12_000  # How many are drawn. Each is also mirrored.
LEARNING_RATE = 0.003
TOUCHED, SOLID = 0.03, 0.97  # The opacities above which a pixel counts as partly covered, and as wholly covered.


def _mirrored(batch: Tensor) -> Tensor:
    for axis in (1, 2):
        batch = torch.lerp(batch, batch.flip(axis), sometimes(batch, 0.5))
    return batch


def _backgrounds(pictures: Tensor) -> Tensor:
    """Returns the pictures in other colours, some of them lamp-lit, murky, empty or grey."""
    changes: list[tuple[float, Callable[[Tensor], Tensor]]] = [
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


def _loss(finder: SceneFinder, pictures: Tensor, layers: Tensor) -> Tensor:
    """The cross entropy, in which missing a covered pixel costs more the more that the cover has changed it."""
    scene = _backgrounds(pictures)
    ink, opacity = (_mirrored(layers) * sometimes(layers, 0.65)).split((3, 1), 3)
    seen = scene * (1 - opacity) + ink
    change = (seen - scene).abs().amax(3, keepdim=True)
    labels = torch.cat([opacity > TOUCHED, opacity > SOLID], 3).float()
    weights = torch.lerp(torch.ones_like(labels), (0.2 + 30 * change).clamp_max(3), labels)
    logits = finder.logits(noisy(seen, 1.2).clamp(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    return F.binary_cross_entropy_with_logits(logits, labels, weights)


def train_finder(pictures: Tensor, layers: Tensor, steps: int, batch: int) -> SceneFinder:
    """Trains on RGB thumbnails and RGBA overlays, both in 0..1 and on the device to be used."""
    finder = SceneFinder().to(pictures.device)
    optimiser = torch.optim.AdamW(finder.parameters(), betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    for step in range(steps):
        drawn = [bank[torch.randint(len(bank), (batch,), device=bank.device)] for bank in (pictures, layers)]
        loss = _loss(finder, *drawn)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(finder.parameters(), 0.2)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * schedule("cosine", step, steps)
        optimiser.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)
    return finder


def _thumbnails(folders: Sequence[Path]) -> np.ndarray:
    files = [file for folder in folders for file in find_pictures(folder)]
    return np.stack([thumbnail(checked(read_picture(file)), SIDE) for file in files])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--output", "-o", type=Path, required=True)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    random, device = np.random.default_rng(0), resolve_device("auto")
    pictures = torch.from_numpy(_thumbnails(arguments.folders)).to(device)
    layers = torch.from_numpy(np.stack([overlay(random, SIDE) for _ in range(OVERLAYS)])).to(device)
    save_finder(train_finder(pictures, layers, arguments.steps, arguments.batch), arguments.output)


if __name__ == "__main__":
    main()
