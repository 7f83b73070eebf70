"""The fuzzy c-means node."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uie_ros.nodes.perception.base import PICTURE, PerceptionNode, Results
from uie_ros.nodes.perception.results import mask
from uie_ros.perception.segmentation import SegmentationSettings, Segmenter, draw_segments, enlarge


class SegmentationNode(PerceptionNode[SegmentationSettings]):
    NAME, DEFAULTS = "segmentation", SegmentationSettings()
    RESULTS: ClassVar = {"labels": Image, "membership": Image}

    def prepare(self, settings: SegmentationSettings) -> dict[str, str]:
        self._segmenter = Segmenter()
        return {}

    def perceive(self, header: Header, frame: np.ndarray, settings: SegmentationSettings) -> Results:
        segments = self._segmenter(frame, settings)
        return {
            "labels": lambda: mask(header, enlarge(segments.labels, frame)),
            "membership": lambda: mask(header, enlarge(segments.membership, frame)),
            PICTURE: lambda: draw_segments(frame, segments),
        }
