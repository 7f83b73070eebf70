"""Detections, their suppression, and their picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from uie_ros.perception.drawing import PALETTE, stroke


class Detections(NamedTuple):
    boxes: np.ndarray  # left, top, right, bottom; (0, 0) is the picture's corner
    scores: np.ndarray
    classes: np.ndarray

    def take(self, chosen: np.ndarray) -> Detections:
        return Detections(*(column[chosen] for column in self))

    def centres_and_sizes(self) -> np.ndarray:
        return np.hstack([(self.boxes[:, :2] + self.boxes[:, 2:]) / 2, self.boxes[:, 2:] - self.boxes[:, :2]])


def corners(centred: np.ndarray) -> np.ndarray:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Intersection over union. Every box must have an area."""
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(1) - shared)


def suppress(found: Detections, iou: float, most: int) -> Detections:
    """Greedy non-maximum suppression within each class; best first. It stops at `most`, which bounds its time."""
    left, kept = np.argsort(-found.scores, kind="stable"), list[int]()
    while len(left) and len(kept) < most:
        best, left = left[0], left[1:]
        kept.append(best)
        rivals = np.flatnonzero(found.classes[left] == found.classes[best])
        left = np.delete(left, rivals[overlaps(found.boxes[best], found.boxes[left[rivals]]) > iou])
    return found.take(np.array(kept, int))


def draw_detections(bgr: np.ndarray, found: Detections, names: Sequence[str]) -> np.ndarray:
    picture, width = bgr.copy(), stroke(bgr)
    font, weight = cv2.FONT_HERSHEY_SIMPLEX, (width + 1) // 2
    for box, score, index in reversed(list(zip(*found, strict=True))):
        left, top, right, bottom = np.rint(box).astype(int).tolist()
        colour, label = PALETTE[index % len(PALETTE)], f"{names[index]} {score:.2f}"
        cv2.rectangle(picture, (left, top), (right, bottom), colour, width)
        (length, height), descent = cv2.getTextSize(label, font, 0.4 * width, weight)
        left, top = max(min(left, bgr.shape[1] - length), 0), max(top, height + descent)
        cv2.rectangle(picture, (left, top - height - descent), (left + length, top), colour, cv2.FILLED)
        cv2.putText(picture, label, (left, top - descent), font, 0.4 * width, (0, 0, 0), weight, cv2.LINE_AA)
    return picture
