"""A procedural square of seabed that tiles: rippled sand, rocks, corals, sponges and a pipeline."""

from __future__ import annotations

import cv2
import numpy as np

CELLS = 2048  # Along each side; a power of two, so that an index wraps with a mask.
CELL = 0.006  # Metres.
SIDE = CELLS * CELL
PIPE_X = 0.65  # The pipeline runs along y, this many metres to the right of x = 0.
# Linear RGB: red, orange, yellow, violet, pink, olive, tan.
CORALS = np.array([[85, 10, 8], [95, 32, 5], [85, 62, 8], [58, 14, 52], [90, 28, 36], [36, 40, 10], [52, 30, 14]]) / 100


def noise(rng: np.random.Generator, cells: int, coarsest: int, finest: int, gain: float = 0.6) -> np.ndarray:
    """A square of tiling fractal noise with unit variance, from octaves of `coarsest` to `finest` cells."""
    field: np.ndarray = rng.standard_normal((cells // coarsest,) * 2, dtype=np.float32)
    while len(field) < cells:
        field = cv2.pyrUp(np.pad(field, 2, "wrap"))[4:-4, 4:-4] / gain
        if cells // len(field) >= finest:
            field = field + 0.5 * rng.standard_normal(field.shape, dtype=np.float32)
    return field / field.std()


class _Seabed:
    """Height in metres and linear RGB albedo, indexed [y, x]; starts as bare sand."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.rough, self.mottle = noise(rng, CELLS, 16, 2, 0.55), noise(rng, CELLS, 16, 1, 0.85)
        dunes, bends = noise(rng, CELLS, 256, 128), noise(rng, CELLS, 32, 16, 0.4)
        turn = np.linspace(0, 2 * np.pi, CELLS, endpoint=False, dtype=np.float32)
        ripples = np.sin(70 * turn[:, None] + 25 * turn + 1.9 * bends)
        self.height = 0.025 * dunes + 0.008 * ripples + 0.002 * self.rough
        self.albedo = (1 + 0.05 * ripples + 0.06 * self.mottle)[..., None] * np.array([0.66, 0.54, 0.37], np.float32)

    def add(self, kind: str, x: float, y: float, radius: float, colour: np.ndarray) -> None:
        """Put a rock in the sand at (x, y), or grow a sponge, brain coral or lobe on whatever is there."""
        row, column, reach = int(y / CELL), int(x / CELL), int(1.4 * radius / CELL) + 1
        span = np.arange(-reach, reach + 1)
        patch = np.ix_((row + span) % CELLS, (column + span) % CELLS)
        ground, rough, mottle = self.height[patch], self.rough[patch], self.mottle[patch]
        r = np.hypot(span[:, None], span) * CELL / radius + (0.11 if kind == "rock" else 0.03) * rough
        dome = np.maximum(1 - r * r, 0) ** 0.7
        top, tone = 0.65 * ground + 0.35 * ground[reach, reach] + 0.8 * radius * dome, 1 + 0.12 * mottle
        if kind == "rock":
            top, tone = radius * dome * (0.7 + 0.05 * abs(mottle)) + min(ground.min(), 0.08), tone**3
            crust = np.clip(2 * mottle.T - 1, 0, 0.8)[..., None]
            colour = colour * (1 - crust) + crust * 0.7 * self.rng.choice(CORALS)
        elif kind == "sponge":
            top += radius * (1.2 * dome - 1.6 * np.clip((0.6 - r) * 6, 0, 1))
        elif kind == "brain":
            folds = np.cos(9 * rough)
            top, tone = top + 0.003 * folds, tone * (0.9 + 0.35 * folds)
        else:
            tone *= 0.6 + 0.6 * dome
        shown = (r < 1) & (top > ground)
        self.height[patch] = np.where(shown, top, ground)
        self.albedo[patch] = np.where(shown[..., None], tone[..., None] * colour, self.albedo[patch])

    def add_reef(self, x: float, y: float) -> None:
        """A pile of rocks overgrown with corals and sponges."""
        rng = self.rng
        for u, v in rng.normal((x, y), 0.27, (5, 2)):
            self.add("rock", u, v, rng.uniform(0.15, 0.42), rng.uniform(0.85, 1.15, 3) * (0.32, 0.24, 0.16))
        for u, v in rng.uniform(-0.55, 0.55, (7, 2)) + np.array([x, y]):
            kind, colour, radius = rng.integers(4), rng.choice(CORALS), rng.uniform(0.1, 0.2)
            if kind == 0:
                for turn in 2.1 * np.arange(3) + rng.uniform(0, 2):
                    self.add("sponge", u + np.cos(turn) / 14, v + np.sin(turn) / 14, rng.uniform(0.04, 0.07), colour)
                continue
            self.add("brain", u, v, radius, colour)
            for n in range(0 if kind == 1 else 40):  # Lobes, spaced like the seeds of a sunflower.
                out = radius * np.sqrt(n / 40)
                self.add("lobe", u + out * np.cos(2.4 * n), v + out * np.sin(2.4 * n), 0.17 * radius, colour + 0.06)

    def add_pipeline(self) -> None:
        """A half-buried steel pipe with raised yellow bands and patches of growth."""
        strip = np.s_[:, int((PIPE_X - 0.25) / CELL) : int((PIPE_X + 0.25) / CELL)]
        across = np.arange(CELLS)[None][strip] * CELL - PIPE_X
        band = (np.arange(CELLS) % (CELLS // 8) < 36)[:, None]
        top = np.sqrt(np.maximum((0.16 + 0.008 * band) ** 2 - across**2, 0))
        growth = np.clip(self.mottle[strip] - 0.5, 0, 0.8)[..., None]
        paint = np.where(band[..., None], (0.95, 0.66, 0.03), (0.13, 0.12, 0.12))
        shown = top > np.maximum(self.height[strip], 0)
        self.height[strip][shown] = top[shown]
        self.albedo[strip][shown] = (paint * (1 - growth) + growth * (0.3, 0.17, 0.08))[shown]


def _daylight(height: np.ndarray) -> np.ndarray:
    """Light on each cell: a high sun on the left with soft shadows, and sky light that hollows lose."""
    height = np.pad(height, 64, "wrap")
    dy, dx = np.gradient(cv2.GaussianBlur(height, (5, 5), 0), CELL)
    facing = np.maximum(0.8 + 0.55 * dx - 0.1 * dy, 0) / np.sqrt(1 + dx * dx + dy * dy)
    blocker = height.copy()
    for step in (1, 2, 4, 8, 16, 32):
        blocker[:, step:] = np.maximum(blocker[:, step:], blocker[:, :-step] - 1.4 * CELL * step)
    sun = cv2.blur(np.exp(25 * (height - blocker)), (9, 9))
    hollow = 22 * (cv2.blur(height, (13, 13)) - height) + 6 * (cv2.blur(height, (71, 71)) - height)
    return ((0.4 + 0.8 * facing * sun) * np.clip(1 - hollow, 0.2, 1.15))[64:-64, 64:-64]


def seabed(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Height in metres (CELLS, CELLS) and sunlit linear RGB (CELLS, CELLS, 3), float32, indexed [y, x]."""
    bed = _Seabed(rng)
    for x, y in rng.uniform(0, SIDE, (2500, 2)):
        bed.add("rock", x, y, 0.015 + rng.exponential(0.015), rng.uniform(0.2, 1.2) * np.array([0.6, 0.5, 0.4]))
    # Rows of reefs leave a lane of sand for the camera and the pipeline.
    for x in (-4.2, -2.3, -0.8, 1.6, 3.4):
        for y in np.arange(0, SIDE, SIDE / 9):
            bed.add_reef(x + rng.normal(0, 0.2), y + rng.normal(0, 0.4))
    bed.add_pipeline()
    return cv2.GaussianBlur(bed.height, (3, 3), 0), bed.albedo * _daylight(bed.height)[..., None]
