"""Whether this machine can run the nodes, in words. This module needs no ROS."""

from __future__ import annotations

import os
import shutil
from importlib import import_module
from importlib.util import find_spec

from uie_ros.nodes.profile import use_profile

NO_ROS = "source its setup.bash, or on x86-64 install uie_ros's `ros` extra"


def ros() -> dict[str, str]:
    if not find_spec("rclpy"):
        return {"ROS 2": f"not found, so only the offline commands work: {NO_ROS}"}
    try:
        middleware = import_module("rclpy.utilities").get_rmw_implementation_identifier()
        for package in ("sensor_msgs", "geometry_msgs", "diagnostic_msgs"):
            import_module(f"{package}.msg")
    except ImportError as error:
        return {"ROS 2": f"found, but not usable from this Python: {error}"}
    distribution, domain = os.environ.get("ROS_DISTRO", "found"), os.environ.get("ROS_DOMAIN_ID") or "0"
    launch = shutil.which("ros2") and find_spec("launch_ros")
    return {
        "ROS 2": f"{distribution}, with {middleware}, on domain {domain}",
        "ros2 launch": "found" if launch else "not found: start the node with `uie node`",
        "vision_msgs": "found" if find_spec("vision_msgs") else "not found: YOLO publishes no Detection2DArray",
        "DDS profile": use_profile(),
    }
