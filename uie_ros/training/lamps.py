"""A sunlit picture as a vehicle would see it: under its own lamps, behind glowing murk, and through a noisy camera."""

from __future__ import annotations

import torch
from torch import Tensor

from uie_ros.simulation.water import GAMMA
from uie_ros.training.draws import noisy, places, smooth_noise, sometimes, uniform

UNLIT, LIT = 0.04, 0.2  # Shares of the pool's displayed level: water stays black below one, and is restored above both.


def pool(like: Tensor, spread: float) -> Tensor:
    """Returns the linear light of one to three beams, peaking at 1. Their centres lie within `spread` of the middle."""
    light = like.new_zeros(())
    for probability in (1, 0.5, 0.12):
        x, y = (places(like) - uniform(like, -spread, spread, 2) * uniform(like, 0.7, 1.3)).split(1, 3)
        x = x + uniform(like, -0.5, 0.5) * sometimes(like, 0.4) * y
        size = uniform(like, -0.25, 0.3).exp()
        distance = (x / uniform(like, 0.5, 1)).square() + (y / uniform(like, 0.5, 1)).square()
        edge = 1 + uniform(like, -0.3, 1) * sometimes(like, 0.35)  # Above 1, the beam has a flat top and a harder edge.
        beam = (-((distance / size**2) ** edge).clamp_max(20)).exp()
        light = light + beam * sometimes(like, probability) * uniform(like, 0.6, 1.3).clamp_max(1)
    return light / light.amax((1, 2), keepdim=True)


def under_lamps(raw: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the picture in a pool of light, and its target: evenly lit, but black where no light reaches."""
    floor = uniform(raw, -3.9, -1.6).exp()
    floor = floor * torch.lerp(torch.ones_like(floor), uniform(raw, -7, 0).exp(), sometimes(raw, 0.15))
    light = floor + (1 - floor) * pool(raw, 0.55)
    light = light * (1 + (smooth_noise(raw, 4) - 0.5) * uniform(raw, -0.5, 0.5).relu())
    # The light at the pool's edge has crossed more water, which takes its red first.
    loss = uniform(raw, -0.3, 0.3).relu() * torch.cat([uniform(raw, 0.5, 1), uniform(raw, -0.5, 0.2, 2)], 3)
    exposure = 1 + uniform(raw, -0.35, 0.4) * sometimes(raw, 0.45)
    seen = raw * exposure * light ** ((1 + loss) / GAMMA)
    pedestal = uniform(raw, 0, 16 / 255) * sometimes(raw, 0.15)  # A camera's black is not always level 0.
    seen = pedestal + (1 - pedestal) * seen
    restored = ((light ** (1 / GAMMA) - UNLIT) / (LIT - UNLIT)).clamp(0, 1)
    return seen, torch.lerp(seen, target, restored * restored * (3 - 2 * restored))


def in_murk(raw: Tensor) -> Tensor:
    """Returns the picture behind a veil of backscatter, which glows where a lamp shines into it."""
    light = raw.clamp_min(0) ** GAMMA
    mean = light.mean((1, 2), keepdim=True)
    colour = torch.lerp(mean, mean.mean(3, keepdim=True), uniform(raw, 0.15, 0.75)) * uniform(raw, 0.78, 1.22, 3)
    colour = colour * (uniform(raw, -0.5, 0.7) * sometimes(raw, 0.35)).exp()
    glow = uniform(raw, 0.25, 0.65) + uniform(raw, 1, 2.2) * pool(raw, 1)
    glow = torch.lerp(glow, torch.ones_like(glow), uniform(raw, 0, 1) * sometimes(raw, 0.25))
    distance = 1 + (smooth_noise(raw, 2) - 0.5) * uniform(raw, -1.5, 1.2).relu()
    transmission = uniform(raw, 0.18, 0.62) ** distance
    return (transmission * light + (1 - transmission) * colour * glow) ** (1 / GAMMA)


def recorded(picture: Tensor) -> Tensor:
    """Adds a sensor's noise, and the blotches of colour that compression leaves."""
    side = picture.shape[1]
    blotches = smooth_noise(picture, 24, 3) - 0.5
    blotches = (blotches - blotches.mean(3, keepdim=True)) * uniform(picture, -4 / 255, 7 / 255).relu()
    return noisy(picture + blotches, 3 * side / 256)  # A smaller picture's pixel is the mean of more of the camera's.
