"""A perception node's process."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

import rclpy

from uie_ros.nodes.perception.canny import CannyNode
from uie_ros.nodes.perception.segmentation import SegmentationNode
from uie_ros.nodes.perception.sift import SiftNode
from uie_ros.nodes.perception.yolo import YoloNode
from uie_ros.nodes.process import tune_for_frames
from uie_ros.nodes.run import ros_process

NODES = {node.NAME: node for node in (SiftNode, CannyNode, SegmentationNode, YoloNode)}


def run_perception(kind: str, arguments: Sequence[str]) -> None:
    """Run until Ctrl-C or SIGTERM."""
    with ros_process(arguments) as (transport, stops), ExitStack() as stack:
        tune_for_frames()
        node = NODES[kind](transport)
        stack.callback(node.destroy_node)
        while not stops:
            rclpy.spin_once(node, timeout_sec=0.1)
