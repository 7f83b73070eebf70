"""Reading and writing video files as timed BGR frames."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from uie_ros.errors import InputError
from uie_ros.media.comparison import side_by_side
from uie_ros.media.depth import eight_bit
from uie_ros.media.video.clock import TICK
from uie_ros.media.video.colours import Colours
from uie_ros.media.video.reader import Reader
from uie_ros.media.video.writer import Encoder, new_video

__all__ = ["Timed", "read_video", "side_by_side", "write_video"]
Timed = tuple[float, np.ndarray]  # seconds from the first frame, and uint8 BGR pixels
RATE = Fraction(30)  # only the last frame's duration depends on it

log = logging.getLogger(__name__)


def read_video(path: Path, *, strict: bool = False) -> Iterator[Timed]:
    """The intact frames, upright, with rising times. Damage is logged after the last, or if `strict` raised there."""
    with Reader(path) as video:
        start = None
        for frame in video.read():
            if isinstance(frame, av.VideoFrame) and frame.pts is not None:
                start = frame.pts if start is None else start
                yield float((frame.pts - start) * video.time_base), eight_bit(video.bgr(frame))
    if video.problems and strict:
        raise InputError("; ".join(video.problems))
    for problem in video.problems:
        log.warning("%s", problem)


def write_video(path: Path, frames: Iterable[Timed]) -> None:
    """H.264 that browsers play, whole or not at all. Frames take the first one's size, rounded up to even."""
    frames = iter(frames)
    first = next(frames)
    with new_video(path) as container:
        encoder = Encoder(container, first[1], TICK, RATE, Colours())
        for seconds, bgr in itertools.chain([first], frames):
            encoder.write(bgr, round(seconds / TICK), round(1 / (RATE * TICK)))
        encoder.finish()
