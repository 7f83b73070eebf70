"""Blurring small square pictures by matrix products, which NumPy, PyTorch and ONNX all do quickly."""

from __future__ import annotations

import numpy as np

FLOOR = 1e-6  # The smallest weight. Products of smaller ones could be subnormal numbers, which are slow.


def gaussian_matrix(inputs: int, outputs: int, sigma: float) -> np.ndarray:
    """Returns the matrix M for which `M @ plane @ M.T` blurs a square plane and resamples it.

    Args:
        inputs: The side of the plane.
        outputs: The side of the result.
        sigma: The Gaussian's standard deviation, in input pixels.
    """
    centres = (np.arange(outputs) + 0.5) * inputs / outputs
    distances = centres[:, None] - (np.arange(inputs) + 0.5)
    weights = np.exp(-0.5 * (distances / sigma) ** 2)
    weights[weights < FLOOR] = 0
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def filling_matrix(side: int) -> np.ndarray:
    """Returns a blur that favours the nearest pixels but reaches all, for filling holes of any size."""
    distances = np.abs(np.arange(side)[:, None] - np.arange(side)) * 64 / side
    return (np.exp(-distances / 1.5) + FLOOR).astype(np.float32)
