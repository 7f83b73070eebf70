"""Turning real pairs into scenes that sunlit benchmarks lack.

A made-up scene must not resemble a real one that has another target: the network would hedge between the two.
"""

from __future__ import annotations

import msgspec
import torch
from torch import Tensor

from uie_ros.models.colour import LUMA
from uie_ros.models.network import resample
from uie_ros.training.recipe import Scenes

Pair = tuple[Tensor, Tensor]


def stage(raw: Tensor, target: Tensor, scenes: Scenes) -> Tensor:
    """Replace each kind's share of a batch on the CPU. Shares are rounded at random, so small ones count too.

    Returns which pictures now match their targets even if `raw` and `target` were unrelated.
    """
    start, reached, matched = 0, torch.rand(()).item(), torch.zeros(len(raw), dtype=torch.bool)
    for kind, share in msgspec.structs.asdict(scenes).items():
        reached += share * len(raw)
        part = slice(start, min(int(reached), len(raw)))
        if part.stop > start:
            raw[part], target[part] = (picture.clamp(0, 1) for picture in KINDS[kind](raw[part], target[part]))
            matched[part] = kind != "hazier"
        start = part.stop
    return matched


def _uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(like), 1, 1, channels).uniform_(low, high)


def _field(like: Tensor, cells: int) -> Tensor:
    """Smooth noise in 0..1."""
    return resample(torch.rand(len(like), cells, cells, 1), *like.shape[1:3])


def _noisy(picture: Tensor, most: float) -> Tensor:
    return picture + torch.randn_like(picture) * _uniform(picture, 0, most / 255)


def hazier(raw: Tensor, target: Tensor) -> Pair:
    """The same scene in murkier, dimmer water."""
    veiled = torch.lerp(raw, raw.mean((1, 2), keepdim=True), _uniform(raw, 0, 0.5))
    return veiled * _uniform(raw, 0.6, 1.1), target


def elsewhere(raw: Tensor, target: Tensor) -> Pair:
    """The target in other water, so that a network trained on one site does not forget the rest."""
    haze, depth = _uniform(raw, 0.2, 1.2), _uniform(raw, -0.4, 1.2).relu()
    colour = (-depth * torch.cat([_uniform(raw, 0.8, 1.5), _uniform(raw, 0, 0.2), _uniform(raw, 0, 0.6)], 3)).exp()
    veil = _uniform(raw, 0.3, 0.8) * _uniform(raw, 0.85, 1.15, 3)
    return torch.lerp(veil, target, (-haze * (0.5 + _field(raw, 2))).exp()) * colour, target


def clear(raw: Tensor, target: Tensor) -> Pair:
    """Clear water, to be left alone."""
    return target, target


def lamp(raw: Tensor, target: Tensor) -> Pair:
    """A drab seabed in a pool of lamplight: the pool is brightened in its own colours; black stays black."""
    seabed = torch.lerp((target @ torch.tensor(LUMA)).unsqueeze(3), target, _uniform(raw, 0, 0.8))
    seabed = torch.lerp(seabed.mean((1, 2), keepdim=True), seabed, _uniform(raw, 0.2, 1))
    axis = torch.linspace(-1, 1, raw.shape[1])
    places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2)
    offset = (places - _uniform(raw, -1, 1, 2)) * _uniform(raw, 0.2, 1, 2).exp()
    light = (-(offset.square().sum(3, keepdim=True) ** _uniform(raw, 1, 2))).exp()
    tint = _uniform(raw, 0.3, 1.3) * _uniform(raw, 0.6, 1, 3)
    seen = _noisy(seabed * light * tint, 3).clamp(0, 1)
    return seen, seen * (0.9 / (seen.amax((1, 2, 3), keepdim=True) + 0.01)).clamp(1, 2.5)


def empty(raw: Tensor, target: Tensor) -> Pair:
    """Open water or a blank view, with sensor noise and a few specks: there is nothing to bring out."""
    colour = torch.where(_uniform(raw, 0, 1) < 0.6, raw[:, :1, :1], _uniform(raw, 0, 1, 3))
    colour = colour * _uniform(raw, 0, 2).clamp_max(1)
    shading = 1 + (_field(raw, 2) - 0.5) * _uniform(raw, -0.3, 0.6).relu()
    specks = (_field(raw, 64) - _uniform(raw, 0.93, 1.05)).relu() * 4
    seen = _noisy(colour * shading + specks, 8)
    return seen, seen


KINDS = {kind.__name__: kind for kind in (hazier, elsewhere, clear, lamp, empty)}
