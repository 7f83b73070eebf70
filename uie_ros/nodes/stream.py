"""One camera's way through the enhancer node."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3Stamped
from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from uie_ros.indices import degradation_indices
from uie_ros.media.messages import (
    decode_image,
    deserialise_image,
    serialise_image,
    serialise_indices,
    serialise_jpeg,
    stream_time,
)
from uie_ros.nodes.health import Health, reason
from uie_ros.nodes.newest import NewestWins
from uie_ros.nodes.parameters import LiveEnhancer
from uie_ros.nodes.transport import CameraSubscription, advertise, compressed, every

Correct = Callable[[np.ndarray, float], np.ndarray]  # a frame and its time, to the frame to publish


class Stream:
    """Receiving, enhancing and JPEG encoding each have a thread, so that a later step never holds up an earlier one."""

    def __init__(
        self, node: Node, topics: list[str], live: LiveEnhancer, correct: Correct, health: Health, group: CallbackGroup
    ) -> None:
        source, output, degradation = topics
        self._live, self._correct, self._health = live, correct, health
        self._raw = advertise(node, Image, output)
        self._jpeg = advertise(node, CompressedImage, compressed(node, output))
        self._indices = advertise(node, Vector3Stamped, degradation)
        self._camera = CameraSubscription(node, source, self._receive, live.value.image_transport, group)
        self._worker, self._encoder = NewestWins(self._process), NewestWins(self._encode)
        every(node, 1.0, self._report, group)

    def stop(self) -> None:
        self._worker.stop()
        self._encoder.stop()

    def _subscribers(self) -> list[int]:
        return [publisher.get_subscription_count() for publisher in (self._raw, self._jpeg, self._indices)]

    def _receive(self, serialised: bytes) -> None:
        self._worker.offer((serialised, self._camera.kind, self._health.arrived()))

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever went wrong, the next frame gets its chance
            self._health.failed(reason(error))

    def _process(self, received: tuple[bytes, str, float]) -> None:
        serialised, kind, arrival = received
        with self._surviving():
            raw, jpeg, indices = self._subscribers()
            if not (raw or jpeg or indices):
                return
            image = deserialise_image(serialised, kind)
            header, frame = image.header, decode_image(image)
            if raw or jpeg:
                enhanced = self._enhance(frame, stream_time(header, arrival))
                if raw:
                    self._raw.publish(serialise_image(header, enhanced))
                    self._health.published(arrival)
                if jpeg:
                    self._encoder.offer((header, enhanced, None if raw else arrival))
            if indices:
                self._indices.publish(serialise_indices(header, degradation_indices(frame)))

    def _enhance(self, frame: np.ndarray, seconds: float) -> np.ndarray:
        try:
            frame, failure = self._correct(frame, seconds), ""
        except Exception as error:  # the pilot keeps a picture, and the next frame tries the model again
            failure = reason(error)
        self._health.model_ran(failure)
        return frame

    def _encode(self, result: tuple[Any, np.ndarray, float | None]) -> None:
        """A frame comes with its time of arrival if it is not yet counted as published."""
        header, frame, arrival = result
        with self._surviving():
            self._jpeg.publish(serialise_jpeg(header, frame, self._live.current[0].jpeg_quality))
            if arrival is not None:
                self._health.published(arrival)

    def _report(self) -> None:
        settings, enhancer = self._live.current
        self._health.facts |= {
            "model": settings.model,
            "device": str(enhancer.device),
            "engine": enhancer.engine,
            "strength": f"{settings.strength:g}",
            "clarity": f"{settings.clarity:g}",
            "bypass": str(settings.bypass).lower(),
            "subscribers": str(sum(self._subscribers())),
            "skipped_jpegs": str(self._encoder.skipped),
        }
        self._health.report(self._camera, self._worker.skipped)
