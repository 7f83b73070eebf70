"""A simulated dive: what the camera of an ROV sees as it follows a pipeline over a reef."""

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
from uie_ros.simulation.water import GAMMA, WATERS, Water, submerge

RATE = 30  # Frames per second.
SPEED = 0.4  # Metres per second.
DEPTH = 3.0  # Metres below the surface.
FAR = 24.0  # Metres ahead at which the seabed has faded into open water.


@njit(cache=True, fastmath=True)
def _sample(tile: np.ndarray, x: float, y: float) -> float:
    """Bilinear look-up in a tiling square whose side is a power of two."""
    i, j, mask = math.floor(y), math.floor(x), len(tile) - 1
    a, b = tile[i & mask, j & mask], tile[i & mask, (j + 1) & mask]
    c, d = tile[(i + 1) & mask, j & mask], tile[(i + 1) & mask, (j + 1) & mask]
    low = a + (b - a) * (x - j)
    return low + (c + (d - c) * (x - j) - low) * (y - i)


@njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _march(
    height: np.ndarray, grain: np.ndarray, waves: np.ndarray, pose: tuple[float, ...], out: np.ndarray, half: int
) -> None:
    """Fill the left (0) or right (1) half of `out` with planes of seabed cell x, y, range in metres and brightness.

    The image plane stands upright and is shifted down, so a column's rays share one vertical plane
    and each can start where the ray below it met the ground.
    """
    seconds, x0, y0, z0, yaw, pitch, roll = pose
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
            texture = 1 + 0.4 / (1 + 0.5 * t) * _sample(grain, 1.7 * (x + 0.3 * z), 1.2 * (y + 1.3 * z))
            # Caustics: thin bright lines where two drifting wave fields cancel.
            swell = _sample(waves, x + 0.6 * z + 25 * seconds, y + z) + _sample(waves, y - 30 * seconds, x - z)
            out[3, row, column] = texture * (0.88 + 0.5 / (1 + 14 * swell * swell))


def _pose(seconds: float) -> tuple[float, ...]:
    """The time, the camera's x, y and z in metres, then its yaw, pitch and roll as slopes."""
    sway, heave, yaw, pitch, roll = np.sin(seconds * np.array([0.5, 0.8, 0.37, 0.63, 0.9]) + np.arange(5)).tolist()
    x, y, z = 0.15 * sway, SPEED * seconds, 1.0 + 0.05 * heave
    return seconds, x, y, z, 0.08 + 0.06 * yaw, 0.36 + 0.015 * pitch, 0.02 * roll


def _frames(frames: int, size: tuple[int, int], water: Water, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    height, colour = seabed(rng)
    grain, waves = noise(rng, 512, 4, 1, 1.0), noise(rng, 1024, 16, 16)
    columns, rows = size
    absorption, scattering = torch.tensor(water)
    v, u = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    # Water is brighter towards the surface, and the lens darkens the corners.
    exposure = np.repeat((0.8 - 0.12 * v - 0.1 * (u * u + v * v))[..., None], 3, -1).astype(np.float32)
    sensor = 1.3 * rng.standard_normal((rows + 64, columns + 64, 3), dtype=np.float32)
    hits = np.empty((4, rows, columns), np.float32)
    x, y, distance, texture = hits
    for index in range(frames):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(partial(_march, height, grain, waves, _pose(index / RATE), hits), (0, 1)))
        scene = cv2.remap(colour, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) * texture[..., None]
        seen = submerge(torch.from_numpy(scene), torch.from_numpy(distance[..., None]), DEPTH, absorption, scattering)
        image = cv2.GaussianBlur(np.maximum(seen.numpy(), 1e-6) * exposure, (3, 3), 0.6) ** (1 / GAMMA)
        top, left = rng.integers(64, size=2)
        image = cv2.addWeighted(image, 255, sensor[top : top + rows, left : left + columns], 1, 0, dtype=cv2.CV_8U)
        yield cv2.cvtColor(image, cv2.COLOR_RGB2BGR)


def dive(
    frames: int = 240, size: tuple[int, int] = (1280, 720), water: str = "coastal", seed: int = 0
) -> Iterator[np.ndarray]:
    """Contiguous uint8 BGR frames of `size` (width, height) to play at `RATE`; the seed fixes the dive."""
    if water not in WATERS:
        raise ValueError(f"unknown water {water!r}; choose from {', '.join(WATERS)}")
    if min(size) < 1:
        raise ValueError(f"size must be a positive width and height, not {size}")
    return _frames(frames, size, WATERS[water], seed)
