"""Smoothing a stream's colour transforms over time. Pixels are never mixed, so nothing leaves a ghost."""

from __future__ import annotations

import math

from uie_ros.transforms import Array, Transforms

CUT = 0.1  # a mean change of the cells' colours, on a scale of 0..1, that is a new scene
MOVED = 0.02  # a cell whose colour has changed this much takes 63% of its new transform at once


class Smoother:
    """An exponential average in which cells that show something new catch up faster than cells that do not."""

    def __init__(self) -> None:
        self._last: tuple[float, object, Transforms] | None = None

    def __call__(self, new: Transforms, size: object, stamp: float, seconds: float) -> Transforms:
        """Returns the average so far, with a time constant of `seconds`. `new.scene` has one pixel for each cell.

        A cut, another frame `size`, or a stamp that does not advance, starts afresh.
        """
        if self._last is not None and seconds > 0:
            then, old_size, old = self._last
            if stamp > then and size == old_size:
                new = _blend(old, new, min(float(stamp - then) / seconds, 50))
        self._last = stamp, size, new
        return new


def _blend(old: Transforms, new: Transforms, elapsed: float) -> Transforms:
    """`elapsed` is in time constants."""
    moved = abs(new.scene - old.scene)
    change = (moved[..., :1] + moved[..., 1:2] + moved[..., 2:]) / 3
    remembered = math.exp(-elapsed) * (change.mean() < CUT)
    kept = remembered * math.e ** -((change / MOVED) ** 2).clip(0, 50)
    grid = _towards(new.grid, old.grid, kept[..., None])
    black = None if new.black is None or old.black is None else _towards(new.black, old.black, kept.mean())
    return Transforms(grid, _towards(new.scene, old.scene, kept), black)


def _towards(start: Array, end: Array, share: Array) -> Array:
    return start + share * (end - start)
