"""Why no frames arrive, from what the ROS graph shows."""

from __future__ import annotations

import os
from difflib import SequenceMatcher
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from uie_ros.media.messages import COMPRESSED, IMAGE
from uie_ros.nodes.transport import CameraSubscription

SUGGESTIONS = 4


def explain_silence(node: Node, camera: CameraSubscription) -> str:
    """The publishers on the camera's topics, with their types and QoS, and the likely cause."""
    found = [(name, info) for name in dict(camera.sources) for info in node.get_publishers_info_by_topic(name)]
    offers = [info.qos_profile for name, info in found if (name, info.topic_type) == (camera.name, camera.kind)]
    if offers:
        cause = _unheard(camera, offers)
    elif found:
        cause = f"the wrong type: this node reads {' or '.join(dict.fromkeys(kind for _, kind in camera.sources))}"
    elif similar := _image_topics(node, camera.base):
        cause = f"the wrong topic, or the camera is not running; images are published on {', '.join(similar)}"
    else:
        domain = os.environ.get("ROS_DOMAIN_ID") or 0
        cause = f"no camera is running, or it is out of reach: no image topic is visible in ROS_DOMAIN_ID {domain}"
    publishers = [
        f"{_publisher(info)} publishes {name} as {info.topic_type} ({_policies(info.qos_profile)})"
        for name, info in found
    ]
    return "; ".join([*publishers, f"likely cause: {cause}"])


def _unheard(camera: CameraSubscription, offers: list[Any]) -> str:
    reliable = camera.qos.reliability == ReliabilityPolicy.RELIABLE
    latched = camera.qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
    if all(
        (reliable and offer.reliability == ReliabilityPolicy.BEST_EFFORT)
        or (latched and offer.durability == DurabilityPolicy.VOLATILE)
        for offer in offers
    ):
        return f"incompatible QoS: qos_overrides make this node ask for {_policies(camera.qos)}"
    stalled = "the camera has stalled, is paused, or was killed a moment ago"
    if reliable:
        return f"{stalled}; or it runs in a container or as a user that does not share this /dev/shm"
    return f"large best-effort frames are being lost (give the camera uie_ros's fastdds.xml); or {stalled}"


def _image_topics(node: Node, wanted: str) -> list[str]:
    """Those that other nodes publish, the most like `wanted` first."""
    names = [
        name
        for name, kinds in node.get_topic_names_and_types()
        if {IMAGE, COMPRESSED} & set(kinds)
        and node.count_publishers(name) > sum(own.topic_name == name for own in node.publishers)
    ]
    return sorted(names, key=lambda name: -SequenceMatcher(None, wanted, name).ratio())[:SUGGESTIONS]


def _publisher(info: Any) -> str:
    return f"{info.node_namespace.rstrip('/')}/{info.node_name}"


def _policies(qos: Any) -> str:
    return f"{qos.reliability.name}, {qos.durability.name}".lower()
