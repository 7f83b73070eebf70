"""The two passes that touch a camera frame: shrinking it, and recolouring it through a grid of transforms.

Frames are uint8 or uint16 BGR. A grid is float32 (rows, columns, 3, 4): each cell maps (r, g, b, 1) to (r, g, b), on
a scale of 0..1. Cells are interpolated bilinearly between their centres.
"""

from __future__ import annotations

from math import isqrt
from typing import Any

import numpy as np
from numba import njit

from uie_ros.errors import InputError
from uie_ros.kernels.lanes import (
    LANES,
    any_above,
    clamp,
    load,
    load_pixels,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    store_pixels,
)
from uie_ros.kernels.threads import claim, share_out
from uie_ros.limits import MAX_PIXELS

SAMPLES = 4  # a thumbnail's pixel is the mean of SAMPLES x SAMPLES evenly spread pixels
ROWS = 6  # rows recoloured for each load of the coefficients
STRIPS = 3  # tasks between two rows of the grid, so that threads finish together
WAKING = 200_000  # a further thread costs as much as this many bytes, so the best count is a square root
KNEE, SLOPE = 224, 0.2  # brightening beyond level KNEE counts only SLOPE, so that highlights keep their detail
TOE = 8  # Above the black level, a pixel's brightest channel rises at most this many times as fast as it did.
BRIGHT, RAMP = 200, 40  # From level BRIGHT, over RAMP levels, a result returns to the pixel's own hue and saturation...
RED_LEAD = 25  # ...provided that the pixel's own red is within this many levels of being as bright.
SHADOW, DIMMEST = 22, 0.55  # A channel may fall to level SHADOW, or to the share DIMMEST of its own if that is lower.
GLARE = 3  # A pixel may end at most this many times as far from white as its darkest channel was.
_RAMP = np.arange(LANES, dtype=np.float32)


def checked(frame: np.ndarray, *, deep: bool = False) -> np.ndarray:
    """`frame` as the kernels need it: contiguous, and read-only so that one compiled form serves every caller."""
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, not {type(frame).__name__}")
    kinds = (np.uint8, np.uint16) if deep else (np.uint8,)
    if frame.dtype not in kinds or frame.ndim != 3 or frame.shape[2] != 3:
        kind = "uint8 or uint16" if deep else "uint8"
        raise InputError(f"a frame must be {kind} BGR of shape (height, width, 3), not {frame.dtype} {frame.shape}")
    if not 0 < frame.size <= 3 * MAX_PIXELS:
        raise InputError(f"a frame must have 1 to {MAX_PIXELS:,} pixels, not {frame.shape[1]}x{frame.shape[0]}")
    view = np.ascontiguousarray(frame).view()
    view.flags.writeable = False
    return view


@njit(nogil=True, cache=True)
def thumbnail(frame: Any, side: int) -> Any:
    """A `checked` frame as float32 RGB in 0..1, `side` pixels square, at the same cost for any frame."""
    height, width, _ = frame.shape
    count = side * SAMPLES
    columns = np.empty(count, np.uint64)
    for i in range(count):
        columns[i] = (2 * i + 1) * width // (2 * count)
    small = np.empty((side, side, 3), np.float32)
    for y in range(side):
        rows = np.empty(SAMPLES, np.uint64)
        for j in range(SAMPLES):
            rows[j] = (2 * (y * SAMPLES + j) + 1) * height // (2 * count)
        for x in range(side):
            blue = green = red = 0
            for j in range(SAMPLES):
                prefetch(frame, (rows[j] + np.uint64(height // side), columns[np.uint64(x * SAMPLES)], 0))
                for i in range(SAMPLES):
                    row, column = rows[j], columns[np.uint64(x * SAMPLES + i)]
                    blue += frame[row, column, 0]
                    green += frame[row, column, 1]
                    red += frame[row, column, 2]
            for channel, summed in enumerate((red, green, blue)):
                small[y, x, channel] = summed * (1 / (np.iinfo(frame.dtype).max * SAMPLES**2))
    return small


def recolour(frame: np.ndarray, grid: np.ndarray, black: float | None = None) -> np.ndarray:
    """A new frame: each pixel of a `checked` frame through the grid's transform at its place, then the shoulder.

    `uie_ros.models.network.displayable` defines the shoulder, and what a `black` level does.
    """
    width = frame.shape[1]
    if width < LANES:
        frame = checked(np.pad(frame, ((0, 0), (0, LANES - width), (0, 0))), deep=True)
    out = np.empty_like(frame)
    grid = np.ascontiguousarray(grid, np.float32)
    share_out(_recolour, isqrt(frame.size // WAKING), frame, width, grid, black, out)
    return np.ascontiguousarray(out[:, :width])


@njit(forceinline=True)
def _span(gap: int, cells: int, pixels: int) -> tuple[int, int, int, int]:
    """The cells on both sides of gap 0..cells, and the pixels whose centres lie in it. Outer gaps repeat one cell."""
    start = ((2 * gap - 1) * pixels + cells) // (2 * cells)
    stop = ((2 * gap + 1) * pixels + cells) // (2 * cells)
    return max(gap - 1, 0), min(gap, cells - 1), max(start, 0), min(stop, pixels)


@njit
def _widen(cells: Any, white: int, rounding: float, width: int, planes: Any) -> None:
    """Interpolate one row of the grid to `width` columns, as planes[output, input, x], for pixels in 0..white."""
    count = len(cells)
    for gap in range(count + 1):
        left, right, start, stop = _span(gap, count, width)
        for x in range(start, stop, LANES):
            share = (load(_RAMP, (0,)) + (x + 0.5)) * (count / width) - (gap - 0.5)
            for i in range(3):
                for j in range(4):
                    value = cells[left, i, j] + share * (cells[right, i, j] - cells[left, i, j])
                    store(planes, (i, j, x), value * white + rounding if j == 3 else value)


@njit(forceinline=True)
def _weights(planes: Any, i: int, x: int) -> Any:
    return load(planes, (i, 0, x)), load(planes, (i, 1, x)), load(planes, (i, 2, x)), load(planes, (i, 3, x))


@njit(forceinline=True)
def _channel(above: Any, change: Any, share: Any, pixels: Any) -> Any:
    blue, green, red = pixels
    upper = above[3] + above[0] * red + above[1] * green + above[2] * blue
    return upper + share * (change[3] + change[0] * red + change[1] * green + change[2] * blue)


@njit(forceinline=True)
def _shoulder(value: Any, own: Any, white: int) -> Any:
    """Here and below, a transformed value has 0.5 added, so that cutting off its fraction rounds it."""
    return clamp(value, 0, clamp(value * SLOPE + (KNEE * white / 255 + 0.5) * (1 - SLOPE), own, white))


@njit(forceinline=True)
def _keeping_colour(blue: Any, green: Any, red: Any, pixels: Any, black: float, white: int) -> Any:
    own_blue, own_green, own_red = pixels
    level, floor = white / 255, (1 - TOE) * black * white
    glare = minimum(minimum(own_blue, own_green), own_red) * GLARE + ((1 - GLARE) * white + 0.5)
    blue = maximum(maximum(blue, glare), minimum(own_blue * DIMMEST + 0.5, SHADOW * level + 0.5))
    green = maximum(maximum(green, glare), minimum(own_green * DIMMEST + 0.5, SHADOW * level + 0.5))
    red = maximum(maximum(red, glare), minimum(own_red * DIMMEST + 0.5, SHADOW * level + 0.5))
    peak = maximum(maximum(blue, green), red)
    if not any_above(peak, minimum(own_green * TOE + floor, BRIGHT * level)):  # Most pixels are mid-tones.
        return blue, green, red
    peak, own_peak = maximum(peak - 0.5, 1e-3), maximum(maximum(own_blue, own_green), maximum(own_red, 1e-3))
    ceiling = clamp(minimum(peak * SLOPE + KNEE * level * (1 - SLOPE), own_peak * TOE + floor), own_peak, white)
    kept = clamp(minimum(peak, own_red + RED_LEAD * level) * (1 / (RAMP * level)) - BRIGHT / RAMP, 0, 1)
    shown = minimum(peak, ceiling)
    new = shown / peak * (1 - kept)  # Exactly 1 for a mid-tone, whose result must not depend on its neighbours.
    old = shown / own_peak * kept
    half = 0.5 - 0.5 * new
    return blue * new + own_blue * old + half, green * new + own_green * old + half, red * new + own_red * old + half


@njit(nogil=True, cache=True)
def _recolour(counter: Any, frame: Any, width: int, grid: Any, black: Any, out: Any) -> None:
    height, padded, _ = frame.shape
    count, white = len(grid), np.iinfo(frame.dtype).max
    above, change = np.empty((3, 4, padded + LANES), np.float32), np.empty((3, 4, padded + LANES), np.float32)
    widened = -1
    for task in claim(counter, (count + 1) * STRIPS):
        gap, strip = divmod(task, STRIPS)
        top, bottom, start, stop = _span(gap, count, height)
        start, stop = start + (stop - start) * strip // STRIPS, start + (stop - start) * (strip + 1) // STRIPS
        if gap != widened:
            _widen(grid[top], white, 0.5, width, above)
            _widen(grid[bottom] - grid[top], white, 0.0, width, change)
            widened = gap
        for first in range(start, stop, ROWS):
            first_share = splat((first + 0.5) * (count / height) - (gap - 0.5))
            for block in range(0, padded, LANES):
                x = min(block, padded - LANES)  # the last block overlaps the one before
                r0, g0, b0 = _weights(above, 0, x), _weights(above, 1, x), _weights(above, 2, x)
                r1, g1, b1 = _weights(change, 0, x), _weights(change, 1, x), _weights(change, 2, x)
                share = first_share
                for y in range(first, min(first + ROWS, stop)):
                    prefetch(frame, (y + ROWS, x, 0))
                    prefetch(out, (y + ROWS, x, 0))
                    pixels = load_pixels(frame, (y, x, 0))
                    blue = _channel(b0, b1, share, pixels)
                    green = _channel(g0, g1, share, pixels)
                    red = _channel(r0, r1, share, pixels)
                    if black is None:  # Numba compiles each case apart.
                        blue = _shoulder(blue, pixels[0], white)
                        green = _shoulder(green, pixels[1], white)
                        red = _shoulder(red, pixels[2], white)
                    else:
                        blue, green, red = _keeping_colour(blue, green, red, pixels, black, white)
                    store_pixels(out, (y, x, 0), (blue, green, red))
                    share += count / height
