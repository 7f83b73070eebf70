"""Smoothing a stream's colour transforms over time. Pixels are never mixed, so nothing leaves a ghost."""

from __future__ import annotations

import math
from typing import Any

CUT = 0.1  # a mean change of the cells' colours, on a scale of 0..1, that is a new scene
MOVED = 0.06  # a cell whose colour has changed this much takes 63% of its new transform at once

Array = Any  # NumPy's or PyTorch's. Nothing branches on one's values, which would wait for a GPU


class Smoother:
    """An exponential average in which cells that show something new catch up faster than cells that do not."""

    def __init__(self) -> None:
        self._last: tuple[float, object, Array, Array] | None = None

    def __call__(self, grid: Array, colours: Array, size: object, stamp: float, seconds: float) -> Array:
        """The smoothed `grid`, given each cell's mean colour and the time constant.

        A cut, another frame `size`, or a stamp that does not advance, starts afresh.
        """
        if self._last is not None and seconds > 0:
            then, old_size, old_grid, old_colours = self._last
            if stamp > then and size == old_size:
                change = abs(colours - old_colours).sum(2)[..., None] / 3
                faded = min(float(stamp - then) / seconds, 50) + (change / MOVED) ** 2
                kept = math.e**-faded * (change.mean() < CUT)
                grid = grid + kept[..., None] * (old_grid - grid)
                colours = colours + kept * (old_colours - colours)
        self._last = stamp, size, grid, colours
        return grid
