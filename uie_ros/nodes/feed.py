"""Feeding the enhancer node one frame at a time, so that it loses none."""

from __future__ import annotations

import struct
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Vector3Stamped
from rclpy.node import Node
from sensor_msgs.msg import Image

from uie_ros.media.bags.model import Message
from uie_ros.media.bags.results import new_topic
from uie_ros.media.bags.writer import BagWriter
from uie_ros.media.messages import IMAGE, INDICES, deserialise_image
from uie_ros.nodes.transport import DEGRADATION, INPUT, OUTPUT, frame_qos

# Of the node's reports, a second apart. DDS may find a viewer only at its next announcement, which comes every 3 s.
REPORTS = 4


class Feed:
    """The indices show that a frame is done. The enhanced frame is asked for only if there is a `recording`."""

    def __init__(self, node: Node, recording: BagWriter | None) -> None:
        self._node, self._recording = node, recording
        self.names = {name: node.resolve_topic_name(name) for name in (INPUT, OUTPUT, DEGRADATION)}
        kinds = {INPUT: IMAGE, OUTPUT: IMAGE, DEGRADATION: INDICES}
        self._topics = {name: new_topic(self.names[name], kind) for name, kind in kinds.items()}
        self._answers = {OUTPUT: Image} if recording else {}
        self._answers[DEGRADATION] = Vector3Stamped
        self.sent = self.answered = 0
        self._seen, self._reports = False, 0
        self._stamp, self._time = b"", 0
        self._exchange: dict[str, bytes] = {}
        self._camera = node.create_publisher(Image, INPUT, frame_qos())
        for name, kind in self._answers.items():
            node.create_subscription(kind, name, partial(self._receive, name), frame_qos(), raw=True)
        # Last: DDS announces subscriptions in order, so a report shows that the node knows of the others too.
        node.create_subscription(DiagnosticArray, "/diagnostics", self._report, 10)
        if recording:
            recording.declare(self._topics.values())

    def connected(self) -> bool:
        """Each side of DDS discovery ends in its own time, so the node must say that it sees this one."""
        publishing = all(self._node.count_publishers(self.names[name]) for name in self._answers)
        return self._seen and self._reports >= REPORTS and publishing and self._camera.get_subscription_count() > 0

    def idle(self) -> bool:
        return not self._exchange

    def send(self, serialised: bytes, time: int) -> None:
        """`time` is the frame's in the recording."""
        stamp = deserialise_image(serialised).header.stamp
        self._stamp, self._time = struct.pack("<iI", stamp.sec, stamp.nanosec), time
        self._exchange = {INPUT: serialised}
        self.sent += 1
        self._camera.publish(serialised)

    def _report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            values = {item.key: item.value for item in status.values}
            if values.get("input") == self.names[INPUT]:
                self._reports += 1
                self._seen |= values.get("input_publishers", "0") != "0"

    def _receive(self, name: str, serialised: bytes) -> None:
        if not self._exchange or serialised[4:12] != self._stamp:
            return
        self._exchange[name] = serialised
        if len(self._exchange) > len(self._answers):
            if self._recording:
                for role, topic in self._topics.items():
                    self._recording.write(Message(topic, self._time, self._exchange[role]))
            self._exchange = {}
            self.answered += 1
