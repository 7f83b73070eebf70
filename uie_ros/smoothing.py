"""Smoothing a stream's colour transforms over time. Pixels are never mixed, so nothing leaves a ghost."""

from __future__ import annotations

import math

from uie_ros.transforms import Array, Transforms

CUT = 0.1  # a mean change of the cells' colours, on a scale of 0..1, that is a new scene
MOVED = 0.025  # a cell whose colour has changed this much takes 63% of its new transform at once
RENEWED = 0.06  # A cell whose colour has changed this much has lost 63% of its claim to be remembered.
SETTLING = 0.3  # The share of that claim which it regains with each frame.


class Smoother:
    """An exponential average in which cells that show something new catch up faster than cells that do not.

    The first transforms after a cut rest on a single frame, so the average holds them only lightly.
    """

    def __init__(self) -> None:
        self._last: tuple[float, object, Transforms, Array] | None = None

    def __call__(self, new: Transforms, size: object, stamp: float, seconds: float) -> Transforms:
        """Returns the average so far, with a time constant of `seconds`. `new.scene` has one pixel for each cell.

        A cut, another frame `size`, or a stamp that does not advance, starts afresh.
        """
        settled: Array = 1
        if self._last is not None and seconds > 0:
            then, old_size, old, was_settled = self._last
            if stamp > then and size == old_size:
                new, settled = _blend(old, new, was_settled, min(float(stamp - then) / seconds, 50))
        self._last = stamp, size, new, settled
        return new


def _blend(old: Transforms, new: Transforms, settled: Array, elapsed: float) -> tuple[Transforms, Array]:
    """Returns the new average, and how settled each cell now is, from 0 to 1. `elapsed` is in time constants."""
    moved = abs(new.scene - old.scene)
    change = (moved[..., :1] + moved[..., 1:2] + moved[..., 2:]) / 3
    same_scene = change.mean() < CUT
    kept = math.exp(-elapsed) * settled * (same_scene * _unchanged(change, MOVED))
    settled = (settled + SETTLING * (1 - settled)) * (same_scene * _unchanged(change, RENEWED))
    grid = _towards(new.grid, old.grid, kept[..., None])
    black = None if new.black is None or old.black is None else _towards(new.black, old.black, kept.mean())
    return Transforms(grid, _towards(new.scene, old.scene, kept), black), settled


def _unchanged(change: Array, scale: float) -> Array:
    return math.e ** -((change / scale) ** 2).clip(0, 50)


def _towards(start: Array, end: Array, share: Array) -> Array:
    return start + share * (end - start)
