"""The Canny node."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uie_ros.nodes.perception.base import PICTURE, PerceptionNode, Results
from uie_ros.nodes.perception.results import mask
from uie_ros.perception.canny import CannySettings, draw_edges, find_edges


class CannyNode(PerceptionNode[CannySettings]):
    NAME, DEFAULTS = "canny", CannySettings()
    RESULTS: ClassVar = {"edges": Image}

    def perceive(self, header: Header, frame: np.ndarray, settings: CannySettings) -> Results:
        edges = find_edges(frame, settings)
        return {"edges": lambda: mask(header, edges), PICTURE: lambda: draw_edges(frame, edges)}
