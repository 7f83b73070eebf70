"""What is done to any model's grid before it is applied: keeping a grey camera grey, `clarity` and `strength`."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from uie_ros.blurring import gaussian_matrix
from uie_ros.models.colour import LUMA
from uie_ros.transforms import Array

GREY, COLOURED = 2, 6  # the largest difference between channels, in levels
NEAR, FAR = 0.04, 0.12  # The scales of detail and of lighting, as shares of the frame's sides.
FAINT = 0.04  # At this local contrast, a clarity of 2 adds half as much as it does in a flat region.
UNLIT, LIT = 0.04, 0.12  # Clarity leaves water that is darker than the first level black.


class Adjuster:
    """Works on NumPy's arrays or on PyTorch's; `array` makes one of the right kind from a NumPy array."""

    def __init__(self, array: Callable[[np.ndarray], Array]) -> None:
        self._identity = array(np.eye(3, 4, dtype=np.float32))
        self._luma = array(np.array(LUMA, np.float32)[:, None])
        # These act on a transform's twelve values in a row. The second gives every channel the luma's transform.
        self._same = array(np.eye(12, dtype=np.float32))
        self._greying = array(np.kron(np.outer(LUMA, np.ones(3)), np.eye(4)).astype(np.float32))
        self._offset = array(np.array([0, 0, 0, 1], np.float32))
        self._blurs = lru_cache(8)(lambda side, scale: array(gaussian_matrix(side, side, max(scale * side, 0.5))))

    def neutral(self, grid: Array, colours: Array) -> Array:
        """Returns `grid`, but if the picture's `colours` are all grey, every channel gets the same change."""
        spread = abs(colours - colours[..., 1:2]).max() * 255
        trust = ((spread - GREY) / (COLOURED - GREY)).clip(0, 1)
        mixing = self._greying + trust * (self._same - self._greying)
        shift = self._identity.reshape(12) @ (self._same - mixing)
        return (grid.reshape(-1, 12) @ mixing + shift).reshape(grid.shape)

    def dosed(self, grid: Array, colours: Array, strength: float, clarity: float) -> Array:
        """Returns the grid to apply, given each cell's mean colour."""
        if clarity < 1:
            colour_only = self._colour_only(grid, colours)
            grid = colour_only + clarity * (grid - colour_only)
        elif clarity > 1:
            grid = grid + (clarity - 1) * self._further_contrast(grid, colours)
        return grid if strength == 1 else self._identity + strength * (grid - self._identity)

    def _colour_only(self, grid: Array, colours: Array) -> Array:
        """Each pixel keeps its own luma and takes the result's chroma, less whatever brightening has added to that."""
        before, after = self._brightness(grid, colours)
        share = ((self._blur(before, NEAR) + 0.02) / (self._blur(after, NEAR).clip(0, 1) + 0.02)).clip(0, 1)
        return self._greyed(self._identity) + share[..., None, None] * (grid - self._greyed(grid))

    def _further_contrast(self, grid: Array, colours: Array) -> Array:
        """What a clarity of 2 adds, to the luma alone: up to as much local contrast again, and more even light."""
        before, after = self._brightness(grid, colours)
        pivot = self._blur(after, NEAR)
        lit = ((self._blur(before, NEAR) - UNLIT) / (LIT - UNLIT)).clip(0, 1)
        gain = lit * (0.2 + 0.8 / (1 + (self._blur(abs(after - pivot), NEAR) / FAINT) ** 2))
        typical = (lit * after).sum() / (lit.sum() + 1e-6)
        lift = 0.5 * lit * (typical - self._blur(lit * after, FAR) / (self._blur(lit, FAR) + 1e-6))
        return gain[..., None, None] * self._greyed(grid) + (lift - gain * pivot)[..., None, None] * self._offset

    def _greyed(self, grid: Array) -> Array:
        return (grid.reshape(-1, 12) @ self._greying).reshape(grid.shape)

    def _brightness(self, grid: Array, colours: Array) -> tuple[Array, Array]:
        """Each cell's luma, before and after its transform."""
        row = self._greyed(grid)[:, :, 0]
        return (colours @ self._luma)[..., 0], (row[..., :3] * colours).sum(2) + row[..., 3]

    def _blur(self, plane: Array, scale: float) -> Array:
        rows, columns = plane.shape
        return self._blurs(rows, scale) @ plane @ self._blurs(columns, scale).T
