"""Mixing references with other enhancers' results. References vary in taste, and a network would memorise them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from uie_ros.enhancer import Enhancer
from uie_ros.training.labels import PseudoLabels
from uie_ros.training.sampling import Example

Teacher = Callable[[np.ndarray], np.ndarray]  # From and to uint8 RGB.


def open_teacher(name: str) -> Teacher:
    """`name` is "fusion", a shipped model or a model file."""
    if name == "fusion":
        return PseudoLabels("fusion")
    enhancer = Enhancer(name, "cpu")
    return lambda rgb: enhancer.enhance(rgb[..., ::-1])[..., ::-1]


def tempered(pairs: Sequence[Example], teachers: Sequence[Teacher], share: float) -> list[Example]:
    """Returns the pairs with that `share` of each reference replaced by the mean of the teachers' results."""

    def target(raw: np.ndarray, reference: np.ndarray) -> np.ndarray:
        taught = np.mean([teacher(raw) for teacher in teachers], 0)
        return cv2.convertScaleAbs(reference + share * (taught - reference))

    return [(raw, target(raw, reference)) for raw, reference in pairs]
