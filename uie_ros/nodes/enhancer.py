"""The enhancer node."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3Stamped
from rclpy.node import Node
from sensor_msgs.msg import Image

from uie_ros.errors import InputError
from uie_ros.indices import degradation_indices
from uie_ros.media.messages import (
    decode_image,
    deserialise_image,
    make_header,
    serialise_image,
    serialise_indices,
    stream_time,
)
from uie_ros.nodes.health import Health
from uie_ros.nodes.newest import NewestWins
from uie_ros.nodes.parameters import DEFAULTS, declare_enhancer
from uie_ros.nodes.transport import DEGRADATION, INPUT, OUTPUT, CameraSubscription, every, frame_qos


class EnhancerNode(Node):
    """The executor only receives frames, so it drains DDS's queue however slow the worker is."""

    def __init__(self, transport: str) -> None:
        super().__init__("enhancer")
        source, target = self.resolve_topic_name(INPUT), self.resolve_topic_name(OUTPUT)
        if source == target:
            raise InputError(f"input and output are both {source}: the node would feed on its own frames")
        self._enhancer = declare_enhancer(self)
        self._enhancer.warm_up()
        rehearsal = serialise_image(make_header(0, ""), np.zeros((8, 8, 3), np.uint8))
        serialise_indices(make_header(0, ""), degradation_indices(decode_image(deserialise_image(rehearsal))))

        facts = {
            "model": str(self.get_parameter("model").value),
            "device": str(self._enhancer.device),
            "transport": transport,
        }
        self._health = Health(self, facts)
        self._enhanced = self.create_publisher(Image, OUTPUT, frame_qos())
        self._degradation = self.create_publisher(Vector3Stamped, DEGRADATION, 10)
        self._worker = NewestWins(self._process)
        camera = CameraSubscription(self, INPUT, lambda image: self._worker.offer((image, self._health.arrived())))
        every(self, 1.0, lambda: self._health.report(camera, self._worker.skipped))
        settings = ", ".join(f"{name}={self.get_parameter(name).value}" for name in DEFAULTS)
        self.get_logger().info(f"transport: {transport}")
        self.get_logger().info(f"ready on {self._enhancer.device}: {source} -> {target} ({settings})")

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _process(self, received: tuple[bytes, float]) -> None:
        serialised, arrival = received
        try:
            self._publish(deserialise_image(serialised), arrival)
        except InputError as error:
            self._health.failed(str(error))
        except Exception as error:  # whatever went wrong, the next frame gets its chance
            self._health.failed(f"{type(error).__name__}: {error}")

    def _publish(self, image: Any, arrival: float) -> None:
        header, frame = image.header, decode_image(image)
        if self._enhanced.get_subscription_count():
            self._enhanced.publish(serialise_image(header, self._enhancer.enhance(frame, stream_time(header, arrival))))
            self._health.published(arrival)
        if self._degradation.get_subscription_count():
            self._degradation.publish(serialise_indices(header, degradation_indices(frame)))
