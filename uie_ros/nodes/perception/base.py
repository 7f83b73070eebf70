"""What the perception nodes share: frames in, the newest first; results out, each only if someone listens."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Generic

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from uie_ros.errors import InputError
from uie_ros.media.messages import decode_image, deserialise_image, serialise_image, serialise_jpeg
from uie_ros.nodes.health import Health, reason
from uie_ros.nodes.newest import NewestWins
from uie_ros.nodes.settings import LiveSettings, Settings
from uie_ros.nodes.transport import OUTPUT, CameraSubscription, advertise, compressed, every

PICTURE, JPEG = "image", "image/compressed"
Results = dict[str, Callable[[], Any]]  # how to make each result's message, and the picture's BGR pixels


class PerceptionNode(Node, Generic[Settings]):
    NAME: ClassVar[str]
    RESULTS: ClassVar[dict[str, Any]]  # private topics, and their types
    DEFAULTS: Settings

    def __init__(self, transport: str) -> None:
        super().__init__(self.NAME)
        self._settings = LiveSettings(self, self.DEFAULTS)
        facts = self.prepare(self._settings.value)
        source = self.resolve_topic_name(OUTPUT)
        topics = {name: f"~/{name}" for name in [*self.RESULTS, PICTURE]} | {JPEG: compressed(self, f"~/{PICTURE}")}
        if source in (targets := list(map(self.resolve_topic_name, topics.values()))):
            raise InputError(f"{source} is both input and output: the node would feed on its own frames")
        kinds = self.RESULTS | {PICTURE: Image, JPEG: CompressedImage}
        self._outputs = {name: advertise(self, kinds[name], topic) for name, topic in topics.items()}
        self._health = Health(self, facts | {"transport": transport})
        self._worker = NewestWins(self._process)
        self._camera = CameraSubscription(self, OUTPUT, self._offer, "auto")
        every(self, 1.0, lambda: self._health.report(self._camera, self._worker.skipped))
        self.get_logger().info(f"ready: {source} -> {', '.join(targets)} ({self._settings})")

    def prepare(self, settings: Settings) -> dict[str, str]:
        """Get ready for the first frame. Returns facts for the diagnostics."""
        return {}

    def perceive(self, header: Header, frame: np.ndarray, settings: Settings) -> Results:
        """Do the work that every output needs, and leave the rest for those that are wanted."""
        raise NotImplementedError

    def rest(self) -> None:
        """A frame has gone by with nobody listening."""

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _offer(self, serialised: bytes) -> None:
        self._worker.offer((serialised, self._camera.kind, self._health.arrived()))

    def _process(self, received: tuple[bytes, str, float]) -> None:
        serialised, kind, arrival = received
        wanted = [name for name, publisher in self._outputs.items() if publisher.get_subscription_count()]
        try:
            if wanted:
                self._publish(deserialise_image(serialised, kind), wanted)
                self._health.published(arrival)
            else:
                self.rest()
        except Exception as error:  # whatever went wrong, the next frame gets its chance
            self._health.failed(reason(error))

    def _publish(self, image: Any, wanted: list[str]) -> None:
        stamp = Time(sec=image.header.stamp.sec, nanosec=image.header.stamp.nanosec)
        header = Header(stamp=stamp, frame_id=image.header.frame_id)
        results = self.perceive(header, decode_image(image), self._settings.value)
        picture = cache(results[PICTURE])
        results[PICTURE] = lambda: serialise_image(image.header, picture())
        results[JPEG] = lambda: serialise_jpeg(image.header, picture())
        for name in wanted:
            self._outputs[name].publish(results[name]())
