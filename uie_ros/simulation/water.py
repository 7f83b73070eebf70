"""What water does to light: attenuation and backscatter by range, depth and water type.

Per colour channel, in linear light, with absorption `a` and scattering `b` per metre:

    daylight = exp(-(a + 0.2 b) depth)           most scattered daylight still goes down
    direct   = exp(-(a + b) distance)
    image    = daylight * (scene * direct + veil * (1 - direct)),    veil = 0.6 b / (a + b)

A lamp beside the camera sends its light there and back, and lights the water in its beam:

    image    = beam * (scene * direct^2 / (1 + (distance / REACH)^2) + GLOW * b * (1 - direct^2) / (a + b))
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

GAMMA = 2.2
REACH = 2.0  # Metres at which a lamp's light has spread to half its strength.
GLOW = 0.33  # The share of the light that is scattered out of a lamp's beam which reaches the camera.


class Water(NamedTuple):
    """Red, green and blue coefficients, per metre."""

    absorption: tuple[float, float, float]
    scattering: tuple[float, float, float]


# Round figures of our own, in the order of magnitude of real water; not measurements.
WATERS = {
    "ocean": Water(absorption=(0.26, 0.055, 0.03), scattering=(0.05, 0.06, 0.08)),
    "coastal": Water(absorption=(0.28, 0.07, 0.11), scattering=(0.14, 0.16, 0.17)),
    "harbour": Water(absorption=(0.30, 0.13, 0.36), scattering=(0.34, 0.35, 0.36)),
}


def submerge(scene: Tensor, distance: Tensor, depth: Tensor | float, absorption: Tensor, scattering: Tensor) -> Tensor:
    """The linear RGB `scene` (..., 3) as seen from `distance` metres away, `depth` metres below the surface.

    The camera's exposure makes up for the daylight lost in its brightest channel. All arguments broadcast.
    """
    daylight = torch.exp(-(absorption + 0.2 * scattering) * depth)
    daylight = daylight / daylight.amax(-1, keepdim=True)
    extinction = absorption + scattering
    veil = 0.6 * scattering / extinction
    return daylight * torch.lerp(veil, scene, torch.exp(-extinction * distance))


def lamplight(scene: Tensor, distance: Tensor, beam: Tensor, absorption: Tensor, scattering: Tensor) -> Tensor:
    """The linear RGB `scene` (..., 3) as lit by the vehicle's lamps, whose strength along each ray is `beam`."""
    extinction = absorption + scattering
    direct = torch.exp(-2 * extinction * distance)
    return beam * (scene * direct / (1 + (distance / REACH) ** 2) + GLOW * scattering / extinction * (1 - direct))
