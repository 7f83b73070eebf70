"""Choosing frames, so that near-identical ones neither swamp training nor leak into validation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIDE = 32  # of a picture's pattern
FAINT = 2  # levels of local contrast; stronger counts no more, so that an on-screen display cannot dominate
BLANK = 0.02 * SIDE**2  # the energy under which a pattern is as good as none
SAME, ALIKE = 0.12, 0.55  # differences of pattern, from 0 for equal to about 1 for unrelated
DRIFT = 4  # cells of a pattern, each way
SAME_COLOUR = 12  # levels
REMEMBERED = 2000  # pictures that a new one is compared with
GUARD = 2.0  # seconds before and after held-out frames that training does not see
STRETCHES, HELD_OUT = 5, 500  # at most, from one source

Example = tuple[np.ndarray, ...]  # square uint8 RGB: a picture, and its target if it has one


class Sample(NamedTuple):
    example: Example
    pattern: np.ndarray
    seconds: float  # of footage before it; always 0 for photos


def pattern_of(picture: np.ndarray) -> np.ndarray:
    """Where the picture is lighter or darker than its surroundings. Exposure, cast and vignetting hardly count."""
    grey = cv2.resize(picture.mean(2, dtype=np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.tanh((grey - cv2.GaussianBlur(grey, (0, 0), 1.5)) / FAINT).ravel()


def difference(products: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Between patterns a and b, from a . b and |a|^2 + |b|^2."""
    return (energies - 2 * products) / (energies + BLANK)


class Sampler:
    """Keeps distinct pictures from a sequence of any length: at most `limit`, spread over all of it."""

    def __init__(self, limit: float) -> None:
        self.samples: list[Sample] = []
        self._limit, self._stride, self._count = limit, 1, 0
        self._seen: Counter[str] = Counter()
        self._clocks: dict[str, tuple[float, float]] = {}
        self._patterns = np.zeros((REMEMBERED, SIDE**2), np.float32)
        self._energies, self._colours = np.zeros(REMEMBERED), np.zeros((REMEMBERED, 3))

    @property
    def seen(self) -> int:
        return self._seen.total()

    def wants(self, stream: str = "", stamp: float | None = None) -> bool:
        """Whether the next picture is worth decoding. Call it once for each."""
        if stamp is not None:
            last, elapsed = self._clocks.get(stream, (stamp, 0.0))
            # Stamps may be missing, stand still or jump.
            self._clocks[stream] = stamp, elapsed + (stamp - last if 0 < stamp - last < 60 else 1 / 30)
        self._seen[stream] += 1
        return (self._seen[stream] - 1) % self._stride == 0

    def offer(self, example: Example) -> None:
        pattern, colour = pattern_of(example[0]), cv2.mean(example[0])[:3]
        energy, known = pattern @ pattern, slice(self._count)
        same = difference(self._patterns[known] @ pattern, self._energies[known] + energy) < SAME
        if (np.abs(self._colours[known][same] - colour).max(1) < SAME_COLOUR).any():
            return
        slot, self._count = self._count % REMEMBERED, self._count + 1
        self._patterns[slot], self._energies[slot], self._colours[slot] = pattern, energy, colour
        self.samples.append(Sample(example, pattern, max((clock[1] for clock in self._clocks.values()), default=0)))
        if len(self.samples) > self._limit:
            self.samples, self._stride = self.samples[::2], 2 * self._stride


def hold_out(samples: Sequence[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples. The latter are unbroken stretches, since neighbours overlap."""
    count = min(max(round(len(samples) * share), 1), len(samples) - 1, HELD_OUT)
    seconds = np.array([sample.seconds for sample in samples])
    span = seconds[-1] - seconds[0]
    guard = min(GUARD, span / 20)
    stretches = min(STRETCHES, count, max(int(span / (20 * GUARD)), 1) if span else count)
    held, near = np.zeros((2, len(samples)), bool)
    for number, places in enumerate(np.array_split(np.arange(count), stretches)):
        places = places + int((len(samples) - count) * (number + 0.5) / stretches)
        held[places] = True
        near |= (seconds > seconds[places[0]] - guard) & (seconds < seconds[places[-1]] + guard)
    free = ~held if (held | near).all() else ~held & ~near
    return list(compress(samples, free)), list(compress(samples, held))


def unlike(samples: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    """Those of `samples` that resemble none of `others`, in whatever colours, even if the camera has drifted."""
    inner = SIDE - 2 * DRIFT
    ours = np.stack([sample.pattern.reshape(SIDE, SIDE)[DRIFT:-DRIFT, DRIFT:-DRIFT].ravel() for sample in samples])
    energies, alike = np.square(ours).sum(1, keepdims=True), np.zeros(len(ours), bool)
    for other in others:
        theirs = sliding_window_view(other.pattern.reshape(SIDE, SIDE), (inner, inner)).reshape(-1, inner**2)
        alike |= difference(ours @ theirs.T, energies + np.square(theirs).sum(1)).min(1) < ALIKE
    return list(compress(samples, ~alike))
