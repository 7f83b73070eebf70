"""UIQM (Panetta, Gao and Agaian, 2016) in FUnIE-GAN's variant."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np
from numba import njit

from uie_ros.kernels.frame import checked

BLOCK = 10
SHARPNESS_WEIGHTS = (0.144, 0.587, 0.299)  # blue, green, red. The variant has 0.144 where luma has 0.114


def uiqm(bgr: np.ndarray) -> float:
    """0.0282 colourfulness + 0.2953 sharpness + 3.5753 contrast. The last two are 0 below the size of one block."""
    frame = checked(bgr)
    red_green, yellow_blue = _opponent_histograms(frame)
    means, variances = zip(_trimmed(red_green, 1), _trimmed(yellow_blue, 0.5), strict=True)
    colourfulness = 0.1586 * math.sqrt(sum(variances)) - 0.0268 * math.hypot(*means)
    padded = cv2.copyMakeBorder(frame, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    sharpness, contrast = _block_means(padded.reshape(len(padded), -1))
    return 0.0282 * colourfulness + 0.2953 * sharpness + 3.5753 * contrast


def _trimmed(counts: np.ndarray, step: float) -> tuple[float, float]:
    """Of a histogram centred on 0: the mean without the outer tenths, and the variance of everything about that."""
    values, total = (np.arange(len(counts)) - len(counts) // 2) * step, counts.sum()
    kept = np.diff(counts.cumsum().clip(0.1 * total, 0.9 * total), prepend=0.1 * total)
    mean = kept @ values / kept.sum()
    return mean, counts @ (values - mean) ** 2 / total


@njit(nogil=True, cache=True)
def _opponent_histograms(frame: Any) -> Any:
    """Of R - G, and of R + G - 2 B."""
    red_green, yellow_blue = np.zeros(511, np.int64), np.zeros(1021, np.int64)
    for y in range(frame.shape[0]):
        for x in range(frame.shape[1]):
            blue, green, red = np.int64(frame[y, x, 0]), np.int64(frame[y, x, 1]), np.int64(frame[y, x, 2])
            red_green[np.uint16(255 + red - green)] += 1
            yellow_blue[np.uint16(510 + red + green - 2 * blue)] += 1
    return red_green, yellow_blue


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _block_means(padded: Any) -> tuple[float, float]:
    """UISM and UIConM, from rows of interleaved channels with a border of one pixel.

    Only ratios of edge strengths count, so they are left squared and unscaled.
    """
    rows, columns = (len(padded) - 2) // BLOCK, (padded.shape[1] // 3 - 2) // BLOCK
    span = 3 * BLOCK * columns
    weakest, strongest = np.empty(span, np.float32), np.empty(span, np.float32)
    darkest, brightest = np.empty(span, np.uint8), np.empty(span, np.uint8)
    sharpness = contrast = 0.0
    for top in range(0, rows * BLOCK, BLOCK):
        weakest[:], strongest[:], darkest[:], brightest[:] = 1e30, 0, 255, 0
        for y in range(top, top + BLOCK):
            above, here, below = padded[y], padded[y + 1], padded[y + 2]
            for i in range(span):
                falling = np.float32(below[i + 6]) - np.float32(above[i])
                rising = np.float32(above[i + 6]) - np.float32(below[i])
                across = falling + rising + np.float32(2) * (np.float32(here[i + 6]) - np.float32(here[i]))
                down = falling - rising + np.float32(2) * (np.float32(below[i + 3]) - np.float32(above[i + 3]))
                level = np.float32(here[i + 3])
                edge = (across * across + down * down) * level * level
                weakest[i], strongest[i] = min(weakest[i], edge), max(strongest[i], edge)
            for i in range(span):
                darkest[i], brightest[i] = min(darkest[i], here[i + 3]), max(brightest[i], here[i + 3])
        for left in range(0, span, 3 * BLOCK):
            low, high = 255, 0
            for channel in range(3):
                weak, strong = np.float32(1e30), np.float32(0)
                for x in range(BLOCK):
                    at = np.uint64(left + 3 * x + channel)
                    weak, strong = min(weak, weakest[at]), max(strong, strongest[at])
                    low, high = min(low, darkest[at]), max(high, brightest[at])
                if weak > 0:
                    sharpness += SHARPNESS_WEIGHTS[channel] * np.log(strong / weak)
            if high > low:
                michelson = (high - low) / (high + low)
                contrast -= michelson * np.log(michelson)
    blocks = max(rows * columns, 1)
    return sharpness / blocks, contrast / blocks
