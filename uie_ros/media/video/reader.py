"""Reading what is intact of a video file, and telling what is not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition, Stream
from av.video.reformatter import VideoReformatter

from uie_ros.errors import InputError
from uie_ros.limits import MAX_PIXELS, check_size
from uie_ros.media.orientation import of_display_matrix
from uie_ros.media.video.clock import TICK, Clock
from uie_ros.media.video.colours import Colours, frame_to_bgr

FASTEST = 1000  # frames a second; a "rate" from here up is a clock's resolution
SLACK = 0.25  # seconds by which a whole file may fall short of its stated length
_TEXT = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these as a terminal does


class Reader:
    """A context manager. `problems` is complete once `read` has run out."""

    def __init__(self, path: Path) -> None:
        self.path, self.orientation = path, 1
        self.problems: list[str] = []
        self.display_matrix: list[int] | None = None
        self._reformatter = VideoReformatter()
        try:
            self.container = av.open(
                str(path.absolute()), options={"max_pixels": str(MAX_PIXELS)}, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            raise self._unreadable(_why_not(path, error)) from error
        try:
            self.stream = self._choose_stream()
        except InputError as error:
            self.container.close()
            raise self._unreadable(error) from error
        self.time_base = Fraction(self.stream.time_base or TICK)
        rates = self.stream.guessed_rate, self.stream.average_rate
        self.rate = next((Fraction(rate) for rate in rates if rate and rate < FASTEST), Fraction(30))

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def expected_frames(self) -> int | None:
        return self.stream.frames or round((self.container.duration or 0) / av.time_base * self.rate) or None

    def bgr(self, frame: av.VideoFrame) -> np.ndarray:
        """Upright; uint16 if the video has more than 8 bits."""
        return frame_to_bgr(frame, self.orientation, self._reformatter)

    def read(self, others: Sequence[Stream] = ()) -> Iterator[av.VideoFrame | av.Packet]:
        """The intact frames, with rising times, among the packets of the `others`."""
        clock, period = Clock(self.time_base), max(round(1 / (self.rate * self.time_base)), 1)
        frames = damaged = 0
        for packet in self._packets():
            if packet.stream is not self.stream:
                if packet.stream in others and packet.size and not packet.is_corrupt:
                    yield packet
                continue
            decoded, failed = self._decode(packet)
            damaged += failed
            for frame in decoded:
                if frame.is_corrupt:
                    damaged += 1
                    continue
                if not frames:
                    self._learn_from(frame)
                frames += 1
                # AVI stores only the order of decoding, from which FFmpeg's guesses come out shuffled.
                frame.pts = clock(frame.dts if self.container.format.name == "avi" else frame.pts, period)
                frame.duration = frame.duration or period
                yield frame
        if not frames:
            raise self._unreadable("it holds no intact frames")
        if damaged:
            self.problems.append(f"{self.path}: left out {damaged} damaged frames; those after each may show marks")

    def _decode(self, packet: av.Packet) -> tuple[list[av.VideoFrame], bool]:
        if packet.is_corrupt:
            return [], True
        try:
            return self.stream.decode(packet), False
        except av.FFmpegError:
            return [], True

    def _packets(self) -> Iterator[av.Packet]:
        """Of every stream, ending with the empty packet that drains the decoder."""
        reached = 0.0
        try:
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                    reached = max(reached, float((time + (packet.duration or 0)) * packet.time_base))
                yield packet
        except av.FFmpegError as error:
            self.problems.append(f"{self.path} cannot be read beyond {reached:.1f} s: {error.strerror}")
        else:
            if (stated := self._length_if_cut(reached)) is not None:
                self.problems.append(f"{self.path} is cut short: it ends after {reached:.1f} of {stated:.1f} s")
        last: av.Packet = av.Packet()
        last.stream, last.time_base = self.stream, self.time_base
        yield last

    def _length_if_cut(self, reached: float) -> float | None:
        """The seconds that the header promises, if the file has less. A bare or MPEG-TS stream promises nothing."""
        name, stated = self.container.format.name, (self.container.duration or 0) / av.time_base
        if name.startswith("mov"):
            last = self.stream.index_entries[-1:]
            return stated if last and last[0].pos + last[0].size > self.path.stat().st_size else None
        if name == "avi":
            stated = float(self.stream.frames * self.time_base)
        return stated if name.startswith(("avi", "matroska")) and reached < stated - SLACK - 1 / self.rate else None

    def _choose_stream(self) -> av.VideoStream:
        streams = [s for s in self.container.streams.video if Disposition.attached_pic not in s.disposition]
        if not streams or self.container.format.name in _TEXT:
            raise InputError("it holds no video")
        if not (known := [stream for stream in streams if stream.codec_context]):
            raise InputError("there is no decoder for its codec")
        stream = max(known, key=lambda stream: stream.width * stream.height)
        check_size(stream.width, stream.height)
        stream.codec_context.thread_type = "AUTO"
        return stream

    def _learn_from(self, first: av.VideoFrame) -> None:
        try:
            Colours.of(first)
        except InputError as error:
            raise self._unreadable(error) from error
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            self.display_matrix = np.frombuffer(bytes(matrix), np.int32).tolist()
            self.orientation = of_display_matrix(self.display_matrix)

    def _unreadable(self, cause: object) -> InputError:
        return InputError(f"{self.path} cannot be read as a video: {cause}")


def _why_not(path: Path, error: av.FFmpegError) -> str:
    if isinstance(error, av.InvalidDataError):
        with path.open("rb") as file:
            if file.read(8).endswith(b"ftyp"):
                return "its index is missing or damaged, as when a recording loses power before it is closed"
    return str(error.strerror)
