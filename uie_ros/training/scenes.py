"""Training batches: random views of real pairs, some turned into scenes that sunlit benchmarks lack.

A made-up scene must not resemble a real one that has another target: the network would hedge between the two.

Everything here has fixed shapes and stays on the device, so that a training step can be replayed as a CUDA graph.
"""

from __future__ import annotations

import msgspec
import torch
from torch import Tensor
from torch.nn import functional as F

from uie_ros.models.colour import LUMA
from uie_ros.models.network import resample, shrink
from uie_ros.training.recipe import Recipe

Pair = tuple[Tensor, Tensor]


class Batches:
    """Each call draws a batch of inputs and targets from `pairs`, pair i with probability `chances[i]`."""

    def __init__(self, pairs: Tensor, chances: Tensor, recipe: Recipe) -> None:
        # Views sampled from more than twice their size would alias.
        factor = max(pairs.shape[1] // (2 * recipe.crop), 1)
        self._pairs = torch.cat([shrink(part.float(), factor).round().byte() for part in pairs.split(64)])
        self._recipe = recipe
        self._thresholds = chances.cumsum(0)[:-1].to(pairs.device)
        self._luma = torch.tensor(LUMA, device=pairs.device)
        axis = (torch.arange(recipe.crop, device=pairs.device) + 0.5) * 2 / recipe.crop - 1
        self._xy = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2)

    def __call__(self) -> Pair:
        raw, target = self._views()
        start, reached = 0, 0.0
        for kind, share in msgspec.structs.asdict(self._recipe.scenes).items():
            reached += share
            part = slice(start, round(reached * len(raw)))
            if part.stop > start:
                raw[part], target[part] = getattr(self, kind)(raw[part], target[part])
            start = part.stop
        return raw.clamp(0, 1), target.clamp(0, 1)

    def _uniform(self, like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(len(like), 1, 1, channels, device=like.device).uniform_(low, high)

    def _field(self, like: Tensor, cells: int) -> Tensor:
        """Smooth noise in 0..1."""
        return resample(torch.rand(len(like), cells, cells, 1, device=like.device), *like.shape[1:3])

    def _noisy(self, picture: Tensor, most: float) -> Tensor:
        return picture + torch.randn_like(picture) * self._uniform(picture, 0, most / 255)

    def _views(self) -> Pair:
        """Random crops, some mirrored or upside down, with the exposure and white balance jittered."""
        draws = torch.rand(self._recipe.batch, device=self._pairs.device)
        pairs = self._pairs[torch.bucketize(draws, self._thresholds)]
        extent = self._uniform(pairs, 0.7, 1.15, 2).clamp_max(1)
        centre = (1 - extent) * self._uniform(pairs, -1, 1, 2)
        extent[..., :1] *= torch.where(self._uniform(pairs, 0, 1) < 0.5, -1, 1)
        extent[..., 1:] *= torch.where(self._uniform(pairs, 0, 1) < 0.3, -1, 1)
        views = F.grid_sample(
            pairs.permute(0, 3, 1, 2).float(), self._xy * extent + centre, "bilinear", "border", False
        )
        raw, target = (views.permute(0, 2, 3, 1) / 255).chunk(2, 3)
        gain = self._uniform(raw, -1, 1) + self._uniform(raw, -0.5, 0.5, 3)
        raw = raw ** (self._uniform(raw, -1, 1) * self._recipe.jitter).exp()
        return raw * (gain * self._recipe.jitter).exp(), target.contiguous()

    def hazier(self, raw: Tensor, target: Tensor) -> Pair:
        """The same scene in murkier, dimmer water."""
        veiled = torch.lerp(raw, raw.mean((1, 2), keepdim=True), self._uniform(raw, 0, 0.5))
        return veiled * self._uniform(raw, 0.6, 1.1), target

    def clear(self, raw: Tensor, target: Tensor) -> Pair:
        """Clear water, to be left alone."""
        return target, target

    def lamp(self, raw: Tensor, target: Tensor) -> Pair:
        """A drab seabed in a pool of lamplight: the pool is brightened in its own colours; black stays black."""
        seabed = torch.lerp((target @ self._luma).unsqueeze(3), target, self._uniform(raw, 0, 0.8))
        seabed = torch.lerp(seabed.mean((1, 2), keepdim=True), seabed, self._uniform(raw, 0.2, 1))
        offset = (self._xy - self._uniform(raw, -1, 1, 2)) * self._uniform(raw, 0.2, 1, 2).exp()
        light = (-(offset.square().sum(3, keepdim=True) ** self._uniform(raw, 1, 2))).exp()
        tint = self._uniform(raw, 0.3, 1.3) * self._uniform(raw, 0.6, 1, 3)
        seen = self._noisy(seabed * light * tint, 3).clamp(0, 1)
        return seen, seen * (0.9 / (seen.amax((1, 2, 3), keepdim=True) + 0.01)).clamp(1, 2.5)

    def empty(self, raw: Tensor, target: Tensor) -> Pair:
        """Open water or a blank view, with sensor noise and a few specks: there is nothing to bring out."""
        colour = torch.where(self._uniform(raw, 0, 1) < 0.6, raw[:, :1, :1], self._uniform(raw, 0, 1, 3))
        colour = colour * self._uniform(raw, 0, 2).clamp_max(1)
        shading = 1 + (self._field(raw, 2) - 0.5) * self._uniform(raw, -0.3, 0.6).relu()
        specks = (self._field(raw, 64) - self._uniform(raw, 0.93, 1.05)).relu() * 4
        seen = self._noisy(colour * shading + specks, 8)
        return seen, seen
