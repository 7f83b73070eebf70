"""A real node in another process, with a camera and a viewer made of rclpy's ordinary messages."""

import array
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from geometry_msgs.msg import Vector3Stamped  # noqa: E402
from rcl_interfaces.srv import SetParametersAtomically  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from sensor_msgs.msg import CompressedImage, Image  # noqa: E402

from uie_ros.models.store import load_model, save_model  # noqa: E402
from uie_ros.nodes.profile import PROFILE_VARIABLE, use_profile  # noqa: E402

UIE = [sys.executable, "-m", "uie_ros"]
VIEWER = """
import sys, rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("viewer")
node.create_subscription(Image, sys.argv[1], lambda _: print(flush=True), 5, raw=True)
rclpy.spin(node)
"""


def image(frame, second, **fields):
    height, width, _ = frame.shape
    fields = {"height": height, "width": width, "encoding": "bgr8", "step": 3 * width} | fields
    message = Image(data=array.array("B", frame.tobytes()), **fields)
    message.header.stamp.sec, message.header.stamp.nanosec, message.header.frame_id = second, 123_456_789, "caméra"
    return message


def pixels(message):
    assert (message.encoding, message.step) == ("bgr8", 3 * message.width)
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)


def jpeg(frame, second):
    data = array.array("B", cv2.imencode(".jpg", frame)[1].tobytes())
    return CompressedImage(header=image(frame, second).header, format="rgb8; jpeg compressed bgr8", data=data)


def unpacked(message):
    assert message.format == "bgr8; jpeg compressed bgr8"
    return cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR)


def overflowing(folder, always=False):
    """A model file whose finite weights overflow on any picture with red in it, or `always`."""
    network, path = (
        load_model(Path(__file__).parent / "released/model_1_edge.safetensors"),
        folder / f"overflowing_{always}.safetensors",
    )
    if always:
        network.head.weight.fill_(3e38)
        network.head.bias.fill_(3e38)
    else:
        network.embed.weight[:, : network.config.patch**2] = 3e38
    save_model(network, path)
    return str(path)


def values(status):
    return {item.key: item.value for item in status.values}


class Rig:
    def __init__(self, log):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        self.namespace, self._log, self.process = f"/test_{uuid.uuid4().hex[:8]}", log, None
        # As the docs ask of a camera. Fast DDS reads its profile once in a process, so every rig has the same.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(PROFILE_VARIABLE, "")
            patch.delenv(PROFILE_VARIABLE)
            use_profile()
            self.node = rclpy.create_node("rig", namespace=self.namespace, context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self.frames, self.indices, self.statuses, self._beside = [], [], [], []
        self._clients, self._second = {}, 10**6
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._status, 10)

    def _status(self, report):
        self.statuses += [status for status in report.status if self.namespace[1:] in status.name]

    @property
    def log(self):
        return self._log.read_text()

    def run(self, command):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def _node_command(self, ros_arguments, namespace=""):
        return [*UIE, "node", "--ros-args", "-r", f"__ns:={self.namespace}{namespace}", *ros_arguments]

    def start(self, *ros_arguments):
        self.run(self._node_command(ros_arguments))

    def start_beside(self, *ros_arguments, namespace=""):
        """A node for the process under test to work with."""
        self._beside.append(subprocess.Popen(self._node_command(ros_arguments, namespace)))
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

    def status(self, condition=lambda status, facts: True):
        """The first report from now on that meets the condition."""
        self.statuses.clear()
        for number in range(120):
            self.until(lambda number=number: len(self.statuses) > number)
            if condition(status := self.statuses[number], values(status)):
                return status
        pytest.fail(f"{status}\n{self.log}")

    def ask(self, kind, service, **fields):
        """The future answer. A request is repeated, since DDS loses the answer to a client that it has yet to find."""
        if service not in self._clients:
            self._clients[service] = client = self.node.create_client(kind, f"enhancer/{service}")
            self.until(client.service_is_ready)
            answers = []
            while not any(answer.done() for answer in answers):
                assert len(answers) < 120, self.log
                answers.append(client.call_async(kind.Request()))
                self.pause(1, answers[-1].done)
        return self._clients[service].call_async(kind.Request(**fields))

    def begin_change(self, **settings):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in settings.items()]
        return self.ask(SetParametersAtomically, "set_parameters_atomically", parameters=parameters)

    def change(self, **settings):
        answer = self.begin_change(**settings)
        self.until(answer.done)
        return answer.result().result

    def pause(self, seconds, condition=lambda: False):
        end = time.monotonic() + seconds
        self.until(lambda: condition() or time.monotonic() > end)

    def listen(self, kind, topic, qos=100):
        heard = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(message), qos)
        return heard

    def insist(self, camera, message, heard):
        """Send `message`, with new stamps, until an answer is `heard`: DDS loses those before discovery has ended."""

        def answered():
            return heard and heard[-1].header == message.header

        for attempt in range(50):
            message.header.stamp.sec = self._second = self._second + 1
            camera.publish(message)
            self.pause(0.3 + 0.1 * attempt, answered)
            if answered():
                return heard[-1]
        pytest.fail(self.log)

    @contextmanager
    def other_viewer(self, camera, environment=None):
        """A reliable subscriber's process, once it has had a frame."""
        command = [sys.executable, "-c", VIEWER, f"{self.namespace}/camera/enhanced"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as viewer:
            try:
                os.set_blocking(viewer.stdout.fileno(), False)
                self.until(lambda: viewer.stdout.read() or camera.publish(image(np.zeros((2, 2, 3), np.uint8), 0)))
                yield viewer
            finally:
                viewer.send_signal(signal.SIGCONT)
                viewer.send_signal(signal.SIGINT)

    def clear(self):
        """Remove a test's cameras and viewers, so that the next can use the same node."""
        for publisher in [publisher for publisher in self.node.publishers if "/camera/" in publisher.topic_name]:
            self.node.destroy_publisher(publisher)
        for subscription in [viewer for viewer in self.node.subscriptions if "/camera/" in viewer.topic_name]:
            self.node.destroy_subscription(subscription)
        self.frames, self.indices = [], []

    def watch(self, topic="camera/enhanced"):
        self.frames, self.indices = self.listen(Image, topic), self.listen(Vector3Stamped, "camera/degradation")

    def camera(self, qos=100, topic="camera/image_raw"):
        """A publisher whose frames are known to come back on both topics."""
        camera, tiny, second = self.node.create_publisher(Image, topic, qos), np.zeros((2, 2, 3), np.uint8), 10**9

        def answered():
            return all(seen and seen[-1].header.stamp.sec == second for seen in (self.frames, self.indices))

        def followed():
            readers = self.node.get_subscriptions_info_by_topic(camera.topic_name)
            return any(reader.qos_profile.reliability == camera.qos_profile.reliability for reader in readers)

        self.until(followed)  # a frame may be lost as the node changes its subscription
        while not answered():
            second += 1
            assert second < 10**9 + 240, self.log
            camera.publish(image(tiny, second))
            self.pause(0.5, answered)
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
