"""UCIQE (Yang and Sowmya, 2015) in the common MATLAB variant: 8-bit D50 Lab, with the offset left in a and b."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from uie_ros.kernels.frame import checked

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)
_CHROMA = np.hypot.outer(_LEVELS, _LEVELS).ravel()  # at 256 a + b
_D50 = np.array(
    [[0.4360747, 0.3850649, 0.1430804], [0.2225045, 0.7168786, 0.0606169], [0.0139322, 0.0971045, 0.7141733]]
)
_XYZ = (_D50 / _D50.sum(1, keepdims=True)).astype(np.float32)  # from linear RGB, as shares of white
_TOE = (6 / 29) ** 3
# Square roots vectorise and cube roots do not, so the cube root is a polynomial in the fourth root.
_ROOTS = np.linspace(_TOE**0.25, 1, 256)
_CUBE_ROOT = tuple(np.polyfit(_ROOTS, _ROOTS ** (4 / 3), 7).astype(np.float32))
f32 = np.float32


def uciqe(bgr: np.ndarray) -> float:
    """0.4680 chroma spread + 0.2745 contrast of lightness + 0.2576 mean saturation."""
    lightness, colours, saturation = _survey(checked(bgr))
    pixels = lightness.sum()
    present = np.flatnonzero(colours > 0)
    share, chroma = colours[present] / pixels, _CHROMA[present]
    spread = np.sqrt(share @ np.abs(1 - (share @ chroma / chroma) ** 2))
    darkest, brightest = np.searchsorted(100 * lightness.cumsum(), (pixels + 1, 99 * pixels))
    return float(0.4680 * spread + 0.2745 * (brightest - darkest) / 255 + 0.2576 * saturation / pixels)


@njit(forceinline=True, fastmath=True)
def _compressed(axis: int, red: Any, green: Any, blue: Any) -> Any:
    """CIE's f of X, Y or Z."""
    value = _XYZ[axis, 0] * red + _XYZ[axis, 1] * green + _XYZ[axis, 2] * blue
    root, curve = np.sqrt(np.sqrt(value)), f32(0)
    for coefficient in _CUBE_ROOT:
        curve = curve * root + coefficient
    return curve if value > f32(_TOE) else value * f32(841 / 108) + f32(4 / 29)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _survey(frame: Any) -> Any:
    """Histograms of L and of (a, b), and the sum of the saturations."""
    width = frame.shape[1]
    lightness, colours, saturation = np.zeros(256, np.int64), np.zeros(256 * 256, np.int32), 0.0
    blue, green, red = np.empty(width, f32), np.empty(width, f32), np.empty(width, f32)
    codes = np.empty(width, np.int32)
    for row in range(len(frame)):
        for x in range(width):
            blue[x], green[x], red[x] = _LINEAR[frame[row, x, 0]], _LINEAR[frame[row, x, 1]], _LINEAR[frame[row, x, 2]]
        summed = f32(0)
        for x in range(width):
            r, g, b = red[x], green[x], blue[x]
            fx, fy, fz = _compressed(0, r, g, b), _compressed(1, r, g, b), _compressed(2, r, g, b)
            light = np.floor(f32(2.55 * 116) * fy - f32(2.55 * 16 - 0.5))
            redness = np.floor(f32(500) * (fx - fy) + f32(128.5))
            yellowness = np.floor(f32(200) * (fy - fz) + f32(128.5))
            squared = redness * redness + yellowness * yellowness
            summed += np.sqrt(squared / (squared + light * light))
            codes[x] = np.int32((light * f32(256) + redness) * f32(256) + yellowness)
        saturation += float(summed)
        for x in range(width):
            lightness[np.uint8(codes[x] >> 16)] += 1
            colours[np.uint16(codes[x])] += 1
    return lightness, colours, saturation
