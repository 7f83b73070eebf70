"""The classical enhancer that makes SARM's pseudo-labels (its section 3.5): two corrections, fused band by band."""

from __future__ import annotations

import cv2
import numpy as np

from uie_ros.scene import on_scene_alone

SIDE = 128  # of the thumbnail that the statistics come from
COMPENSATION = 0.7  # of Ancuti et al.'s transfer from green to a weaker channel
GREYNESS = 0.4  # how far the channels' means move towards each other
TAIL = 0.003  # the share of pixels given up at each end of a channel's range
MOST_GAIN = 4  # beyond this, a stretch shows only noise
MOST_CHROMA_GAIN = 2  # beyond this, faint differences of tint turn lurid
CLAHE_LIMIT, CLAHE_TILES = 1.2, (4, 4)
MIDDLE, GAMMAS = 0.45, (0.7, 1.2)
EXPOSURE_SIGMA = 0.25
COARSEST = 8  # pixels to the shorter side of the pyramid's top


def fuse(bgr: np.ndarray) -> np.ndarray:
    """Equation 26, from and to uint8 BGR of any size. Borders and overlays count for nothing, and stay as they are."""
    fused = on_scene_alone(fuse_scene, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB) * np.float32(1 / 255))
    return cv2.cvtColor(cv2.convertScaleAbs(fused, alpha=255), cv2.COLOR_RGB2BGR)


def fuse_scene(rgb: np.ndarray) -> np.ndarray:
    """As `fuse`, from and to float32 RGB in 0..1, for a picture that has neither borders nor overlays."""
    colour = _colour_branch(cv2.cvtColor(cv2.convertScaleAbs(rgb, alpha=255), cv2.COLOR_RGB2BGR))
    first, second = (branch * np.float32(1 / 255) for branch in (colour, _detail_branch(colour)))
    weights = _weight(first), _weight(second)
    fused = first + _weighted_bands(second - first, weights[1] / (weights[0] + weights[1]))
    return cv2.cvtColor(fused.clip(0, 1), cv2.COLOR_BGR2RGB)


def _colour_branch(bgr: np.ndarray) -> np.ndarray:
    """Weak channels borrow from green; each is stretched; and gammas, which keep black and white, grey the world."""
    small = cv2.resize(bgr, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    means = np.array(cv2.mean(small)[:3]) / 255
    mixing = np.eye(3)
    mixing[:, 1] += COMPENSATION * (means[1] - means).clip(0) * (1 - means)
    mixing /= mixing.sum(1, keepdims=True)
    ranked = np.sort(cv2.transform(small, mixing).reshape(-1, 3).T, kind="stable") / 255
    low, high = ranked[:, int(TAIL * SIDE**2), None], ranked[:, -int(TAIL * SIDE**2), None]
    span = np.maximum(high - low, 1 / MOST_GAIN)
    # A range too narrow to fill keeps its place within 0..1.
    black = low - (span - (high - low)) * low / np.maximum(1 - (high - low), 1e-6)
    means = ((ranked[:, ::16] - black) / span).clip(0, 1).mean(1, keepdims=True).clip(0.02, 0.98)
    gammas = (np.log(means.mean()) / np.log(means)) ** GREYNESS
    table = ((np.arange(256) / 255 - black) / span).clip(0, 1) ** gammas.clip(0.6, 1.6)
    balanced = cv2.LUT(cv2.transform(bgr, mixing), (255 * table.T[None]).round().astype(np.uint8, order="C"))
    saturation = min(MOST_CHROMA_GAIN * span.mean(), 1)
    return cv2.transform(balanced, saturation * np.eye(3) + (1 - saturation) / 3)


def _detail_branch(bgr: np.ndarray) -> np.ndarray:
    """CLAHE on the luma, then a gamma towards middle grey."""
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb)
    luma = cv2.createCLAHE(CLAHE_LIMIT, CLAHE_TILES).apply(cv2.extractChannel(planes, 0))
    gamma = np.clip(np.log(MIDDLE) / np.log(np.clip(cv2.mean(luma)[0] / 255, 0.02, 0.98)), *GAMMAS)
    table = (255 * (np.arange(256) / 255) ** gamma).round().astype(np.uint8)
    return cv2.LUT(cv2.cvtColor(cv2.insertChannel(luma, planes, 0), cv2.COLOR_YCrCb2BGR), table)


def _weight(picture: np.ndarray) -> np.ndarray:
    """Laplacian contrast, saliency (distance from the mean colour) and good exposure."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    apart = cv2.GaussianBlur(picture, (5, 5), 0) - np.array(cv2.mean(picture)[:3], np.float32)
    saliency = cv2.sqrt(cv2.transform(apart * apart, np.ones((1, 3))))
    return np.abs(cv2.Laplacian(grey, -1)) + saliency + np.exp(-0.5 * np.square((grey - 0.5) / EXPOSURE_SIGMA))


def _weighted_bands(picture: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The sum of `picture`'s Laplacian pyramid, each level times that of `weight`'s Gaussian pyramid."""
    if min(weight.shape) < 2 * COARSEST:
        return picture * weight[..., None]
    smaller, size = cv2.pyrDown(picture), weight.shape[::-1]
    band = picture - cv2.pyrUp(smaller, dstsize=size)
    return band * weight[..., None] + cv2.pyrUp(_weighted_bands(smaller, cv2.pyrDown(weight)), dstsize=size)
