"""The few pictures that a report shows, picked as the footage goes by."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from uie_ros.evaluation.scores import Score
from uie_ros.media.shot import Shot

SIDE = 720  # the longest side of a preview
SAMPLES = 6  # the most for each camera
WORST = 4  # for each model
MOMENT = 2  # seconds of a camera that give one worst frame between them, or all would be neighbours
BINS = 64


class Preview(NamedTuple):
    bgr: np.ndarray
    histogram: np.ndarray


class View(NamedTuple):
    """One frame. The model "none" is the input, and the reference is under None."""

    camera: str
    name: str
    seconds: float | None
    previews: dict[str | None, Preview]
    scores: dict[str, Score]


class Gallery:
    """Evenly spread samples of each camera, each model's worst frames, and colour histograms summed over all."""

    def __init__(self) -> None:
        self.samples: dict[str, list[View]] = defaultdict(list)
        self.worst: dict[str, list[View]] = defaultdict(list)
        self.histograms: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros((3, BINS)))
        self.criterion = "uciqe"
        self._seen: Counter[str] = Counter()
        self._strides: dict[str, int] = defaultdict(lambda: 1)

    def offer(
        self, shot: Shot, results: dict[str, np.ndarray], reference: np.ndarray | None, scores: dict[str, Score]
    ) -> None:
        pictures: dict[str | None, np.ndarray] = dict(results.items())
        if reference is not None:
            pictures[None], self.criterion = reference, "psnr"
        histograms = {model: _histogram(picture) for model, picture in pictures.items()}
        for model, histogram in histograms.items():
            self.histograms[model] += histogram

        @cache
        def preview(model: str | None) -> Preview:
            return Preview(_shrunk(pictures[model]), histograms[model])

        def view(*models: str) -> View:
            previews = {model: preview(model) for model in pictures if model in (*models, "none", None)}
            return View(shot.stream, shot.name, shot.seconds, previews, scores)

        if self._takes_sample(shot.stream):
            self.samples[shot.stream].append(view(*results))
        for model in results:
            if (place := self._place_among_worst(model, shot, scores[model][self.criterion])) is not None:
                self.worst[model].insert(place, view(model))

    def _takes_sample(self, camera: str) -> bool:
        """When a camera's samples are full, every other one goes and the stride doubles."""
        number = self._seen[camera]
        self._seen[camera] += 1
        if number % self._strides[camera]:
            return False
        if len(self.samples[camera]) == SAMPLES:
            del self.samples[camera][1::2]
            self._strides[camera] *= 2
        return True

    def _place_among_worst(self, model: str, shot: Shot, value: float) -> int | None:
        """The frame's rank, with room made for it; None if enough others, or one of the same moment, are as bad."""

        def near(view: View) -> bool:
            if shot.seconds is None or view.seconds is None:
                return False
            return view.camera == shot.stream and view.seconds // MOMENT == shot.seconds // MOMENT

        views = self.worst[model]
        place = sum(view.scores[model][self.criterion] <= value for view in views)
        if place == WORST or any(map(near, views[:place])):
            return None
        views[:] = [view for view in views if not near(view)][: WORST - 1]
        return place


def _histogram(bgr: np.ndarray) -> np.ndarray:
    """Each channel's shares, from an even sample of the pixels."""
    sample = cv2.resize(bgr, (192, 192), interpolation=cv2.INTER_NEAREST)
    return np.array([cv2.calcHist([sample], [i], None, [BINS], [0, 256]).ravel() for i in range(3)]) / 192**2


def _shrunk(bgr: np.ndarray) -> np.ndarray:
    scale = min(SIDE / max(bgr.shape[:2]), 1)
    size = max(round(bgr.shape[1] * scale), 1), max(round(bgr.shape[0] * scale), 1)
    return cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
