"""SIFT keypoints, and the matches between two frames that survive RANSAC."""

from __future__ import annotations

from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np
from msgspec import Meta, Struct

from uie_ros.perception.drawing import MAGENTA, YELLOW, stroke
from uie_ros.perception.scaling import WorkingSize, shrink

# Twice the points that define each model, since RANSAC fits that many chance matches exactly.
FEWEST_INLIERS = {"homography": 8, "fundamental": 15}
UPSCALE_BIAS = 0.25  # OpenCV's SIFT doubles the picture, and halves coordinates without the half-pixel shift


class SiftSettings(Struct, frozen=True):
    working_size: WorkingSize = 640
    max_features: Annotated[int, Meta(ge=1, le=20000, description="The strongest keypoints kept")] = 1000
    contrast_threshold: Annotated[
        float, Meta(ge=0.0, le=0.5, description="Fainter keypoints are dropped; lower it in murky water")
    ] = 0.04
    ratio: Annotated[
        float, Meta(ge=0.1, le=1.0, description="A match's distance must be under this share of the second best's")
    ] = 0.75
    geometry: Annotated[
        Literal["homography", "fundamental"], Meta(description="What RANSAC fits: homography or fundamental")
    ] = "homography"
    ransac_threshold: Annotated[
        float, Meta(ge=0.1, le=50.0, description="An inlier's largest error, in pixels at the working size")
    ] = 3.0


class Features(NamedTuple):
    """Strongest first, in the frame's pixels. The centre of the top left pixel is (0, 0)."""

    points: np.ndarray
    sizes: np.ndarray
    angles: np.ndarray
    responses: np.ndarray
    descriptors: np.ndarray  # uint8, 128 to a row
    scale: float  # of the frame over the working picture


class Matches(NamedTuple):
    """Indices into two frames' features, and the distance between each pair's descriptors."""

    current: np.ndarray
    previous: np.ndarray
    distances: np.ndarray


NO_MATCHES = Matches(np.empty(0, int), np.empty(0, int), np.empty(0))


def find_features(bgr: np.ndarray, settings: SiftSettings) -> Features:
    grey = shrink(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), settings.working_size)
    sift = cv2.SIFT.create(settings.max_features, contrastThreshold=settings.contrast_threshold)
    keypoints, descriptors = sift.detectAndCompute(grey, None)
    table = np.reshape([(*key.pt, key.size, key.angle, key.response) for key in keypoints], (-1, 5))
    order = np.argsort(-table[:, 4], kind="stable")[: settings.max_features]  # OpenCV keeps ties past its limit
    table, descriptors = table[order], descriptors[order] if keypoints else np.empty((0, 128))
    scales = np.divide(bgr.shape[1::-1], grey.shape[::-1])
    points, scale = (table[:, :2] - UPSCALE_BIAS + 0.5) * scales - 0.5, float(scales.mean())
    return Features(points, table[:, 2] * scale, table[:, 3], table[:, 4], descriptors.astype(np.uint8), scale)


def match_features(current: Features, previous: Features, settings: SiftSettings) -> Matches:
    """Lowe's ratio test, at most one match for each place, then RANSAC."""
    fewest = FEWEST_INLIERS[settings.geometry]
    if min(len(current.points), len(previous.points)) < fewest:
        return NO_MATCHES
    descriptors = [features.descriptors.astype(np.float32) for features in (current, previous)]
    distances, best_two = cv2.batchDistance(descriptors[0], descriptors[1], cv2.CV_32F, normType=cv2.NORM_L2, K=2)
    nearest: np.ndarray = best_two[:, 0].astype(int)
    kept = np.flatnonzero(distances[:, 0] < settings.ratio * distances[:, 1])
    kept = kept[np.argsort(distances[kept, 0], kind="stable")]
    for places in (current.points, previous.points[nearest]):  # SIFT repeats a place for each strong direction
        kept = kept[np.sort(np.unique(places[kept] @ (1, 1j), return_index=True)[1])]
    if len(kept) < fewest:
        return NO_MATCHES
    before, after = previous.points[nearest[kept]], current.points[kept]
    threshold = settings.ransac_threshold * current.scale
    if settings.geometry == "homography":
        model, inliers = cv2.findHomography(before, after, cv2.RANSAC, threshold)
    else:
        model, inliers = cv2.findFundamentalMat(before, after, cv2.FM_RANSAC, threshold, 0.995)
    if model is None or inliers.sum() < fewest:
        return NO_MATCHES
    kept = kept[inliers.ravel() > 0]
    return Matches(kept, nearest[kept], distances[kept, 0])


def draw_features(bgr: np.ndarray, points: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """Keypoints in magenta. `tracks`, each a previous point and a current one, in yellow."""
    picture, width, tracks = bgr.copy(), stroke(bgr), np.rint(tracks).astype(np.int32)
    for colour, places in ((MAGENTA, np.rint(points).astype(int)), (YELLOW, tracks[:, 1])):
        for place in places.tolist():
            cv2.circle(picture, place, 2 * width, colour, cv2.FILLED)
    cv2.polylines(picture, list(tracks), False, YELLOW, width)
    return picture
