"""Getting large frames through DDS: our Fast DDS profile, and a subscription that suits whichever camera is there."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from uie_ros.files import CONFIG

INPUT, OUTPUT, DEGRADATION = "camera/image_raw", "camera/enhanced", "camera/degradation"
PROFILE = CONFIG / "fastdds.xml"
PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
SHARED_MEMORY_NEEDED = 128 << 20  # the profile's segment, and as much again left for others
HISTORY = 5  # frames that DDS holds while it resends lost fragments


def use_profile() -> str:
    """Select our profile for this process and its children, unless the user has chosen. Call before `rclpy.init`.

    Returns what was decided, for the log.
    """
    if "fastrtps" not in (middleware := os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        return f"{middleware}'s own settings"
    for variable in (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"):
        if variable in os.environ:
            return f"{variable}={os.environ[variable]}"
    if Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return "DEFAULT_FASTRTPS_PROFILES.xml in the working folder"
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        return "Fast DDS defaults: our profile's UDP would defeat ROS_LOCALHOST_ONLY"
    if not Path("/dev/shm").is_dir() or shutil.disk_usage("/dev/shm").free < SHARED_MEMORY_NEEDED:
        return f"Fast DDS defaults: our profile needs {SHARED_MEMORY_NEEDED >> 20} MiB free in /dev/shm"
    os.environ[PROFILE_VARIABLE] = str(PROFILE.resolve())
    return f"{PROFILE_VARIABLE}={PROFILE.resolve()} (set this for the camera too)"


def frame_qos(reliability: ReliabilityPolicy = ReliabilityPolicy.RELIABLE) -> QoSProfile:
    return QoSProfile(depth=HISTORY, reliability=reliability)


def every(node: Node, seconds: float, callback: Callable[[], None]) -> None:
    """A timer that also runs while simulated time stands still."""
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class CameraSubscription:
    """Passes serialised images to `callback`: reliably while every publisher offers that, otherwise best effort.

    Best effort loses most large frames, but a reliable reader gets nothing at all from a best-effort camera.
    """

    def __init__(self, node: Node, topic: str, callback: Callable[[bytes], None]) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self.name: str = node.resolve_topic_name(topic)
        self.publishers, self.reliability = 0, ReliabilityPolicy.RELIABLE
        self._subscription = None
        self._follow()
        every(node, 0.1, self._follow)

    def _follow(self) -> None:
        offers = [info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(self.name)]
        self.publishers, wanted = len(offers), self.reliability
        if offers:
            wanted = (
                ReliabilityPolicy.BEST_EFFORT if ReliabilityPolicy.BEST_EFFORT in offers else ReliabilityPolicy.RELIABLE
            )
        if self._subscription is not None:
            if wanted == self.reliability:
                return
            self._node.destroy_subscription(self._subscription)
            self._node.get_logger().info(f"now reading {self.name} as {wanted.name.lower()}")
        self.reliability = wanted
        self._subscription = self._node.create_subscription(
            Image, self._topic, self._callback, frame_qos(wanted), raw=True
        )
