"""Frames whose features and regions are known."""

import cv2
import numpy as np

COLOURS = [(70, 30, 10), (60, 140, 40), (170, 220, 240)]  # dark to light


def gravel(seed=0, size=(400, 300)):
    stones = np.random.default_rng(seed).integers(0, 256, (50, 66, 3), np.uint8)
    return cv2.resize(stones, size, interpolation=cv2.INTER_CUBIC)


def bands(colours, seed=0):
    """Upright, each 40 wide and 60 high, with a little noise."""
    frame = np.tile(np.repeat(colours, 40, 0), (60, 1, 1))
    return (frame + np.random.default_rng(seed).normal(0, 1.5, frame.shape)).round().clip(0, 255).astype(np.uint8)
