"""How close a picture is to its reference, over the three colour channels."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numba import njit

from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked

MOST_DB = 60.0  # so that one perfect match does not make a mean infinite
WINDOW = 11
_TAPS = cv2.getGaussianKernel(WINDOW, 1.5, cv2.CV_32F).ravel()
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
f32 = np.float32


def psnr(bgr: np.ndarray, reference: np.ndarray) -> float:
    return min(cv2.PSNR(*_alike(bgr, reference)), MOST_DB)


def ssim(bgr: np.ndarray, reference: np.ndarray) -> float:
    """The mean over every whole Gaussian window. A side shorter than the window is mirrored to fill it."""
    pair = _alike(bgr, reference)
    if min(bgr.shape[:2]) < WINDOW:
        padding = [(0, max(WINDOW - side, 0)) for side in bgr.shape[:2]] + [(0, 0)]
        pair = _alike(*(np.pad(picture, padding, "symmetric") for picture in pair))
    return _ssim(*(picture.reshape(len(picture), -1) for picture in pair))


def _alike(bgr: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if bgr.shape != reference.shape:
        raise InputError(f"pictures of shapes {bgr.shape} and {reference.shape} cannot be compared")
    return checked(bgr), checked(reference)


@njit(forceinline=True, fastmath=True)
def _along(row: Any, i: int) -> Any:
    mean = f32(0)
    for tap in range(WINDOW):
        mean += _TAPS[tap] * row[np.uint64(i + 3 * tap)]
    return mean


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _ssim(first: Any, second: Any) -> float:
    """From rows of interleaved channels, one row at a time. Levels are centred on 0 to spare float32's digits."""
    height, span = first.shape
    rows, columns = height - (WINDOW - 1), span - 3 * (WINDOW - 1)
    xs, ys, squares, products = np.empty(span, f32), np.empty(span, f32), np.empty(span, f32), np.empty(span, f32)
    total = 0.0
    for top in range(rows):
        xs[:], ys[:], squares[:], products[:] = 0, 0, 0, 0
        for tap in range(WINDOW):
            weight, one, other = _TAPS[tap], first[top + tap], second[top + tap]
            for i in range(span):
                x, y = f32(one[i]) - f32(128), f32(other[i]) - f32(128)
                xs[i] += weight * x
                ys[i] += weight * y
                squares[i] += weight * (x * x + y * y)
                products[i] += weight * (x * y)
        summed = f32(0)
        for i in range(columns):
            x, y = _along(xs, i), _along(ys, i)
            variance, covariance = _along(squares, i) - (x * x + y * y), _along(products, i) - x * y
            x, y = x + f32(128), y + f32(128)
            agreement = (f32(2) * x * y + f32(_C1)) * (f32(2) * covariance + f32(_C2))
            summed += agreement / ((x * x + y * y + f32(_C1)) * (variance + f32(_C2)))
        total += float(summed)
    return total / (rows * columns)
