"""Playing frames through a real enhancer node in another process, as a camera and a viewer would."""

from __future__ import annotations

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import Vector3Stamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from uie_ros.errors import InputError
from uie_ros.media.messages import decode_image, deserialise_image, make_header, serialise_image
from uie_ros.media.video import Timed
from uie_ros.nodes.process import tune_for_frames
from uie_ros.nodes.transport import DEGRADATION, INPUT, OUTPUT, frame_qos

START_TIMEOUT = 180.0  # seconds; the first start compiles the kernels
LEAD = 0.5  # seconds in which to open the footage, so that its first frames do not leave in a burst
LAST_FRAME_TIMEOUT = 5.0


@dataclass
class Playback:
    """Monotonic times by frame number, and the node's peak resident memory."""

    sent: dict[int, float] = field(default_factory=dict)
    received: dict[int, float] = field(default_factory=dict)
    resident_mb: float = 0

    def __str__(self) -> str:
        latencies = [(when - self.sent[number]) * 1e3 for number, when in self.received.items()]
        return (
            f"delivered   {len(self.received)} of {len(self.sent)} frames ({len(self.received) / len(self.sent):.1%})\n"
            f"frame rate  {_rate(self.received):.1f} Hz out, {_rate(self.sent):.1f} Hz in\n"
            f"latency     {statistics.median(latencies):.1f} ms median, {np.percentile(latencies, 95):.1f} ms 95th "
            "percentile, camera to viewer\n"
            f"memory      {self.resident_mb:.0f} MB resident in the node, at its peak"
        )


def _rate(times: dict[int, float]) -> float:
    return (len(times) - 1) / (max(times.values()) - min(times.values())) if len(times) > 1 else 0


@contextmanager
def _node_process(namespace: str, model: str, clarity: float) -> Iterator[subprocess.Popen[bytes]]:
    quoted = "'" + model.replace("'", "''") + "'"  # ROS reads a parameter's value as YAML
    settings = ["-r", f"__ns:={namespace}", "-r", "/diagnostics:=diagnostics", "-p", f"model:={quoted}"]
    settings += ["-p", f"clarity:={clarity:f}"]
    with subprocess.Popen([sys.executable, "-m", "uie_ros", "node", "--ros-args", *settings]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def play(
    frames: Iterable[Timed], keep: Callable[[int, np.ndarray], None], model: str = "sarm", clarity: float = 1.0
) -> Playback:
    """Publish `frames` at their own times, and hand each enhanced frame and its number to `keep`.

    Topics are private to this call and discovery stays on this host, so that a vehicle on the network is not disturbed.
    """
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    namespace, result = f"/uie_{uuid.uuid4().hex[:8]}", Playback()
    connected, finished = threading.Event(), threading.Event()

    def receive(serialised: bytes) -> None:
        now, image = time.monotonic(), deserialise_image(serialised)
        connected.set()
        if image.header.frame_id:
            keep(int(image.header.frame_id), decode_image(image))
            result.received[int(image.header.frame_id)] = now

    def spin() -> None:
        while not finished.is_set():
            executor.spin_once(0.1)

    def check() -> None:
        if process.poll() is not None or not viewer.is_alive():
            raise InputError("the node or the viewer stopped early; the reason is above")

    def wait(condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            check()
            time.sleep(0.02)
        return condition()

    with ExitStack() as stack:
        process = stack.enter_context(_node_process(namespace, model, clarity))
        tune_for_frames()
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        node, executor = rclpy.create_node("playback", namespace=namespace), SingleThreadedExecutor()
        stack.callback(node.destroy_node)
        node.create_subscription(Image, OUTPUT, receive, frame_qos(), raw=True)
        node.create_subscription(Vector3Stamped, DEGRADATION, lambda _: None, 10)  # the node's whole job
        camera = node.create_publisher(Image, INPUT, frame_qos())
        executor.add_node(node)
        viewer = threading.Thread(target=spin)
        viewer.start()
        stack.callback(viewer.join)
        stack.callback(finished.set)

        # Each side of DDS discovery ends in its own time, so only an answer shows that the whole path is up.
        probe = serialise_image(make_header(0, ""), np.zeros((1, 1, 3), np.uint8))
        if not wait(lambda: camera.publish(probe) or connected.is_set(), START_TIMEOUT):
            raise InputError(f"the node did not answer within {START_TIMEOUT:.0f} s")
        start, epoch = time.monotonic() + LEAD, time.time_ns()
        for number, (seconds, frame) in enumerate(frames):
            check()
            serialised = serialise_image(make_header(epoch + round(seconds * 1e9), str(number)), frame)
            time.sleep(max(start + seconds - time.monotonic(), 0))
            result.sent[number] = time.monotonic()
            camera.publish(serialised)
        wait(lambda: len(result.sent) - 1 in result.received, LAST_FRAME_TIMEOUT)
        check()
        status = Path(f"/proc/{process.pid}/status").read_text()
        result.resident_mb = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    if not result.received:
        raise InputError("no enhanced frame came back")
    return result
