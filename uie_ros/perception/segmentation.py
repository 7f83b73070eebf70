"""Fuzzy c-means (Bezdek) over the colours of a stream, in CIE Lab."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import cv2
import numpy as np
from msgspec import Meta, Struct

from uie_ros.perception.scaling import WorkingSize, shrink

SAMPLED = 64  # the centres are fitted to a grid of at most this many pixels each way
ITERATIONS, SETTLED = 50, 0.05  # a fit ends when no centre moves further, in Lab units
FLAT = 1.0  # a frame whose colours vary less says nothing about where the centres belong
RESTART = 0.8  # a fresh fit replaces the followed one when it has under this share of its cost
BLOCK = 1 << 14  # pixels classified at once, to stay in the cache
_LAB_UNITS = np.array([[100 / 255], [1], [1]], np.float32)


class SegmentationSettings(Struct, frozen=True):
    working_size: WorkingSize = 640
    clusters: Annotated[int, Meta(ge=2, le=16, description="The number of labels")] = 4
    fuzziness: Annotated[
        float, Meta(ge=1.1, le=5.0, description="The exponent m of the memberships; near 1 is k-means")
    ] = 2.0


class Segments(NamedTuple):
    """At the working size."""

    labels: np.ndarray  # uint8
    membership: np.ndarray  # of each pixel in its own cluster, with 255 for 1
    colours: np.ndarray  # each centre as uint8 BGR


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(clusters, n) from (3, n) and (3, clusters). Never zero."""
    return np.square(points[:, None] - centres[..., None]).sum(0) + np.float32(1e-6)


def _memberships(distances: np.ndarray, fuzziness: float) -> np.ndarray:
    closeness = (distances.min(0) / distances) ** (1 / (fuzziness - 1))
    return closeness / closeness.sum(0)


def fit_centres(points: np.ndarray, centres: np.ndarray, fuzziness: float) -> tuple[np.ndarray, float]:
    """Minimise the sum of membership^m x distance^2, starting at `centres`. Returns the centres and that cost."""
    for _ in range(ITERATIONS):
        distances = _squared_distances(points, centres)
        weights = _memberships(distances, fuzziness) ** fuzziness + 1e-30
        before, centres = centres, points @ weights.T / weights.sum(1)
        if np.abs(centres - before).max() < SETTLED:
            break
    return centres, float((weights * distances).sum())


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Starting centres: each is the point farthest from the mean and from those before it."""
    centres = points.mean(1, keepdims=True)
    for _ in range(count):
        centres = np.column_stack([centres, points[:, _squared_distances(points, centres).min(0).argmax()]])
    return centres[:, 1:]


def _in_order_of(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new`, each centre in the place of the old one nearest to it, closest pairs first."""
    distances, order = _squared_distances(new, old), np.empty(old.shape[1], int)
    for _ in order:
        label, centre = np.unravel_index(distances.argmin(), distances.shape)
        order[label], distances[label], distances[:, centre] = centre, np.inf, np.inf
    return new[:, order]


class Segmenter:
    """Labels start out from dark to light. Each frame's fit starts at the last one's centres, so labels stay put."""

    def __init__(self) -> None:
        self._centres = np.empty((3, 0), np.float32)

    def __call__(self, bgr: np.ndarray, settings: SegmentationSettings) -> Segments:
        lab = cv2.cvtColor(shrink(bgr, settings.working_size), cv2.COLOR_BGR2Lab)
        height, width, _ = lab.shape
        centres = self._follow(_points(lab[:: -(-height // SAMPLED), :: -(-width // SAMPLED)]), settings)
        points, labels, membership = _points(lab), *np.zeros((2, height * width), np.uint8)
        for start in range(0, height * width, BLOCK):
            block = slice(start, start + BLOCK)
            shares = _memberships(_squared_distances(points[:, block], centres), settings.fuzziness)
            best = shares.max(0)
            labels[block] = ((shares == best) * np.arange(settings.clusters, dtype=np.uint8)[:, None]).max(0)
            membership[block] = best * 255 + 0.5
        colours = cv2.cvtColor(np.rint(centres / _LAB_UNITS).T[None].astype(np.uint8), cv2.COLOR_Lab2BGR)[0]
        return Segments(labels.reshape(height, width), membership.reshape(height, width), colours)

    def _follow(self, samples: np.ndarray, settings: SegmentationSettings) -> np.ndarray:
        known, flat = self._centres.shape[1] == settings.clusters, samples.std(1).max() < FLAT
        if known and flat:
            return self._centres
        centres, cost = fit_centres(samples, _spread_out(samples, settings.clusters), settings.fuzziness)
        if known:  # following alone can stick in a poor minimum after the scene changes
            followed, followed_cost = fit_centres(samples, self._centres, settings.fuzziness)
            centres = _in_order_of(self._centres, centres) if cost < RESTART * followed_cost else followed
        else:
            centres = centres[:, centres[0].argsort()]
        if not flat:
            self._centres = centres
        return centres


def _points(lab: np.ndarray) -> np.ndarray:
    return np.stack(cv2.split(lab)).reshape(3, -1) * _LAB_UNITS


def enlarge(plane: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """To the size of `frame`, with no new values."""
    return cv2.resize(plane, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def draw_segments(bgr: np.ndarray, segments: Segments) -> np.ndarray:
    """Each pixel in its cluster's colour."""
    return enlarge(segments.colours.take(segments.labels, 0), bgr)
