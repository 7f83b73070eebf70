"""Serialised `sensor_msgs/Image` messages to frames and back.

The node handles the serialised form because rclpy's message objects copy a frame several times more.
"""

from __future__ import annotations

import dataclasses
import struct
from typing import Any

import cv2
import numpy as np
from rosbags.image import image_to_cvimage
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from uie_ros.errors import InputError

IMAGE = "sensor_msgs/msg/Image"
_STORE = get_typestore(Stores.ROS2_HUMBLE)
_ALIASES = {"8UC1": "mono8", "8UC3": "bgr8"}
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4} | {
    f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")
}
_PACKED_YUV, _PLANAR_YUV = ("yuv422", "uyvy", "yuv422_yuy2", "yuyv"), ("nv12", "nv21")
_PIXEL_BYTES = (
    {f"{name}{bits}": channels * bits // 8 for name, channels in _CHANNELS.items() for bits in (8, 16)}
    | dict.fromkeys(_PACKED_YUV, 2)
    | dict.fromkeys(_PLANAR_YUV, 1)
)


def make_header(nanoseconds: int, frame_id: str) -> Any:
    stamp = _STORE.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
    return _STORE.types["std_msgs/msg/Header"](stamp, frame_id)


def nanoseconds(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def deserialise_image(serialised: bytes) -> Any:
    """The message, whose `data` is a view of `serialised`."""
    try:
        return _STORE.deserialize_cdr(serialised, IMAGE)
    except SerdeError as error:
        raise InputError(f"not a readable {IMAGE}: {error}") from error


def serialise_image(header: Any, bgr: np.ndarray) -> bytes:
    """A bgr8 message, with one copy of the pixels: they are its last field, so they follow an empty message's start."""
    height, width, _ = bgr.shape
    empty = _STORE.types[IMAGE](header, height, width, "bgr8", 0, 3 * width, np.empty(0, np.uint8))
    start = _STORE.serialize_cdr(empty, IMAGE, little_endian=True)[:-4]
    return b"".join([start, struct.pack("<I", bgr.size), np.ascontiguousarray(bgr).data])


def decode_image(message: Any) -> np.ndarray:
    """A deserialised message's pixels as uint8 BGR."""
    encoding = _ALIASES.get(message.encoding, message.encoding)
    if encoding not in _PIXEL_BYTES:
        raise InputError(f"encoding {encoding!r} is not supported; these are: {', '.join([*_PIXEL_BYTES, *_ALIASES])}")
    what, planar = f"a {message.width}x{message.height} {encoding} frame", encoding in _PLANAR_YUV
    rows, used = message.height * 3 // 2 if planar else message.height, message.width * _PIXEL_BYTES[encoding]
    if not rows or not used:
        raise InputError(f"{what} is empty")
    if (encoding in _PACKED_YUV + _PLANAR_YUV and message.width % 2) or (planar and message.height % 2):
        raise InputError(f"{what} has an odd size, which its encoding cannot hold")
    if message.step < used:
        raise InputError(f"{what} needs a step of at least {used}, not {message.step}")
    if len(message.data) != rows * message.step:
        raise InputError(f"{what} with step {message.step} needs {rows * message.step} bytes, not {len(message.data)}")
    data = np.ascontiguousarray(message.data.reshape(rows, message.step)[:, :used])  # rosbags-image ignores the step
    if encoding.endswith("16"):  # reduced here, since the library goes through float64
        words = data.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16, copy=False)
        data, encoding = cv2.convertScaleAbs(words, alpha=1 / 257), encoding.replace("16", "8")
    tight = dataclasses.replace(message, encoding=encoding, height=rows, data=data, is_bigendian=0)
    return image_to_cvimage(tight, "bgr8")
