"""A camera and subscribers for the perception nodes, on the rig."""

import time

import numpy as np
from rig import UIE, image
from sensor_msgs.msg import Image

DATATYPES = {2: "u1", 5: "<i4", 6: "<u4", 7: "<f4"}  # from PointField.msg


def table(cloud):
    formats = [(DATATYPES[field.datatype], (field.count,) * (field.count > 1)) for field in cloud.fields]
    names, offsets = zip(*((field.name, field.offset) for field in cloud.fields), strict=True)
    assert (cloud.height, cloud.row_step, len(cloud.data)) == (1, *[cloud.width * cloud.point_step] * 2)
    layout = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": cloud.point_step})
    return np.frombuffer(bytes(cloud.data), layout)


def plane(message):
    assert (message.encoding, message.step) == ("mono8", message.width)
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width)


def start(rig, kind, *parameters):
    settings = [word for parameter in parameters for word in ("-p", parameter)]
    rig.run([*UIE, "perceive", kind, "--ros-args", "-r", f"__ns:={rig.namespace}", *settings])


class Listener:
    """Once made, its frames are known to come back on every one of `topics`."""

    def __init__(self, rig, topics, source="camera/enhanced", qos=100):
        self.rig, self.heard, self.second = rig, {topic: [] for topic in topics}, 0
        self.subscriptions = [
            rig.node.create_subscription(kind, topic, lambda message, t=topic: self.heard[t].append(message), 100)
            for topic, kind in topics.items()
        ]
        self.camera = rig.node.create_publisher(Image, source, qos)
        while not self.answered():
            assert self.second < 400, rig.log
            self.send(np.zeros((2, 2, 3), np.uint8))
            rig.until(lambda retry=time.monotonic() + 0.3: self.answered() or time.monotonic() > retry)  # noqa: B008

    def send(self, frame, **fields):
        self.second += 1
        message = image(frame, self.second, **fields)
        self.header = message.header
        self.camera.publish(message)

    def answered(self):
        return all(heard and heard[-1].header == self.header for heard in self.heard.values())

    def exchange(self, frame):
        """The answer on each topic, which bears the frame's header."""
        self.send(frame)
        self.rig.until(self.answered)
        return [heard[-1] for heard in self.heard.values()]
