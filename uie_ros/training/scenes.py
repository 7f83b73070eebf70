"""Turning real pairs into scenes that sunlit benchmarks lack.

A made-up scene must not resemble a real one that has another target: the network would hedge between the two.
"""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import torch
from torch import Tensor

from uie_ros.models.colour import LUMA
from uie_ros.training import lamps
from uie_ros.training.draws import noisy, places, smooth_noise, sometimes, uniform
from uie_ros.training.recipe import Scenes

Pair = tuple[Tensor, Tensor]


class Staged(NamedTuple):
    matched: Tensor  # Which pictures now match their targets, even if `raw` and `target` were unrelated.
    daylight: Tensor  # The pictures without their simulated lamps and murk.


def stage(raw: Tensor, target: Tensor, scenes: Scenes) -> Staged:
    """Replace each kind's share of a batch, in place. Shares are rounded at random, so small ones count too."""
    daylight = raw.clone()
    start, reached, matched = 0, torch.rand(()).item(), torch.zeros(len(raw), dtype=torch.bool)
    for kind, share in msgspec.structs.asdict(scenes).items():
        reached += share * len(raw)
        part = slice(start, min(int(reached), len(raw)))
        if part.stop > start:
            raw[part], target[part] = (picture.clamp(0, 1) for picture in KINDS[kind](raw[part], target[part]))
            matched[part] = kind in FROM_TARGET
            if kind not in LIGHTING:
                daylight[part] = raw[part]
        start = part.stop
    return Staged(matched, daylight)


def hazier(raw: Tensor, target: Tensor) -> Pair:
    """The same scene in murkier, dimmer water."""
    veiled = torch.lerp(raw, raw.mean((1, 2), keepdim=True), uniform(raw, 0, 0.5))
    return veiled * uniform(raw, 0.6, 1.1), target


def elsewhere(raw: Tensor, target: Tensor) -> Pair:
    """The target in other water, so that a network trained on one site does not forget the rest."""
    haze, depth = uniform(raw, 0.2, 1.2), uniform(raw, -0.4, 1.2).relu()
    colour = (-depth * torch.cat([uniform(raw, 0.8, 1.5), uniform(raw, 0, 0.2), uniform(raw, 0, 0.6)], 3)).exp()
    veil = uniform(raw, 0.3, 0.8) * uniform(raw, 0.85, 1.15, 3)
    return torch.lerp(veil, target, (-haze * (0.5 + smooth_noise(raw, 2))).exp()) * colour, target


def clear(raw: Tensor, target: Tensor) -> Pair:
    """Clear water, to be left alone."""
    return target, target


def lamp(raw: Tensor, target: Tensor) -> Pair:
    """A drab seabed in a pool of lamplight: the pool is brightened in its own colours; black stays black."""
    seabed = torch.lerp((target @ target.new_tensor(LUMA)).unsqueeze(3), target, uniform(raw, 0, 0.8))
    seabed = torch.lerp(seabed.mean((1, 2), keepdim=True), seabed, uniform(raw, 0.2, 1))
    offset = (places(raw) - uniform(raw, -1, 1, 2)) * uniform(raw, 0.2, 1, 2).exp()
    light = (-(offset.square().sum(3, keepdim=True) ** uniform(raw, 1, 2))).exp()
    tint = uniform(raw, 0.3, 1.3) * uniform(raw, 0.6, 1, 3)
    seen = noisy(seabed * light * tint, 3).clamp(0, 1)
    return seen, seen * (0.9 / (seen.amax((1, 2, 3), keepdim=True) + 0.01)).clamp(1, 2.5)


def empty(raw: Tensor, target: Tensor) -> Pair:
    """Open water or a blank view, with sensor noise and a few specks: there is nothing to bring out."""
    colour = torch.where(uniform(raw, 0, 1) < 0.6, raw[:, :1, :1], uniform(raw, 0, 1, 3))
    colour = colour * uniform(raw, 0, 2).clamp_max(1)
    shading = 1 + (smooth_noise(raw, 2) - 0.5) * uniform(raw, -0.3, 0.6).relu()
    specks = (smooth_noise(raw, 64) - uniform(raw, 0.93, 1.05)).relu() * 4
    seen = noisy(colour * shading + specks, 8)
    return seen, seen


def lamplit(raw: Tensor, target: Tensor) -> Pair:
    """The same scene in a pool of lamplight, which is to be evened out."""
    seen, target = lamps.under_lamps(raw, target)
    return lamps.recorded(seen), target


def murky(raw: Tensor, target: Tensor) -> Pair:
    """The same scene behind glowing backscatter."""
    return lamps.recorded(lamps.in_murk(raw)), target


def lamplit_murky(raw: Tensor, target: Tensor) -> Pair:
    """Both together."""
    seen, target = lamps.under_lamps(raw, target)
    return lamps.recorded(lamps.in_murk(seen.clamp_max(1))), target


def markers(raw: Tensor, target: Tensor) -> Pair:
    """Buoys, tags and painted parts close to the camera, whose bright colours are to be kept."""
    for _ in range(3):
        radii = uniform(raw, -3.2, -1.5).exp() * uniform(raw, 0.7, 1.4, 2)
        offset = (places(raw) - uniform(raw, -0.85, 0.85, 2)) / radii
        inside = ((1 - offset.norm(dim=3, keepdim=True)) * radii[..., :1] * raw.shape[1] / 2).clamp(0, 1)
        hue = uniform(raw, -0.03, 0.2) + uniform(raw, 0, 1) * sometimes(raw, 0.3)  # Mostly from red to yellow.
        pure = (((hue + raw.new_tensor([0, 2 / 3, 1 / 3])) % 1 * 6 - 3).abs() - 1).clamp(0, 1)
        colour = (1 - uniform(raw, 0.45, 0.9) * (1 - pure)) * uniform(raw, 0.8, 1.05)
        shaded = colour * (0.92 - 0.1 * offset[..., 1:].clamp(-1, 1))
        raw, target = torch.lerp(raw, shaded, inside), torch.lerp(target, shaded, inside)
    return raw, target


KINDS = {
    kind.__name__: kind for kind in (hazier, elsewhere, clear, lamp, empty, lamplit, murky, lamplit_murky, markers)
}
FROM_TARGET = ("elsewhere", "clear", "lamp", "empty")  # These kinds make both pictures from one.
LIGHTING = ("lamplit", "murky", "lamplit_murky")
