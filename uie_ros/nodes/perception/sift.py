"""The SIFT node."""

from __future__ import annotations

from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from uie_ros.nodes.perception.base import PICTURE, PerceptionNode, Results
from uie_ros.nodes.perception.results import cloud
from uie_ros.perception.sift import NO_MATCHES, Features, SiftSettings, draw_features, find_features, match_features


class Seen(NamedTuple):
    header: Header
    shape: tuple[int, ...]
    features: Features


class SiftNode(PerceptionNode[SiftSettings]):
    NAME, DEFAULTS = "sift", SiftSettings()
    RESULTS: ClassVar = {"keypoints": PointCloud2, "matches": PointCloud2}
    _last: Seen | None = None

    def rest(self) -> None:
        self._last = None

    def perceive(self, header: Header, frame: np.ndarray, settings: SiftSettings) -> Results:
        found = find_features(frame, settings)
        now = Seen(header, frame.shape, found)
        before, self._last = self._last if self._last and self._last.shape == now.shape else now, now

        @cache
        def matched() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            matches = NO_MATCHES if before is now else match_features(found, before.features, settings)
            return before.features.points[matches.previous], found.points[matches.current], matches.distances

        def keypoints() -> PointCloud2:
            shapes = {"size": found.sizes, "angle": found.angles, "response": found.responses}
            return cloud(header, found.points, **shapes, descriptor=found.descriptors)

        def matches() -> PointCloud2:
            origins, points, distances = matched()
            return cloud(
                header,
                points,
                previous_x=origins[:, 0],
                previous_y=origins[:, 1],
                distance=distances,
                previous_sec=np.full(len(points), before.header.stamp.sec, np.int32),
                previous_nanosec=np.full(len(points), before.header.stamp.nanosec, np.uint32),
            )

        def picture() -> np.ndarray:
            return draw_features(frame, found.points, np.stack(matched()[:2], 1))

        return {"keypoints": keypoints, "matches": matches, PICTURE: picture}
