"""The YOLO node."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String

from uie_ros.nodes.perception.base import PICTURE, PerceptionNode, Results
from uie_ros.nodes.perception.results import cloud
from uie_ros.perception.yolo.boxes import Detections, draw_detections
from uie_ros.perception.yolo.detector import Detector, YoloSettings

try:
    from vision_msgs import msg as vision
except ImportError:
    vision = None


def boxes(header: Header, found: Detections) -> PointCloud2:
    table, classes = found.centres_and_sizes(), found.classes.astype(np.uint32)
    return cloud(header, table, width=table[:, 2], height=table[:, 3], score=found.scores, class_id=classes)


def detections(header: Header, found: Detections, names: Sequence[str]) -> Any:
    message = vision.Detection2DArray(header=header)
    for (x, y, width, height), score, index in zip(found.centres_and_sizes().tolist(), *found[1:], strict=True):
        box = vision.BoundingBox2D(center=vision.Pose2D(position=vision.Point2D(x=x, y=y)), size_x=width, size_y=height)
        hypothesis = vision.ObjectHypothesis(class_id=names[index], score=float(score))
        results = [vision.ObjectHypothesisWithPose(hypothesis=hypothesis)]
        message.detections.append(vision.Detection2D(header=header, bbox=box, results=results))
    return message


class YoloNode(PerceptionNode[YoloSettings]):
    NAME, DEFAULTS = "yolo", YoloSettings()
    RESULTS: ClassVar = {"boxes": PointCloud2} | ({"detections": vision.Detection2DArray} if vision else {})

    def prepare(self, settings: YoloSettings) -> dict[str, str]:
        self._detector = detector = Detector(settings)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._classes = self.create_publisher(String, "~/classes", latched)
        self._announce()
        if not vision:
            self.get_logger().warning("vision_msgs is not installed, so there is no ~/detections; ~/boxes has the same")
        shape = f"{detector.layout.name} at {detector.size[0]}x{detector.size[1]}"
        return {"model": settings.model, "device": detector.device, "layout": shape}

    def _announce(self) -> None:
        self._announced = len(self._detector.names)
        self._classes.publish(String(data=json.dumps(self._detector.names, ensure_ascii=False)))

    def perceive(self, header: Header, frame: np.ndarray, settings: YoloSettings) -> Results:
        found, names = self._detector(frame, settings), self._detector.names
        if len(names) > self._announced:
            self._announce()
        return {
            "boxes": lambda: boxes(header, found),
            "detections": lambda: detections(header, found, names),
            PICTURE: lambda: draw_detections(frame, found, names),
        }
