"""The metrics by name, and all of them for one picture."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np
from numba import njit

from uie_ros.evaluation.fidelity import psnr, ssim
from uie_ros.evaluation.uciqe import uciqe
from uie_ros.evaluation.uiqm import uiqm
from uie_ros.indices import degradation_indices
from uie_ros.kernels.frame import checked


class Metric(NamedTuple):
    label: str
    digits: int
    variant: str

    def text(self, value: float) -> str:
        return f"{value:.{self.digits}f}"


METRICS = {
    "psnr": Metric("PSNR", 2, "dB over RGB, not luma; at most 60 a picture"),
    "ssim": Metric("SSIM", 4, "mean over RGB; 11x11 Gaussian window of sigma 1.5"),
    "uiqm": Metric("UIQM", 3, "FUnIE-GAN's variant, in 10x10 blocks"),
    "uciqe": Metric("UCIQE", 4, "the MATLAB variant, in 8-bit D50 Lab"),
    "ag": Metric("AG", 2, "average gradient of 0..255 grey, by forward differences"),
    "color": Metric("Colour cast", 3, "SARM's index, from 0 (none) to 1"),
    "low_light": Metric("Low light", 3, "SARM's index, from 0 (none) to 1"),
    "blur": Metric("Blur", 3, "SARM's index, from 0 (none) to 1"),
}


def score(bgr: np.ndarray, reference: np.ndarray | None = None) -> dict[str, float]:
    """Every metric of a uint8 BGR picture, in the order of METRICS. PSNR and SSIM need the reference."""
    bgr = checked(bgr)
    scores = {} if reference is None else {"psnr": psnr(bgr, reference), "ssim": ssim(bgr, reference)}
    scores |= {"uiqm": uiqm(bgr), "uciqe": uciqe(bgr), "ag": average_gradient(bgr)}
    return scores | degradation_indices(bgr)._asdict()


def average_gradient(bgr: np.ndarray) -> float:
    """MambaRA-GAN's equation 15. It is 0 for a single row or column."""
    return _average_gradient(cv2.cvtColor(checked(bgr), cv2.COLOR_BGR2GRAY))


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _average_gradient(grey: Any) -> float:
    rows, columns = grey.shape[0] - 1, grey.shape[1] - 1
    total = 0.0
    for y in range(rows):
        summed = np.float32(0)
        for x in range(columns):
            level = np.float32(grey[y, x])
            across, down = np.float32(grey[y, x + 1]) - level, np.float32(grey[y + 1, x]) - level
            summed += np.sqrt(across * across + down * down)
        total += float(summed)
    return total / np.sqrt(2) / max(rows * columns, 1)
