"""Writing H.264 that browsers play."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer

from uie_ros.errors import InputError
from uie_ros.files import atomically
from uie_ros.media.video.colours import PLANAR, Colours, bgr_to_frame

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
MOST_BITS_PER_PIXEL = 0.25
LOWEST_CAP, HIGHEST_CAP = 8_000_000, 300_000_000  # the highest is that of H.264's level 5.2
LONGEST_SIDE = 16384  # that x264 takes


def x264_settings(width: int, height: int, rate: Fraction) -> dict[str, str]:
    """Constant quality, up to a cap on bits a second: enhancing raises a dark scene's noise, which costs many."""
    cap = str(min(max(round(MOST_BITS_PER_PIXEL * width * height * rate), LOWEST_CAP), HIGHEST_CAP))
    return {"preset": "superfast", "crf": "18", "maxrate": cap, "bufsize": cap}


@contextmanager
def new_video(path: Path) -> Iterator[OutputContainer]:
    """A file of the kind that its name says, whole or not at all."""
    if not (name := CONTAINERS.get(path.suffix.lower())):
        raise InputError(f"a video's name must end in {', '.join(CONTAINERS)}, and {path.name} does not")
    # The index goes first, so that playing need not wait for the download; tracks start on a 90 kHz clock, not 1 kHz.
    options = {} if name == "matroska" else {"movflags": "faststart", "movie_timescale": "90000"}
    with atomically(path) as scratch:
        container = av.open(str(scratch.absolute()), "w", name, container_options=options)
        try:
            yield container
        except BaseException:
            scratch.unlink(missing_ok=True)  # or closing would first rewrite all of it, to move the index
            with suppress(av.FFmpegError):
                container.close()
            raise
        container.close()


class Encoder:
    """A video track that takes upright BGR, and stores it in that `orientation` at the size of `first`."""

    def __init__(
        self,
        container: OutputContainer,
        first: np.ndarray,
        time_base: Fraction,
        rate: Fraction,
        colours: Colours,
        *,
        orientation: int = 1,
        bits: int = 8,
    ) -> None:
        self._container, self._time_base, self._size = container, time_base, (first.shape[1], len(first))
        self._form, self._durations = (orientation, colours, bits), dict[int | None, int]()
        width, height = (side + side % 2 for side in self._size[:: -1 if orientation >= 5 else 1])
        if max(width, height) > LONGEST_SIDE:
            raise InputError(f"H.264 takes sides of up to {LONGEST_SIDE} pixels, not {width}x{height}")
        settings = x264_settings(width, height, rate)
        self.stream = container.add_stream("libx264", rate, settings, width=width, height=height, time_base=time_base)
        codec = self.stream.codec_context
        codec.pix_fmt, codec.thread_type = PLANAR[bits], "FRAME"
        codec.colorspace, codec.color_range, codec.color_primaries, codec.color_trc = colours

    def write(self, bgr: np.ndarray, time: int, duration: int) -> None:
        """Times are in units of the time base, and rise."""
        if bgr.shape[1::-1] != self._size:
            bgr = cv2.resize(bgr, self._size)
        frame = bgr_to_frame(bgr, *self._form)
        frame.pts, frame.time_base, self._durations[time] = time, self._time_base, duration
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)
