"""A frame's colour transforms, on their way from the network to the pass over the frame."""

from __future__ import annotations

from typing import Any, NamedTuple

Array = Any  # NumPy's or PyTorch's. Nothing branches on an array's values, which would wait for a GPU.


class Transforms(NamedTuple):
    grid: Array  # (rows, columns, 3, 4): each cell maps (r, g, b, 1) to (r, g, b).
    scene: Array  # (height, width, 3): a small RGB picture of what the grid was made for.
    black: Array | None = None  # (1,): the borders' level. Only `vehicle` models give one; see `displayable`.
