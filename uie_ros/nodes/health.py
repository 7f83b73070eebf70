"""What the node says about itself on /diagnostics."""

from __future__ import annotations

import threading
import time
from collections import deque

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from uie_ros.errors import InputError
from uie_ros.nodes.silence import explain_silence
from uie_ros.nodes.transport import CameraSubscription

SILENCE, LONG_SILENCE = 2.0, 5.0  # seconds without a frame that are worth a warning, and an explanation
ERROR_PERIOD = 5.0  # seconds between errors in the log
REMINDER = 60.0  # seconds after which the same explanation is logged again
WINDOW = 10  # reports over which the percentiles are taken
PERCENTILES = {"median_latency_ms": 50, "p95_latency_ms": 95, "p99_latency_ms": 99}


class Health:
    """Counts frames, from any thread, and reports on those since the last report. `facts` may change."""

    def __init__(self, node: Node, facts: dict[str, str], label: str = "") -> None:
        self._node, self.facts = node, facts
        self._name = node.get_fully_qualified_name().lstrip("/") + (f": {label}" if label else "")
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        self._reported = self._last_arrival = time.monotonic()
        self._arrivals = self._bad = self._bad_before = self._skipped_before = self._passed = 0
        self._latencies: list[float] = []
        self._window: deque[list[float]] = deque(maxlen=WINDOW)
        self._error = self._model_error = self._explanation = ""
        self._model_failing, self._explained = False, 0.0

    def arrived(self) -> float:
        """Count a frame, and return the time to pass to `published`."""
        with self._lock:
            self._arrivals += 1
            self._last_arrival = time.monotonic()
            return self._last_arrival

    def published(self, arrival: float) -> None:
        with self._lock:
            self._latencies.append(time.monotonic() - arrival)

    def failed(self, reason: str) -> None:
        with self._lock:
            self._bad += 1
            self._error = reason
        self._node.get_logger().error(f"dropped a frame: {reason}", throttle_duration_sec=ERROR_PERIOD)

    def model_ran(self, error: str) -> None:
        """An `error` means that the frame went out as it came. It stands until a report after the next success."""
        with self._lock:
            self._model_failing = bool(error)
            self._passed += bool(error)
            self._model_error = error or self._model_error
        if error:
            self._node.get_logger().error(_passing(error), throttle_duration_sec=ERROR_PERIOD)

    def report(self, camera: CameraSubscription, skipped: int) -> None:
        with self._lock:
            now = time.monotonic()
            seconds, arrivals, latencies = now - self._reported, self._arrivals, self._latencies
            self._reported, self._arrivals, self._latencies = now, 0, []
            newly_bad, self._bad_before = self._bad - self._bad_before, self._bad
            model_error, self._model_error = self._model_error, self._model_error * self._model_failing
        newly_skipped, self._skipped_before = skipped - self._skipped_before, skipped
        silence = self._silence(camera, now)
        if model_error:
            level, message = DiagnosticStatus.ERROR, "; ".join(filter(None, [_passing(model_error), silence]))
        elif newly_bad:
            level = DiagnosticStatus.ERROR if newly_bad + newly_skipped >= arrivals else DiagnosticStatus.WARN
            message = f"bad frames: {self._error}"
        elif silence:
            level, message = DiagnosticStatus.WARN, silence
        elif newly_skipped > arrivals / 10:
            level, message = DiagnosticStatus.WARN, "skipping frames to keep up with the camera"
        else:
            level, message = DiagnosticStatus.OK, "running"
        self._window.append(latencies)
        recent = np.concatenate(self._window) * 1e3
        values = self.facts | {
            "input": camera.name,
            "input_type": camera.kind,
            "input_publishers": str(camera.publishers),
            "input_reliability": camera.qos.reliability.name.lower(),
            "input_hz": f"{arrivals / seconds:.1f}",
            "output_hz": f"{len(latencies) / seconds:.1f}",
            **{key: f"{np.percentile(recent, rank):.1f}" if recent.size else "" for key, rank in PERCENTILES.items()},
            "skipped_frames": str(skipped),
            "bad_frames": str(self._bad),
            "model_failures": str(self._passed),
        }
        status = DiagnosticStatus(level=level, name=self._name, message=message, hardware_id=camera.name)
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _silence(self, camera: CameraSubscription, now: float) -> str:
        """What to say if frames have stopped. A long silence is also logged, and so is its end."""
        message = f"no frames on {camera.name}, which has {camera.publishers} publishers"
        if (seconds := now - self._last_arrival) < LONG_SILENCE:
            if self._explanation:
                self._node.get_logger().info(f"frames are arriving on {camera.name}")
            self._explanation = ""
            return message if seconds > SILENCE else ""
        message += f"; {explain_silence(self._node, camera)}"
        if message != self._explanation or now - self._explained > REMINDER:
            self._node.get_logger().warning(f"for {seconds:.0f} s, {message}")
            self._explanation, self._explained = message, now
        return message


def _passing(error: str) -> str:
    return f"the model failed, so frames pass through unchanged: {error}"


def reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
