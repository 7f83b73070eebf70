"""A sqlite3 bag that was never closed, read page by page as sqlite.org/fileformat.html describes them.

SQLite reaches rows through interior pages, which it writes last, so a cut can hide every row from it. It would also
write beside the input to replay a log. A recorder only appends, so each row that is whole on disk is a true one.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from uie_ros.media.bags.model import LARGEST, Damage, Message
from uie_ros.media.bags.spans import SPAN, UNREADABLE, Span, SpannedPart, written_size
from uie_ros.media.bags.sqlite import is_packed, topics_from

LEAF = 13  # the first byte of a page of rows
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_LOG_HEADER, _FRAME_HEADER = 32, 24


def _varint(data: bytes | memoryview, offset: int) -> tuple[int, int]:
    value = 0
    for end in range(offset, offset + 8):
        value = value << 7 | data[end] & 127
        if data[end] < 128:
            return value, end + 1
    return value << 8 | data[offset + 8], offset + 9


def _columns(record: bytes) -> list[Any]:
    start, offset = _varint(record, 0)
    columns: list[Any] = []
    header_end, view = start, memoryview(record)
    while offset < header_end:
        code, offset = _varint(record, offset)
        size = (code - 12) // 2 if code >= 12 else _INTEGER_SIZES.get(code, 0)
        value, start = view[start : start + size], start + size
        if code >= 12:
            columns.append(str(value, "utf-8") if code % 2 else value)
        else:
            columns.append({0: None, 9: 1}.get(code, int.from_bytes(value, "big", signed=True)))
    if start != len(record):
        raise Damage
    return columns


def _log_frames(log: Path) -> dict[int, int]:
    """Where a write-ahead log has each page's newest copy, up to the first frame that is torn or left over."""
    places: dict[int, int] = {}
    with suppress(FileNotFoundError, struct.error), log.open("rb") as file:
        header = file.read(_LOG_HEADER)
        magic, _, size, _, *salts, low, high = struct.unpack(">8I", header)
        while len(frame := file.read(_FRAME_HEADER + min(size, 1 << 16))) == _FRAME_HEADER + size:
            for even, odd in struct.iter_unpack(">II" if magic & 1 else "<II", frame[:8] + frame[_FRAME_HEADER:]):
                low = (low + even + high) & 0xFFFFFFFF
                high = (high + odd + low) & 0xFFFFFFFF
            number, _, *checks = struct.unpack_from(">6I", frame)
            if checks != [*salts, low, high]:
                break
            places[number] = file.tell() - size
    return places


class PagesPart(SpannedPart):
    storage = "sqlite3"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._log = path.with_name(f"{path.name}-wal")
        self._logged = _log_frames(self._log)
        with path.open("rb") as file:
            size, _, _, reserved = struct.unpack(">HBBB", self._bytes(file, 16, 5))
            self._size = 1 << 16 if size == 1 else size
            if self._size < 512:
                raise Damage
            self._usable = self._size - reserved
            self._end = written_size(file)
            self._pages, run = max([-(-self._end // self._size), *self._logged]), SPAN // self._size
            places = [(first, run) for first in range(2, self._pages + 1, run)]
            topics, definitions = [], []
            for first, _ in places:
                for row in self._rows(file, range(first, first + run), texts=True):
                    if len(row) >= 4 and row[3] == "cdr":
                        topics.append(row)
                    elif len(row) == 5:
                        definitions.append(row)
            for channel, topic in topics_from(topics, definitions).items():
                self._define(channel, topic)
            if not topics:
                raise Damage("it holds no table of topics")
            self._cut_off(self._scan(file, places))

    def _page(self, file: BinaryIO, number: int) -> memoryview:
        """Short if the file is cut within or before it."""
        if number not in self._logged:
            return self._bytes(file, (number - 1) * self._size, self._usable)
        with self._log.open("rb") as log:
            log.seek(self._logged[number])
            return memoryview(log.read(self._usable))

    def _rows(self, file: BinaryIO, numbers: range, *, texts: bool) -> Iterator[list[Any]]:
        """The whole rows on these pages, from the tables of text or from the others. The first column is the id."""
        for number in numbers:
            page = self._page(file, number)
            if len(page) < 8 or page[0] != LEAF:
                continue
            for cell in range(min(int.from_bytes(page[3:5], "big"), self._size // 2)):
                with suppress(*UNREADABLE):
                    size, offset = _varint(page, struct.unpack_from(">H", page, 8 + 2 * cell)[0])
                    row, offset = _varint(page, offset)
                    first_type = _varint(page, offset)[1]
                    if page[first_type] or (page[first_type + 1] >= 13) != texts:
                        break  # another table's page
                    columns = _columns(self._record(file, page, offset, size))[1:]
                    if all(isinstance(column, str) for column in columns) == texts:
                        yield [row, *columns]

    def _record(self, file: BinaryIO, page: memoryview, offset: int, size: int) -> bytes:
        """What does not fit its page continues in a chain of others."""
        room, most, least = self._usable - 4, self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        local = size if size <= most else least + (size - least) % room
        local = least if local > most else local
        pieces, link = [page[offset : offset + local]], page[offset + local :]
        if size > min(LARGEST, self._pages * self._size):
            raise Damage
        for done in range(local, size, room):
            link = self._page(file, struct.unpack_from(">I", link)[0])
            pieces.append(link[4 : 4 + min(room, size - done)])
        record = b"".join(pieces)
        if len(record) != size:
            raise Damage
        return record

    def _load(self, file: BinaryIO, span: Span) -> Iterator[Message]:
        rows = self._rows(file, range(span.offset, span.offset + span.length), texts=False)
        for row in sorted(rows, key=lambda row: row[0]):
            match row:
                case [_, int(channel), int(time), memoryview() as data] if channel in self._channels:
                    self.compression = "zstd" if is_packed(data) else ""
                    yield Message(self._channels[channel], time, data)
