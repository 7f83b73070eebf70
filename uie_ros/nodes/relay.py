"""Publishing a bag's topics under their own names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosbags.serde import SerdeError

from uie_ros.media.bags.model import Message, Topic
from uie_ros.media.bags.qos import is_latched
from uie_ros.media.messages import COMPRESSED, IMAGE, type_store

LIVE = {"/clock", "/rosout", "/rosout_agg", "/parameter_events"}  # these speak of the present run
DEPTH = 20
# What shows and places the cameras. Any other type might be a command, which a vehicle on the network would obey.
HARMLESS = {IMAGE, COMPRESSED, "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"}


class Relay:
    """Reliably, which suits every subscriber. `taken` names, and types that this ROS lacks, are left out."""

    def __init__(self, node: Node, topics: Iterable[Topic], taken: set[str]) -> None:
        self._log = node.get_logger()
        self.publishers: dict[Topic, Any] = {}
        connections: dict[tuple[str, str], list[Topic]] = {}
        for topic in topics:
            connections.setdefault((topic.name, topic.kind), []).append(topic)
        for (name, kind), same in connections.items():
            latched = any(map(is_latched, same))
            durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
            try:
                if (resolved := node.resolve_topic_name(name)) not in LIVE | taken:
                    publisher = node.create_publisher(
                        _class_of(same[0]), name, QoSProfile(depth=DEPTH, durability=durability)
                    )
                    self.publishers |= dict.fromkeys(same, publisher)
                    taken = taken | {resolved}  # DDS allows a name one type
            except (ImportError, AttributeError):
                self._log.warning(f"not playing {name}: this ROS cannot publish {kind}")
            except (NameValidationException, RuntimeError):
                self._log.warning(f"not playing {name}: ROS 2 does not allow that name")

    def publish(self, message: Message) -> None:
        topic, publisher = message.topic, self.publishers[message.topic]
        if not publisher.get_subscription_count() and publisher.qos_profile.durability == DurabilityPolicy.VOLATILE:
            return
        try:
            data = type_store().ros1_to_cdr(message.data, topic.kind) if topic.serialisation == "ros1" else message.data
        except (SerdeError, ValueError):
            self._log.warning(
                f"dropped a message on {topic.name}: it does not fit ROS 2's type", throttle_duration_sec=5
            )
        else:
            publisher.publish(bytes(data))


def _class_of(topic: Topic) -> Any:
    parts = re.fullmatch(r"(\w+)/msg/(\w+)", topic.kind)
    convertible = topic.serialisation == "ros1" and topic.kind in type_store().types
    if not parts or not (convertible or topic.serialisation == "cdr"):
        raise ImportError
    return getattr(import_module(f"{parts[1]}.msg"), parts[2])
