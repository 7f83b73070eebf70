"""SARM's degradation indices (equations 20 to 23), at a fixed working size so that resolution does not matter."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.scene import filled, scene_mask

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
    """How colour-cast, dark and blurred a uint8 (height, width, 3) BGR frame is.

    Borders, banners and overlay text are left out.
    """
    rgb = thumbnail(checked(bgr), SIDE)
    scene = scene_mask(rgb)
    rgb = filled(rgb, scene)  # So that the filters below find no edge where the scene ends.
    # Brightened towards mid-grey, at most twofold as in equation 6.
    gain = min(max(0.5 / (_mean(rgb, scene) + 1e-8), 1), 2)
    picture = cv2.convertScaleAbs(rgb, alpha=255 * gain)
    levels = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    grey = levels * np.float32(1 / 255)
    gradient = cv2.magnitude(*(cv2.Sobel(grey, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)))
    even = cv2.blur(grey * grey, (5, 5)) - cv2.blur(grey, (5, 5)) ** 2 < FLAT_DEVIATION**2
    indices = (
        _colour(picture, gradient, scene),
        _low_light(picture, even & (gradient < FLAT_GRADIENT), scene),
        _blur(levels, grey, even, scene),
    )
    return Degradation(*(min(max(float(index), 0.0), 1.0) for index in indices))


def _mean(values: np.ndarray, scene: np.ndarray) -> float:
    return float(cv2.meanStdDev(values, mask=scene.view(np.uint8))[0].mean())


def _deviation(values: np.ndarray, scene: np.ndarray) -> float:
    return float(cv2.meanStdDev(values, mask=scene.view(np.uint8))[1].mean())


def _share(found: np.ndarray, scene: np.ndarray) -> float:
    return np.count_nonzero(found & scene) / np.count_nonzero(scene)


def _colour(picture: np.ndarray, gradient: np.ndarray, scene: np.ndarray) -> float:
    clear = scene & (gradient > _mean(gradient, scene) + 0.8 * _deviation(gradient, scene))
    counted = clear if clear.any() else scene
    channels = picture.reshape(-1, 3).compress(counted.ravel(), 0).T.astype(np.float32, order="C")
    return np.abs(channels - channels.mean(0)).sum() / (channels.sum() + 1e-8)


def _low_light(picture: np.ndarray, featureless: np.ndarray, scene: np.ndarray) -> float:
    lightness = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)[..., 0] * np.float32(100 / 255)
    dark = lightness < min(max(_mean(lightness, scene), DARK[0]), DARK[1])
    return _mean(_DARK_WEIGHTS * (dark & featureless), scene) / _mean(_DARK_WEIGHTS, scene)


def _blur(levels: np.ndarray, grey: np.ndarray, even: np.ndarray, scene: np.ndarray) -> float:
    detail = np.zeros_like(grey)
    for sigma, weight in DETAIL_SCALES:
        detail += weight * cv2.absdiff(grey, cv2.GaussianBlur(grey, (0, 0), sigma))
    smooth = _share(even & (detail < FLAT_DETAIL), scene)
    edges = _share(cv2.Canny(levels, *CANNY) > 0, scene)
    sharpness = min(_mean(detail, scene) / (_deviation(grey, scene) + 1e-3), 1)
    return 0.4 * smooth + 0.4 * (1 - sharpness) + 0.2 * (1 - edges)
