"""The classical methods that the papers compare with. Each maps uint8 BGR of any size to the same."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from uie_ros.fusion import fuse

PATCH = np.ones((15, 15), np.uint8)
BRIGHTEST = 0.001  # the share of the dark channel that the water's colour is taken from
LEAST_TRANSMISSION = 0.1
GUIDE_WINDOW, GUIDE_EPSILON = (81, 81), 1e-3


def clahe(bgr: np.ndarray) -> np.ndarray:
    """Contrast-limited adaptive histogram equalisation of Lab lightness: limit 2, 8x8 tiles."""
    lab = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)
    lightness = cv2.createCLAHE(2.0, (8, 8)).apply(cv2.extractChannel(lab, 0))
    return cv2.cvtColor(cv2.insertChannel(lightness, lab, 0), cv2.COLOR_Lab2BGR)


def gray_world_clahe(bgr: np.ndarray) -> np.ndarray:
    """The same, after scaling the channels to equal means: the baseline for speed."""
    means = np.array(cv2.mean(bgr)[:3]).clip(1)
    return clahe(cv2.LUT(bgr, np.outer(range(256), means.mean() / means).clip(0, 255).astype(np.uint8)[None]))


def udcp(bgr: np.ndarray) -> np.ndarray:
    """Drews et al.'s dark channel prior over blue and green alone, refined by a guided filter."""
    channels = cv2.split(bgr)
    dark = cv2.erode(cv2.min(*channels[:2]), PATCH)
    darker = cv2.calcHist([dark], [0], None, [256], [0, 256]).cumsum(dtype=np.float64)
    haziest = dark >= int(np.searchsorted(darker, (1 - BRIGHTEST) * darker[-1]))
    water = [max(level, 1) for level in cv2.mean(bgr, haziest.view(np.uint8))[:3]]
    haze = cv2.min(*(cv2.erode(channels[i], PATCH) * np.float32(1 / water[i]) for i in (0, 1)))
    transmission = _guided(1 - haze, cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY) * np.float32(1 / 255))
    gain = 1 / transmission.clip(LEAST_TRANSMISSION, 1)
    clear = ((channel - np.float32(veil)) * gain + veil for channel, veil in zip(channels, water, strict=True))
    return cv2.merge([cv2.convertScaleAbs(channel.clip(0, 255)) for channel in clear])


def _guided(values: np.ndarray, guide: np.ndarray) -> np.ndarray:
    def mean(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, GUIDE_WINDOW)

    level, value = mean(guide), mean(values)
    slope = (mean(guide * values) - level * value) / (mean(guide * guide) - level * level + GUIDE_EPSILON)
    return mean(slope) * guide + mean(value - slope * level)


BASELINES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda bgr: bgr,
    "clahe": clahe,
    "udcp": udcp,
    "fusion": fuse,
}
