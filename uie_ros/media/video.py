"""Reading and writing video files as timed BGR frames."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from uie_ros.errors import InputError
from uie_ros.files import atomically

Timed = tuple[float, np.ndarray]  # seconds from the first frame, and uint8 BGR pixels
TICK = Fraction(1, 90_000)
BT709 = 1  # FFmpeg's number for these primaries, this transfer curve and this matrix


def read_video(path: Path) -> Iterator[Timed]:
    """The frames, upright, with rising times. A frame without a usable time follows the last at the file's rate."""
    try:
        with av.open(str(path.absolute())) as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video")
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            period, start, seconds = 1 / float(stream.guessed_rate or 30), None, 0.0
            for frame in container.decode(stream):
                if start is None:
                    start = frame.time or 0
                else:
                    stated = (frame.time or 0) - start
                    seconds = stated if stated > seconds + TICK else seconds + period
                yield seconds, np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
            if start is None:
                raise InputError(f"{path} holds no frames")
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as a video: {error.strerror}") from error


def write_video(path: Path, frames: Iterable[Timed]) -> None:
    """An H.264 MP4 that browsers play, whole or not at all. Frames take the first one's size, rounded up to even."""
    frames = iter(frames)
    first = next(frames)
    height, width = (side + side % 2 for side in first[1].shape[:2])
    with (
        atomically(path) as scratch,
        av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", 30, {"crf": "18", "preset": "superfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = width, height, "yuv420p", TICK
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        for seconds, bgr in itertools.chain([first], frames):
            pixels: np.ndarray = cv2.resize(bgr, (width, height))
            frame = av.VideoFrame.from_ndarray(pixels, format="bgr24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            frame.pts, frame.time_base = round(seconds / TICK), TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def side_by_side(raw: np.ndarray, enhanced: np.ndarray) -> np.ndarray:
    """Both frames, labelled."""
    both, scale = np.hstack([raw, enhanced]), len(raw) / 720
    for label, left in (("camera", 0), ("enhanced", raw.shape[1])):
        corner = left + round(20 * scale), round(50 * scale)
        cv2.putText(
            both,
            label,
            corner,
            cv2.FONT_HERSHEY_SIMPLEX,
            1.2 * scale,
            (255,) * 3,
            max(round(2 * scale), 1),
            cv2.LINE_AA,
        )
    return both
