"""What a video's colour tags mean, and its frames as BGR and back."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from uie_ros.errors import InputError
from uie_ros.kernels import yuv
from uie_ros.media.orientation import as_stored, upright

BT709, UNTAGGED, BT601, PQ = 1, 2, 6, 16  # numbers of ITU-T H.273, for matrices, primaries and transfer curves
_RED_AND_BLUE = {  # their shares of luma, for each matrix
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
PLANAR = {8: "yuv420p", 10: "yuv420p10le", 16: "yuv420p16le"}
_CAREFULLY = 0x2 | 0x2000 | 0x40000  # swscale's BILINEAR, FULL_CHR_H_INT and ACCURATE_RND; PyAV names them from 18


class Colours(NamedTuple):
    matrix: int = BT709
    range: int = ColorRange.MPEG
    primaries: int = BT709
    transfer: int = BT709

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Colours:
        """The frame's tags. Where it names no matrix, the one that players assume at its size."""
        if not is_yuv(frame):
            return cls(BT709, ColorRange.MPEG, frame.color_primaries, frame.color_trc)
        matrix = frame.colorspace
        if matrix in (0, UNTAGGED, 3):
            matrix = BT709 if frame.width >= 1280 or frame.height > 576 else BT601
        if matrix not in _RED_AND_BLUE:
            raise InputError(f"its colour matrix, number {matrix} of H.273, is not supported")
        levels = ColorRange.JPEG if frame.format.name.startswith("yuvj") else frame.color_range
        return cls(matrix, levels, frame.color_primaries, frame.color_trc)


def depth_of(frame: av.VideoFrame) -> int:
    return next((bits for bits in PLANAR if frame.format.components[0].bits <= bits), 16)


def frame_to_bgr(frame: av.VideoFrame, orientation: int, reformatter: VideoReformatter) -> np.ndarray:
    """Upright; uint16 if the frame has more than 8 bits."""
    colours, bits = Colours.of(frame), depth_of(frame)
    if is_yuv(frame) and frame.format.chroma_width(2) == 1:
        if frame.format.name not in (PLANAR[bits], "yuvj420p"):
            frame = reformatter.reformat(frame, format=PLANAR[bits], dst_color_range=colours.range)
        to_yuv = _to_yuv(colours, 255 if bits == 8 else 65535, bits)
        planes = [upright(plane, orientation) for plane in _planes(frame)]
        bgr = yuv.to_bgr(planes, np.linalg.inv(to_yuv)[:3])
    else:
        frame.colorspace = colours.matrix
        frame = reformatter.reformat(frame, format="bgr24" if bits == 8 else "bgr48le", interpolation=_CAREFULLY)
        bgr = upright(frame.to_ndarray(), orientation)
    if colours.transfer != PQ:
        return bgr
    return yuv.look_up(bgr, _pq_tables()[0] if bgr.itemsize == 2 else _pq_tables()[0][::257].copy())


def bgr_to_frame(bgr: np.ndarray, orientation: int, colours: Colours, bits: int) -> av.VideoFrame:
    """Undoes `frame_to_bgr`, into 4:2:0 with even sides."""
    if colours.transfer == PQ:
        bgr = yuv.look_up(bgr, _pq_tables()[1] if bgr.itemsize == 2 else _pq_tables()[1][::257].copy())
    matrix = _to_yuv(colours, np.iinfo(bgr.dtype).max, bits)[:3]
    planes = [as_stored(plane, orientation) for plane in yuv.to_yuv(bgr, matrix, bits)]
    frame = av.VideoFrame(planes[0].shape[1], len(planes[0]), PLANAR[bits])
    for target, plane in zip(_planes(frame), planes, strict=True):
        target[:] = plane
    return frame


def is_yuv(frame: av.VideoFrame) -> bool:
    return len(frame.format.components) >= 3 and not frame.format.is_rgb


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    kind = np.uint8 if depth_of(frame) == 8 else np.uint16
    return [np.frombuffer(memoryview(p), kind).reshape(p.height, -1)[:, : p.width] for p in frame.planes]


@cache
def _to_yuv(colours: Colours, white: int, bits: int) -> np.ndarray:
    """The 4x4 matrix from (b, g, r, 1), each up to `white`, to the levels of (Y, Cb, Cr, 1)."""
    red, blue = _RED_AND_BLUE[colours.matrix]
    luma = np.array([blue, 1 - red - blue, red])
    signals = np.stack([luma, (np.eye(3)[0] - luma) / (2 - 2 * blue), (np.eye(3)[2] - luma) / (2 - 2 * red)])
    step, full = 2 ** (bits - 8), colours.range == ColorRange.JPEG
    matrix = np.eye(4)
    matrix[:3, :3] = signals * (2**bits - 1 if full else np.array([[219], [224], [224]]) * step) / white
    matrix[:3, 3] = 0 if full else 16 * step, 128 * step, 128 * step
    return matrix


@cache
def _pq_tables() -> tuple[np.ndarray, np.ndarray]:
    """From 16-bit PQ to HLG, for a display of 1,000 cd/m2, and back. The constants are those of ITU-R BT.2100.

    HLG looks much like ordinary video, which is what the networks know. PQ looks flat and dim to them, and they would
    stretch it towards its white of 10,000 cd/m2.
    """
    levels = np.arange(65536)
    root = (levels / 65535) ** (1 / 78.84375)
    shown = 10 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    scene = 12 * shown ** (1 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(scene, 1) - 0.28466892) + 0.55991073
    hlg = 65535 * np.where(scene <= 1, np.sqrt(scene) / 2, bright)
    return hlg.clip(0, 65535).round().astype(np.uint16), np.interp(levels, hlg, levels).round().astype(np.uint16)
