"""A real node in another process, with a camera and a viewer made of rclpy's ordinary messages."""

import array
import os
import signal
import subprocess
import sys
import time
import uuid

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from geometry_msgs.msg import Vector3Stamped  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402

UIE = [sys.executable, "-m", "uie_ros"]


def image(frame, second, **fields):
    height, width, _ = frame.shape
    fields = {"height": height, "width": width, "encoding": "bgr8", "step": 3 * width} | fields
    message = Image(data=array.array("B", frame.tobytes()), **fields)
    message.header.stamp.sec, message.header.stamp.nanosec, message.header.frame_id = second, 123_456_789, "caméra"
    return message


def pixels(message):
    assert (message.encoding, message.step) == ("bgr8", 3 * message.width)
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)


class Rig:
    def __init__(self, log):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        self.namespace, self._log, self.process = f"/test_{uuid.uuid4().hex[:8]}", log, None
        self.node = rclpy.create_node("rig", namespace=self.namespace, context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self.frames, self.indices, self.statuses, self._beside = [], [], [], []
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._status, 10)

    def _status(self, report):
        self.statuses += [status for status in report.status if self.namespace[1:] in status.name]

    @property
    def log(self):
        return self._log.read_text()

    def run(self, command):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def _node_command(self, ros_arguments):
        return [*UIE, "node", "--ros-args", "-r", f"__ns:={self.namespace}", *ros_arguments]

    def start(self, *ros_arguments):
        self.run(self._node_command(ros_arguments))

    def start_beside(self, *ros_arguments):
        """A node for the process under test to work with."""
        self._beside.append(subprocess.Popen(self._node_command(ros_arguments)))
        return self._beside[-1]

    def finish(self, seconds=120):
        """Listen until the process ends by itself, and return its status."""
        deadline = time.monotonic() + seconds
        while self.process.poll() is None:
            assert time.monotonic() < deadline, self.log
            self._executor.spin_once(0.02)
        for _ in range(100):
            self._executor.spin_once(0)
        return self.process.returncode

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None, self.log
            self._executor.spin_once(0.02)

    def watch(self, topic="camera/enhanced"):
        self.node.create_subscription(Image, topic, lambda message: self.frames.append(message), 100)
        self.node.create_subscription(Vector3Stamped, "camera/degradation", lambda v: self.indices.append(v), 100)

    def camera(self, qos=100, topic="camera/image_raw"):
        """A publisher whose frames are known to come back on both topics."""
        camera, tiny, second = self.node.create_publisher(Image, topic, qos), np.zeros((2, 2, 3), np.uint8), 10**9

        def answered():
            return all(seen and seen[-1].header.stamp.sec == second for seen in (self.frames, self.indices))

        while not answered():
            second += 1
            assert second < 10**9 + 240, self.log
            camera.publish(image(tiny, second))
            self.until(lambda retry=time.monotonic() + 0.5: answered() or time.monotonic() > retry)  # noqa: B008
        self.frames.clear()
        self.indices.clear()
        return camera

    def exchange(self, camera, message):
        camera.publish(message)
        self.until(lambda: all(seen and seen[-1].header == message.header for seen in (self.frames, self.indices)))
        return pixels(self.frames[-1])

    def interrupt(self):
        """Ctrl-C, as a terminal sends it."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)

    def close(self):
        if self.process and self.process.poll() is None:
            self.interrupt()
        for process in self._beside:
            process.terminate()
            process.wait(60)
        self._executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()
