"""What the node says about itself on /diagnostics."""

from __future__ import annotations

import statistics
import threading
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from uie_ros.nodes.transport import CameraSubscription

SILENCE = 2.0  # seconds without a frame that are worth a warning
ERROR_PERIOD = 5.0  # seconds between errors in the log


class Health:
    """Counts frames, from any thread, and reports on those since the last report."""

    def __init__(self, node: Node, facts: dict[str, str]) -> None:
        self._node, self._facts = node, facts
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        self._reported = self._last_arrival = time.monotonic()
        self._arrivals = self._bad = self._bad_before = self._skipped_before = 0
        self._latencies: list[float] = []
        self._error = ""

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

    def report(self, camera: CameraSubscription, skipped: int) -> None:
        with self._lock:
            now = time.monotonic()
            seconds, arrivals, latencies = now - self._reported, self._arrivals, self._latencies
            self._reported, self._arrivals, self._latencies = now, 0, []
            newly_bad, self._bad_before = self._bad - self._bad_before, self._bad
        newly_skipped, self._skipped_before = skipped - self._skipped_before, skipped
        if newly_bad:
            level = DiagnosticStatus.ERROR if newly_bad + newly_skipped >= arrivals else DiagnosticStatus.WARN
            message = f"bad frames: {self._error}"
        elif now - self._last_arrival > SILENCE:
            level, message = (
                DiagnosticStatus.WARN,
                f"no frames on {camera.name}, which has {camera.publishers} publishers",
            )
        elif newly_skipped > arrivals / 10:
            level, message = DiagnosticStatus.WARN, "skipping frames to keep up with the camera"
        else:
            level, message = DiagnosticStatus.OK, "running"
        values = self._facts | {
            "input": camera.name,
            "input_publishers": str(camera.publishers),
            "input_reliability": camera.reliability.name.lower(),
            "input_hz": f"{arrivals / seconds:.1f}",
            "output_hz": f"{len(latencies) / seconds:.1f}",
            "median_latency_ms": f"{statistics.median(latencies) * 1e3:.1f}" if latencies else "",
            "skipped_frames": str(skipped),
            "bad_frames": str(self._bad),
        }
        name = self._node.get_fully_qualified_name()
        status = DiagnosticStatus(level=level, name=name.lstrip("/"), message=message, hardware_id=camera.name)
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
