"""The three shapes in which an export gives its boxes, and telling them apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from uie_ros.errors import InputError
from uie_ros.perception.yolo.boxes import Detections, corners
from uie_ros.perception.yolo.metadata import Metadata, not_a_detector

MOST_CLASSES = 100_000
ROUNDING = 1e-2  # how far a half-precision or quantised score may stray past 0 or 1


def _v8(output: np.ndarray, confidence: float) -> Detections:
    """(4 + classes, anchors): centre, size and each class's score."""
    scores = output[4:].max(0)
    chosen = output[:, scores > confidence]
    return Detections(corners(chosen[:4].T), scores[scores > confidence], chosen[4:].argmax(0))


def _v5(output: np.ndarray, confidence: float) -> Detections:
    """(anchors, 5 + classes): centre, size, objectness, and each class's score given an object."""
    rows = output[output[:, 4] > confidence]
    return _v8(np.hstack([rows[:, :4], rows[:, 5:] * rows[:, 4:5]]).T, confidence)


def _end_to_end(output: np.ndarray, confidence: float) -> Detections:
    """(detections, 6): corners, score and class."""
    rows = output[output[:, 4] > confidence]
    return Detections(rows[:, :4], rows[:, 4], np.rint(rows[:, 5]).astype(int))


class Layout(NamedTuple):
    name: str
    decode: Callable[[np.ndarray, float], Detections]
    classes: int  # 0 where the shape does not say, and the model has suppressed duplicates itself


def recognise(outputs: Sequence[np.ndarray], metadata: Metadata, size: tuple[int, int]) -> Layout:
    """From the outputs for one picture of that `size`."""
    if outputs[0].ndim == 2 and len(outputs[0]) == 1:
        raise not_a_detector("classify")
    if outputs[0].ndim == 3 and [output.ndim for output in outputs[1:]] == [4]:  # the masks' prototypes
        raise not_a_detector("segment")
    unknown = InputError(f"its output of shape {outputs[0].shape} is in no layout of YOLO's detectors")
    if outputs[0].ndim != 3 or not len(outputs[0]):
        raise unknown
    output, named = outputs[0][0], len(metadata.names)
    rows, columns = output.shape
    if columns == 6 and (metadata.task or named > 1 or not _v5_anchors(rows, size)):  # else v5 with one class
        layout, scores = Layout("end-to-end", _end_to_end, 0), output[:, 4]
        if (output[:, 5] % 1 > 0).any():
            raise unknown
    elif rows == 4 + named if named else 4 < rows < columns:
        layout, scores = Layout("v8", _v8, rows - 4), output[4:]
    elif columns == 5 + named if named else columns > 5:
        layout, scores = Layout("v5", _v5, columns - 5), output[:, 4:]
    else:
        raise InputError(f"{unknown} with {named} classes") if named else unknown
    if not np.isfinite(output).all():
        raise InputError("it gives values that are not finite")
    if (np.abs(scores - 0.5) > 0.5 + ROUNDING).any():
        raise InputError(f"{unknown}: its scores are not from 0 to 1, as in a pose export")
    return layout


def _v5_anchors(count: int, size: tuple[int, int]) -> bool:
    """Whether three or four anchors in each cell of a pyramid of grids make `count`."""
    cells = [(size[0] // stride) * (size[1] // stride) for stride in (4, 8, 16, 32, 64, 128)]
    totals = [sum(cells[first:last]) for first in range(3) for last in range(first + 2, 7)]
    return any(count in (3 * total, 4 * total) for total in totals)
