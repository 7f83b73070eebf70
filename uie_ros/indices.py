"""SARM's degradation indices (equations 20 to 23), at a fixed working size so that resolution does not matter."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from uie_ros.kernels.frame import checked, thumbnail

SIDE = 128
DARK = (15, 35)  # bounds on the L* threshold; without the upper one, half of any smooth scene would count as dark
FLAT_GRADIENT = 0.02  # per pixel; this and the next two are on a scale of 0..1
FLAT_DEVIATION = 0.03  # over 5x5 pixels
FLAT_DETAIL = 0.01
DETAIL_SCALES = ((1, 0.5), (2, 0.3), (3, 0.2))  # Gaussian sigma, weight
CANNY = (50, 150)

_distance = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2)) / np.sqrt(2)
_centrality = 1 - 0.3 * _distance
_DARK_WEIGHTS = (0.7 / SIDE**2 + 0.3 * _centrality / _centrality.sum()).astype(np.float32)


class Degradation(NamedTuple):
    """Each from 0, none, to 1."""

    color: float
    low_light: float
    blur: float


def degradation_indices(bgr: np.ndarray) -> Degradation:
    """How colour-cast, dark and blurred a uint8 (height, width, 3) BGR frame is."""
    rgb = thumbnail(checked(bgr), SIDE)
    # Brightened towards mid-grey, at most twofold as in equation 6.
    gain = min(max(0.5 / (float(rgb.mean()) + 1e-8), 1), 2)
    picture = cv2.convertScaleAbs(rgb, alpha=255 * gain)
    levels = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    grey = levels * np.float32(1 / 255)
    gradient = cv2.magnitude(*(cv2.Sobel(grey, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)))
    even = cv2.blur(grey * grey, (5, 5)) - cv2.blur(grey, (5, 5)) ** 2 < FLAT_DEVIATION**2
    indices = (
        _colour(picture, gradient),
        _low_light(picture, even & (gradient < FLAT_GRADIENT)),
        _blur(levels, grey, even),
    )
    return Degradation(*(min(max(float(index), 0.0), 1.0) for index in indices))


def _colour(picture: np.ndarray, gradient: np.ndarray) -> float:
    clear = gradient > gradient.mean() + 0.8 * gradient.std()
    pixels = picture.reshape(-1, 3)
    channels = (pixels.compress(clear.ravel(), 0) if clear.any() else pixels).T.astype(np.float32, order="C")
    return np.abs(channels - channels.mean(0)).sum() / (channels.sum() + 1e-8)


def _low_light(picture: np.ndarray, featureless: np.ndarray) -> float:
    lightness = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)[..., 0] * np.float32(100 / 255)
    dark = lightness < min(max(float(lightness.mean()), DARK[0]), DARK[1])
    return (_DARK_WEIGHTS * (dark & featureless)).sum()


def _blur(levels: np.ndarray, grey: np.ndarray, even: np.ndarray) -> float:
    detail = np.zeros_like(grey)
    for sigma, weight in DETAIL_SCALES:
        detail += weight * cv2.absdiff(grey, cv2.GaussianBlur(grey, (0, 0), sigma))
    smooth = np.count_nonzero(even & (detail < FLAT_DETAIL)) / SIDE**2
    edges = np.count_nonzero(cv2.Canny(levels, *CANNY)) / SIDE**2
    return 0.4 * smooth + 0.4 * (1 - min(float(detail.mean() / (grey.std() + 1e-3)), 1)) + 0.2 * (1 - edges)
