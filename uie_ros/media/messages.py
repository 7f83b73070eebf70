"""Serialised `sensor_msgs/Image` and `CompressedImage` messages, of ROS 2 or ROS 1, to frames and back.

The node handles the serialised form because rclpy's message objects copy a frame several times more.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from rosbags.image import image_to_cvimage
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from uie_ros.errors import InputError
from uie_ros.limits import check_size
from uie_ros.media.depth import eight_bit
from uie_ros.media.headers import read_header

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INDICES = "geometry_msgs/msg/Vector3Stamped"
JPEG_QUALITY = 95
_ALIASES = {"8UC1": "mono8", "8UC3": "bgr8"}
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4} | {
    f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")
}
_PACKED_YUV, _PLANAR_YUV = ("yuv422", "uyvy", "yuv422_yuy2", "yuyv"), ("nv12", "nv21", "nv24")
_PIXEL_BYTES = (
    {f"{name}{bits}": channels * bits // 8 for name, channels in _CHANNELS.items() for bits in (8, 16)}
    | dict.fromkeys(_PACKED_YUV, 2)
    | dict.fromkeys(_PLANAR_YUV, 1)
)
_CODECS: dict[bytes, Any] = {
    b"\xff\xd8": JpegImageFile,
    b"\x89P": PngImageFile,
    b"II": TiffImageFile,
    b"MM": TiffImageFile,
}
_NOT_PICTURES = re.compile(
    r"compressedDepth|^(16[US]|32[FS]|64F)C|\b(h\.?26[45]|hevc|av1|vp[89]|theora)\b", re.IGNORECASE
)
_BT601 = np.array([[1.164, 2.018, 0], [1.164, -0.391, -0.813], [1.164, 0, 1.596]])  # limited range, as OpenCV's NV12
_YUV_TO_BGR = np.column_stack([_BT601, -_BT601 @ (16, 128, 128)])


@cache
def type_store(*, ros1: bool = False) -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)


def make_header(nanoseconds: int, frame_id: str) -> Any:
    types: Any = type_store().types
    return types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9)), frame_id)


def nanoseconds(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def stream_time(header: Any, arrival: float) -> float:
    """The seconds by which a frame is smoothed: its stamp or, since some drivers never set one, its `arrival`."""
    return nanoseconds(header) / 1e9 or arrival


def deserialise_image(serialised: bytes | memoryview, kind: str = IMAGE, *, ros1: bool = False) -> Any:
    """The message, whose `data` is a view of `serialised`."""
    read = type_store(ros1=True).deserialize_ros1 if ros1 else type_store().deserialize_cdr
    try:
        return read(memoryview(serialised), kind)
    except SerdeError as error:
        raise InputError(f"not a readable {kind}: {error}") from error


def _serialise(kind: str, header: Any, *fields: Any) -> bytes:
    """For the ROS that `header` came from."""
    if hasattr(header, "seq"):
        store = type_store(ros1=True)
        return bytes(store.serialize_ros1(store.types[kind](header, *fields), kind))
    return bytes(type_store().serialize_cdr(type_store().types[kind](header, *fields), kind, little_endian=True))


def _with_data(kind: str, header: Any, fields: Sequence[Any], data: np.ndarray) -> bytes:
    """With one copy of `data`: it is the last field, so it follows an empty message's start."""
    start = _serialise(kind, header, *fields, np.empty(0, np.uint8))[:-4]
    return b"".join([start, struct.pack("<I", data.size), np.ascontiguousarray(data).data])


def serialise_image(header: Any, bgr: np.ndarray) -> bytes:
    height, width, _ = bgr.shape
    return _with_data(IMAGE, header, (height, width, "bgr8", 0, 3 * width), bgr)


def serialise_jpeg(header: Any, bgr: np.ndarray, quality: int = JPEG_QUALITY) -> bytes:
    if max(bgr.shape) > 65500:
        raise InputError(f"a JPEG cannot be {bgr.shape[1]}x{bgr.shape[0]}")
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return _with_data(COMPRESSED, header, ["bgr8; jpeg compressed bgr8"], jpeg)


def serialise_indices(header: Any, indices: Sequence[float]) -> bytes:
    return _serialise(INDICES, header, type_store().types["geometry_msgs/msg/Vector3"](*indices))


def foreign_encoding(message: Any) -> str:
    """A deserialised message's encoding if that is depth, video or otherwise no picture that we read; else empty."""
    if hasattr(message, "format"):
        return message.format if _NOT_PICTURES.search(message.format) else ""
    return "" if message.encoding in _PIXEL_BYTES or message.encoding in _ALIASES else message.encoding or "(none)"


def decode_image(message: Any) -> np.ndarray:
    """A deserialised message's pixels as uint8 BGR."""
    return _decode_compressed(message) if hasattr(message, "format") else _decode_raw(message)


def _decode_raw(message: Any) -> np.ndarray:
    encoding = _ALIASES.get(message.encoding, message.encoding)
    if encoding not in _PIXEL_BYTES:
        raise InputError(f"encoding {encoding!r} is not supported; these are: {', '.join([*_PIXEL_BYTES, *_ALIASES])}")
    width, height = message.width, message.height
    what, halved = f"a {width}x{height} {encoding} frame", encoding in ("nv12", "nv21")
    rows, used = height * 3 // (1 + halved) if encoding in _PLANAR_YUV else height, width * _PIXEL_BYTES[encoding]
    if not rows or not used:
        raise InputError(f"{what} is empty")
    if ((halved or encoding in _PACKED_YUV) and width % 2) or (halved and height % 2):
        raise InputError(f"{what} has an odd size, which its encoding cannot hold")
    if message.step < used:
        raise InputError(f"{what} needs a step of at least {used}, not {message.step}")
    if len(message.data) != rows * message.step:
        raise InputError(f"{what} with step {message.step} needs {rows * message.step} bytes, not {len(message.data)}")
    check_size(width, height)
    padded = message.data.reshape(rows, message.step)
    if encoding == "nv24":  # its rows of U and V are twice as long, padding included
        chroma = padded[height:].reshape(height, message.step, 2)
        return cv2.transform(np.dstack([padded[:height, :width], chroma[:, :width]]), _YUV_TO_BGR)
    data = np.ascontiguousarray(padded[:, :used])  # rosbags-image ignores the step
    if encoding.endswith("16"):  # reduced here, since the library goes through float64
        words = data.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16, copy=False)
        data, encoding = eight_bit(words), encoding.replace("16", "8")
    return _to_bgr(data, rows, width, encoding)


def _to_bgr(data: np.ndarray, rows: int, width: int, encoding: str) -> np.ndarray:
    tight: Any = SimpleNamespace(height=rows, width=width, encoding=encoding, is_bigendian=0, data=data)
    return image_to_cvimage(tight, "bgr8")


def _decode_compressed(message: Any) -> np.ndarray:
    what, data = f"a {message.format!r} frame", message.data.tobytes()
    if foreign_encoding(message) or data[:2] not in _CODECS:
        raise InputError(f"{what} is not a JPEG, PNG or TIFF picture")
    try:
        header = read_header(_CODECS[data[:2]], data)
    except InputError:
        raise
    except (SyntaxError, OSError, ValueError) as error:
        raise InputError(f"{what} is damaged: {error}") from error
    jpeg = header.format == "JPEG"
    try:
        pixels = cv2.imdecode(message.data, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{what} is damaged or cut short")
    pixels = eight_bit(pixels)
    if pixels.ndim == 2:
        bayer = re.search(r"bayer_(rggb|bggr|gbrg|grbg)", message.format)
        encoding = f"{bayer[0]}8" if bayer else "mono8"
    else:
        encoding = ("rgb" if "compressed rgb" in message.format and not jpeg else "bgr") + "a8"[pixels.shape[2] == 3 :]
    return _to_bgr(pixels, len(pixels), pixels.shape[1], encoding)
