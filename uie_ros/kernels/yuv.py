"""Between a video's 4:2:0 planes and BGR, with any matrix and depth, rounding once.

Each chroma sample stands for its 2x2 pixels, so a round trip does not blur colour. A matrix is (3, 4), from the levels
of three channels and a 1 to levels.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from uie_ros.kernels.lanes import (
    LANES,
    clamp,
    load_chroma,
    load_luma,
    load_pixels,
    pair_sums,
    splat,
    store_chroma,
    store_luma,
    store_pixels,
)


def to_bgr(planes: Sequence[np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """A frame of the planes' type, uint8 or uint16."""
    height, width = planes[0].shape
    rows, columns = _working_size(height, width)
    luma, blue, red = _extended(planes[0], rows, columns), *(_extended(p, rows // 2, columns // 2) for p in planes[1:])
    frame = np.empty((rows, columns, 3), luma.dtype)
    _to_bgr(luma, blue, red, matrix.astype(np.float32), frame)
    return frame[:height, :width]


def to_yuv(frame: np.ndarray, matrix: np.ndarray, bits: int) -> list[np.ndarray]:
    """Y, Cb and Cr of that many `bits`. An odd side gains a copy of its last pixels."""
    height, width = (side + side % 2 for side in frame.shape[:2])
    rows, columns = _working_size(height, width)
    luma, blue, red = (np.empty((rows // n, columns // n), np.uint8 if bits == 8 else np.uint16) for n in (1, 2, 2))
    _to_yuv(_extended(frame, rows, columns), matrix.astype(np.float32), 2**bits - 1, luma, blue, red)
    return [luma[:, :width], blue[:, : width // 2], red[:, : width // 2]]


@njit(nogil=True, cache=True)
def look_up(frame: Any, table: Any) -> Any:
    """`table[frame]`, without NumPy's copy of the frame as 64-bit indices."""
    levels, result = frame.ravel(), np.empty(frame.size, table.dtype)
    for i in range(len(levels)):
        result[i] = table[levels[i]]
    return result.reshape(frame.shape)


def _working_size(height: int, width: int) -> tuple[int, int]:
    return height + height % 2, max(width + width % 2, LANES)


def _extended(array: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """`array` at that size, with the samples of each row adjacent in memory, as the kernels take for granted."""
    if array.shape[:2] != (rows, columns):
        array = np.pad(array, [(0, rows - len(array)), (0, columns - array.shape[1]), (0, 0)][: array.ndim], "edge")
    return array if array[0].flags.c_contiguous else np.ascontiguousarray(array)


@njit(forceinline=True)
def _row(matrix: Any, i: int, scale: float) -> Any:
    """One row's weights, times `scale`, and its offset with the half that makes cutting off a rounding."""
    first, second, third = splat(matrix[i, 0] * scale), splat(matrix[i, 1] * scale), splat(matrix[i, 2] * scale)
    return first, second, third, splat(matrix[i, 3] + 0.5)


@njit(forceinline=True)
def _mix(row: Any, channels: Any, top: int) -> Any:
    return clamp(row[3] + row[2] * channels[2] + row[1] * channels[1] + row[0] * channels[0], 0, top)


@njit(nogil=True, cache=True)
def _to_bgr(luma: Any, blue: Any, red: Any, matrix: Any, frame: Any) -> None:
    (height, width), white = luma.shape, np.iinfo(frame.dtype).max
    b, g, r = _row(matrix, 0, 1), _row(matrix, 1, 1), _row(matrix, 2, 1)
    for y in range(height):
        for block in range(0, width, LANES):
            x = min(block, width - LANES)  # the last block overlaps the one before
            yuv = load_luma(luma, (y, x)), load_chroma(blue, (y >> 1, x >> 1)), load_chroma(red, (y >> 1, x >> 1))
            store_pixels(frame, (y, x, 0), (_mix(b, yuv, white), _mix(g, yuv, white), _mix(r, yuv, white)))


@njit(nogil=True, cache=True)
def _to_yuv(frame: Any, matrix: Any, top: int, luma: Any, blue: Any, red: Any) -> None:
    height, width = luma.shape
    to_luma, to_blue, to_red = _row(matrix, 0, 1), _row(matrix, 1, 0.25), _row(matrix, 2, 0.25)
    for y in range(0, height, 2):
        for block in range(0, width, LANES):
            x = min(block, width - LANES)
            upper, lower = load_pixels(frame, (y, x, 0)), load_pixels(frame, (y + 1, x, 0))
            store_luma(luma, (y, x), _mix(to_luma, upper, top))
            store_luma(luma, (y + 1, x), _mix(to_luma, lower, top))
            sums = pair_sums(upper[0] + lower[0]), pair_sums(upper[1] + lower[1]), pair_sums(upper[2] + lower[2])
            store_chroma(blue, (y >> 1, x >> 1), _mix(to_blue, sums, top))
            store_chroma(red, (y >> 1, x >> 1), _mix(to_red, sums, top))
