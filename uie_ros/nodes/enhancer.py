"""The enhancer node."""

from __future__ import annotations

from functools import partial

import numpy as np
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node

from uie_ros.errors import InputError
from uie_ros.indices import degradation_indices
from uie_ros.media.messages import decode_image, deserialise_image, make_header, serialise_image, serialise_indices
from uie_ros.nodes.health import Health
from uie_ros.nodes.parameters import LiveEnhancer
from uie_ros.nodes.stream import Stream
from uie_ros.nodes.transport import DEGRADATION, INPUT, OUTPUT, compressed
from uie_ros.stereo import StereoPair

MONO = {"": [INPUT, OUTPUT, DEGRADATION]}
STEREO = {eye: [topic.replace("camera", eye) for topic in MONO[""]] for eye in ("left", "right")}


class EnhancerNode(Node):
    """The callbacks in `frames` only receive and report, so they drain DDS's queue however slow the model is."""

    def __init__(self, transport: str) -> None:
        super().__init__("enhancer")
        self.frames = MutuallyExclusiveCallbackGroup()
        self._live = live = LiveEnhancer(self)
        self._pair = StereoPair() if live.value.stereo else None
        cameras = STEREO if self._pair else MONO
        self._check_topics(list(cameras.values()))
        rehearsal = serialise_image(make_header(0, ""), np.zeros((8, 8, 3), np.uint8))
        serialise_indices(make_header(0, ""), degradation_indices(decode_image(deserialise_image(rehearsal))))

        self._streams, routes, log = [], [], self.get_logger()
        for eye, topics in cameras.items():
            health = Health(self, {"transport": transport}, eye)
            self._streams.append(Stream(self, topics, live, partial(self._correct, eye), health, self.frames))
            routes.append(" -> ".join(map(self.resolve_topic_name, topics[:2])))
        for name in self._parameter_overrides:
            if name.startswith("qos_overrides.") and not self.has_parameter(name):
                log.warning(f"{name} has no effect: it needs one of this node's topics, in full and as remapped")
        log.info(f"transport: {transport}")
        log.info(f"ready on {live.current[1].device}: {', '.join(routes)} ({live})")

    def destroy_node(self) -> None:
        for stream in self._streams:
            stream.stop()
        super().destroy_node()

    def _check_topics(self, cameras: list[list[str]]) -> None:
        inputs, outputs = [], []
        for source, output, degradation in cameras:
            inputs += [self.resolve_topic_name(source), compressed(self, source)]
            outputs += [*map(self.resolve_topic_name, (output, degradation)), compressed(self, output)]
        for name in outputs:
            if name in inputs:
                raise InputError(f"input and output are both {name}: the node would feed on its own frames")
            if outputs.count(name) > 1:
                raise InputError(f"two outputs are both {name}")

    def _correct(self, eye: str, frame: np.ndarray, seconds: float) -> np.ndarray:
        settings, enhancer = self._live.current
        if self._pair:
            return self._pair.enhance(None if settings.bypass else enhancer, eye, frame, seconds)
        return frame if settings.bypass else enhancer.enhance(frame, seconds)
