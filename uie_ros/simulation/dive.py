"""A simulated dive: what the camera of an ROV sees as it follows a pipeline, by its own lamps in murky water."""

from __future__ import annotations

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import torch
from numba import njit

from uie_ros.simulation.seabed import CELL, noise, seabed
from uie_ros.simulation.water import GAMMA, WATERS, Water, lamplight, submerge

RATE = 30  # Frames per second.
SPEED = 0.4  # Metres per second.
DEPTH = 3.0  # Metres below the surface.
FAR = 24.0  # Metres ahead at which the seabed has faded into open water.
DAYLIGHT = 0.05  # The share of the light that comes from the surface.
SUNLIT = 0.75  # The same in shallow water, where the lamps are off.
SILT = 0.65  # The share of the seabed's colour that silt hides.
NOISE = 2.5  # The sensor's noise, in levels.
FLAKES = 160  # Particles of marine snow in view.


@njit(cache=True, fastmath=True)
def _sample(tile: np.ndarray, x: float, y: float) -> float:
    """Bilinear look-up in a tiling square whose side is a power of two."""
    i, j, mask = math.floor(y), math.floor(x), len(tile) - 1
    a, b = tile[i & mask, j & mask], tile[i & mask, (j + 1) & mask]
    c, d = tile[(i + 1) & mask, j & mask], tile[(i + 1) & mask, (j + 1) & mask]
    low = a + (b - a) * (x - j)
    return low + (c + (d - c) * (x - j) - low) * (y - i)


@njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _march(height: np.ndarray, grain: np.ndarray, pose: tuple[float, ...], out: np.ndarray, half: int) -> None:
    """Fill the left (0) or right (1) half of `out` with planes of seabed cell x, y, range in metres and brightness.

    The image plane stands upright and is shifted down, so a column's rays share one vertical plane
    and each can start where the ray below it met the ground.
    """
    x0, y0, z0, yaw, pitch, roll = pose
    _, rows, columns = out.shape
    focal, mask = 0.75 * max(rows, columns), len(height) - 1
    reached = np.full(columns, 0.3)
    for row in range(rows - 1, -1, -1):
        for column in range(half * columns // 2, (half + 1) * columns // 2):
            right = (column - columns / 2) / focal
            dx, dy, dz = right + yaw, 1 - right * yaw, (rows / 2 - row) / focal - pitch + roll * right
            t = before = reached[column]
            gap = above = 0.0
            while t < FAR:
                gap = z0 + dz * t - _sample(height, (x0 + dx * t) / CELL, (y0 + dy * t) / CELL)
                if gap <= 0:
                    break
                before, above = t, gap
                t += 0.003 * t + 0.1 * gap
            reached[column] = before if t < FAR else FAR
            if above > 0 and gap <= 0:
                t = before + (t - before) * above / (above - gap)
            x, y, z = (x0 + dx * t) / CELL, (y0 + dy * t) / CELL, (z0 + dz * t) / CELL
            out[0, row, column] = x - (math.floor(x) & ~mask)
            out[1, row, column] = y - (math.floor(y) & ~mask)
            # The range is stretched near FAR, so that the seabed has no edge even in clear water.
            out[2, row, column] = t * math.sqrt(dx * dx + dy * dy + dz * dz) / max(min(4 - 4 * t / FAR, 1), 0.15)
            # Shearing the look-up by height keeps steep faces from showing streaks.
            out[3, row, column] = 1 + 0.4 / (1 + 0.5 * t) * _sample(grain, 1.7 * (x + 0.3 * z), 1.2 * (y + 1.3 * z))


def _pose(seconds: float) -> tuple[float, ...]:
    """The camera's x, y and z in metres, then its yaw, pitch and roll as slopes."""
    sway, heave, yaw, pitch, roll = np.sin(seconds * np.array([0.5, 0.8, 0.37, 0.63, 0.9]) + np.arange(5)).tolist()
    x, y, z = 0.15 * sway, SPEED * seconds, 1.0 + 0.05 * heave
    return x, y, z, 0.08 + 0.06 * yaw, 0.36 + 0.015 * pitch, 0.02 * roll


def _beams(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The strength of two lamps, which point a little down, at each place from -1 to 1 in the picture."""
    left, right = (np.exp(-(((u - centre) / 0.5) ** 2) - ((v - 0.3) / 0.7) ** 2) for centre in (-0.25, 0.3))
    return (0.03 + 1.5 * left + 1.1 * right)[..., None].astype(np.float32)


def _snow(flakes: np.ndarray, seconds: float, size: tuple[int, int]) -> np.ndarray:
    """The light of particles that the vehicle drives through. `flakes` has each one's x, y and z in 0..1."""
    columns, rows = size
    light = np.zeros((rows, columns), np.float32)
    ranges = 0.25 + 1.5 * ((flakes[:, 2] - SPEED * seconds / 1.5) % 1)
    x, y = (((flakes[:, :2] - 0.5) * 0.9 / ranges[:, None] + 0.5) * size).astype(int).T
    seen = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    sigma = columns / 700
    light[y[seen], x[seen]] = 0.25 * sigma**2 * (1.75 - ranges[seen]) / ranges[seen]
    return cv2.GaussianBlur(light, (0, 0), sigma)[..., None]


def _frames(frames: int, size: tuple[int, int], water: Water, seed: int, lamps: bool) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    height, colour = seabed(rng)
    if lamps:
        colour += SILT * (colour.mean(2, keepdims=True) * np.array([1.1, 1, 0.75], np.float32) - colour)
    grain, flakes = noise(rng, 512, 4, 1, 1.0), rng.random((FLAKES, 3))
    columns, rows = size
    absorption, scattering = torch.tensor(water)
    v, u = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    beams = _beams(u, v)
    sensor = NOISE * rng.standard_normal((rows + 64, columns + 64, 3), dtype=np.float32)
    hits = np.empty((4, rows, columns), np.float32)
    x, y, distance, texture = hits
    for index in range(frames):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(partial(_march, height, grain, _pose(index / RATE), hits), (0, 1)))
        scene = cv2.remap(colour, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) * texture[..., None]
        surface = torch.from_numpy(scene), torch.from_numpy(distance[..., None])
        light = (DAYLIGHT if lamps else SUNLIT) * submerge(*surface, DEPTH, absorption, scattering).numpy()
        if lamps:
            light += lamplight(*surface, torch.from_numpy(beams), absorption, scattering).numpy()
            light += beams * _snow(flakes, index / RATE, size)
        light = np.maximum(light, 1e-6)
        image = cv2.GaussianBlur(light, (0, 0), columns / 1000) ** (1 / GAMMA)  # Murk also scatters light forwards.
        top, left = rng.integers(64, size=2)
        image = cv2.addWeighted(image, 255, sensor[top : top + rows, left : left + columns], 1, 0, dtype=cv2.CV_8U)
        yield cv2.cvtColor(image, cv2.COLOR_RGB2BGR)


def dive(
    frames: int = 240, size: tuple[int, int] = (1280, 720), water: str = "coastal", seed: int = 0, lamps: bool = True
) -> Iterator[np.ndarray]:
    """Contiguous uint8 BGR frames of `size` (width, height) to play at `RATE`; the seed fixes the dive.

    Without `lamps`, the seabed is sunlit and free of silt.
    """
    if water not in WATERS:
        raise ValueError(f"unknown water {water!r}; choose from {', '.join(WATERS)}")
    if min(size) < 1:
        raise ValueError(f"size must be a positive width and height, not {size}")
    return _frames(frames, size, WATERS[water], seed, lamps)
