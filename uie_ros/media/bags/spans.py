"""Reading a file span by span, whether or not its index survives. ROS 1 bags, MCAPs and broken databases share this."""

from __future__ import annotations

import bz2
import heapq
import os
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from uie_ros.media.bags.model import LARGEST, Damage, Message, Part, Topic

MOST_OPEN = 64  # spans that overlap in time; beyond this, order gives way to memory
BLOCK = 4096  # so many zeros at the end of an unfinished file were never written
SPAN = 1 << 20  # bytes in a span, where we choose
UNREADABLE = (Damage, struct.error, LookupError, UnicodeDecodeError)


class Span(NamedTuple):
    start: int  # the time of its earliest message
    offset: int
    length: int
    channels: tuple[int, ...] = ()  # those with a message in it; empty if unknown


class SpannedPart(Part):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._channels: dict[int, Topic] = {}
        self._spans: list[Span] = []
        self._end = path.stat().st_size

    def _load(self, file: BinaryIO, span: Span) -> Iterator[Message]:
        """The span's messages, up to any damage. Topics that it defines go into `_channels`."""
        raise NotImplementedError

    def _define(self, channel: int, topic: Topic) -> None:
        self.counts[self._channels.setdefault(channel, topic)] += 0

    def _bytes(self, file: BinaryIO, offset: int, length: int) -> memoryview:
        """Fewer than `length` if the file is cut."""
        length = min(length, self._end - offset)
        if length > LARGEST or offset < 0:
            raise Damage
        if length <= 0:
            return memoryview(b"")
        file.seek(offset)
        return memoryview(file.read(length))

    def _scan(self, file: BinaryIO, places: Iterable[tuple[int, int]]) -> int:
        """Build the index by reading each (offset, length). Returns the time of the last message."""
        last, damaged, latest = 0, 0, False
        for offset, length in places:
            damaged += latest  # the last span's damage is the cut itself
            messages, latest = self._salvage(file, Span(0, offset, length))
            if messages:
                self.counts.update(message.topic for message in messages)
                self._spans.append(Span(messages[0].time, offset, length))
                last = max(last, messages[-1].time)
        if damaged or (latest and self._closed()):
            self.problems.append(f"{self.path.name}: messages are missing from damaged chunks")
        return last

    def _closed(self) -> bool:
        """Whether the scan reached the proper end of the messages."""
        return False

    def _salvage(self, file: BinaryIO, span: Span) -> tuple[list[Message], bool]:
        """The span's intact messages in order of time, and whether it is damaged."""
        messages, damaged = [], True
        with suppress(*UNREADABLE):
            for message in self._load(file, span):
                messages.append(message)
            damaged = False
        return sorted(messages, key=lambda message: message.time), damaged

    def _read(self, topics: Collection[Topic]) -> Iterator[Message]:
        wanted = {channel for channel, topic in self._channels.items() if topic in topics}
        waiting: list[tuple[int, int, Message, Iterator[Message]]] = []  # each open span's next message

        def advance(offset: int, rest: Iterator[Message]) -> None:
            if message := next(rest, None):
                heapq.heappush(waiting, (message.time, offset, message, rest))

        def until(time: float, most_open: int) -> Iterator[Message]:
            while waiting and (waiting[0][0] < time or len(waiting) >= most_open):
                _, offset, message, rest = heapq.heappop(waiting)
                yield message
                advance(offset, rest)

        with self.path.open("rb") as file:
            for span in sorted(set(self._spans)):
                if not span.channels or wanted.intersection(span.channels):
                    yield from until(span.start, MOST_OPEN)
                    advance(span.offset, iter([m for m in self._salvage(file, span)[0] if m.topic in topics]))
        yield from until(0, 1)


def written_size(file: BinaryIO) -> int:
    """Without the zeros with which a file system fills what a power loss kept it from writing."""
    end = size = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(end - SPAN, 0))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= BLOCK else size


def inflate(data: bytes | memoryview, compression: str, size: int) -> memoryview:
    """What is said to be `size` bytes. If `data` is cut, as many as it still gives."""
    room = min(size, LARGEST) + 1  # one more, so that the stream's own checksum is reached
    try:
        if compression == "zstd":
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(room)
        elif compression == "lz4":
            data = lz4.frame.LZ4FrameDecompressor().decompress(bytes(data), room)
        elif compression == "bz2":
            data = bz2.BZ2Decompressor().decompress(data, room)
        elif compression:
            raise Damage(f"its compression, {compression!r}, is unknown")
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise Damage(str(error)) from error
    return memoryview(data)


def take(data: memoryview, offset: int) -> tuple[memoryview, int]:
    """The bytes that follow their uint32 length at `offset`, and the offset after them."""
    end = offset + 4 + struct.unpack_from("<I", data, offset)[0]
    if end > len(data):
        raise Damage
    return data[offset + 4 : end], end
