"""ROS 1's bag format, version 2.0.

rosbags needs the index, which a power loss takes, and holds an entry for every message while it reads or writes.
"""

from __future__ import annotations

import bz2
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import lz4.frame  # type: ignore[import-untyped]

from uie_ros.media.bags.model import LARGEST, Damage, Message, Topic
from uie_ros.media.bags.spans import SPAN, UNREADABLE, Span, SpannedPart, inflate, take, written_size

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, HEADER, INDEX, CHUNK, CHUNK_INFO, CONNECTION = (bytes([op]) for op in range(2, 8))
HEADER_SIZE = 4096
_U32, _U64, _PAIR = struct.Struct("<I"), struct.Struct("<Q"), struct.Struct("<II")
Fields = dict[str, bytes]


def _fields(header: memoryview) -> Fields:
    fields, offset = {}, 0
    while offset < len(header):
        field, offset = take(header, offset)
        name, _, value = bytes(field).partition(b"=")
        if not name:
            raise Damage
        fields[name.decode()] = value
    return fields


def _records(data: memoryview) -> Iterator[tuple[Fields, memoryview]]:
    offset = 0
    while offset < len(data):
        header, offset = take(data, offset)
        body, offset = take(data, offset)
        yield _fields(header), body


def _nanoseconds(time: bytes) -> int:
    seconds, rest = _PAIR.unpack(time)
    return seconds * 10**9 + rest


class Ros1Part(SpannedPart):
    storage = "ros1"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.profile = "ros1"
        with path.open("rb") as file:
            header, start, size = self._head(file, len(MAGIC))
            if "encryptor" in header:
                raise Damage("it is encrypted")
            self._index = _U64.unpack(header["index_pos"])[0]
            with suppress(*UNREADABLE):
                return self._read_index(file, header)
            self._spans.clear()
            self.counts.subtract(self.counts.copy())
            self._end = written_size(file)
            last = self._scan(file, self._chunks(file, start + size))
        if self._closed():
            self.problems.append(f"{path.name} has lost its index, and was read without it")
        else:
            self._cut_off(last)

    def _closed(self) -> bool:
        return 0 < self._index <= self._end

    def _head(self, file: BinaryIO, offset: int) -> tuple[Fields, int, int]:
        """A record's header, and the offset and size of its body."""
        (length,) = _U32.unpack(self._bytes(file, offset, 4))
        head = self._bytes(file, offset + 4, min(length, SPAN) + 4)
        return _fields(head[:length]), offset + length + 8, _U32.unpack_from(head, length)[0]

    def _read_index(self, file: BinaryIO, header: Fields) -> None:
        if not self._closed():
            raise Damage
        chunks = []
        for fields, body in _records(self._bytes(file, self._index, self._end)):
            if fields["op"] == CONNECTION:
                self._connect(fields, body)
            elif fields["op"] == CHUNK_INFO:
                counts = dict(_PAIR.iter_unpack(body))
                for channel, count in counts.items():
                    self.counts[self._channels[channel]] += count
                chunks.append(_U64.unpack(fields["chunk_pos"])[0])
                self._spans.append(Span(_nanoseconds(fields["start_time"]), chunks[-1], 0, tuple(counts)))
        if (_U32.pack(len(chunks)), _U32.pack(len(self._channels))) != (header["chunk_count"], header["conn_count"]):
            raise Damage
        with suppress(*UNREADABLE):
            self._note_compression(self._head(file, chunks[0])[0])

    def _chunks(self, file: BinaryIO, offset: int) -> Iterator[tuple[int, int]]:
        with suppress(*UNREADABLE):
            while offset < self._end:
                fields, start, size = self._head(file, offset)
                if fields["op"] == CHUNK:
                    self._note_compression(fields)
                    yield offset, 0
                    if fields["size"] == bytes(4):
                        return
                offset = start + size

    def _note_compression(self, chunk: Fields) -> None:
        self.compression = {b"lz4": "lz4", b"bz2": "bz2"}.get(chunk["compression"], "")

    def _load(self, file: BinaryIO, span: Span) -> Iterator[Message]:
        chunk, start, stored = self._head(file, span.offset)
        (size,), compression = _U32.unpack(chunk["size"]), chunk["compression"].decode().removeprefix("none")
        # The sizes stay zero until the recorder has finished the chunk.
        data = inflate(self._bytes(file, start, stored if size else LARGEST), compression, size or LARGEST)
        for fields, body in _records(data):
            if fields["op"] == MESSAGE:
                yield Message(self._channels[_U32.unpack(fields["conn"])[0]], _nanoseconds(fields["time"]), body)
            elif fields["op"] == CONNECTION:
                self._connect(fields, body)
        if len(data) != size:
            raise Damage

    def _connect(self, header: Fields, body: memoryview) -> None:
        fields = _fields(body)
        kind, definition = fields.pop("type").decode(), fields.pop("message_definition", b"")
        facts = tuple(sorted((name, value.decode(errors="surrogateescape")) for name, value in fields.items()))
        topic = Topic(header["topic"].decode(), kind, "ros1", "ros1msg", definition, facts)
        self._define(_U32.unpack(header["conn"])[0], topic)


def _sized(data: bytes) -> bytes:
    return _U32.pack(len(data)) + data


def _packed(fields: Fields) -> bytes:
    return b"".join([_sized(name.encode() + b"=" + value) for name, value in fields.items()])


def _head(op: bytes, size: int, /, **fields: bytes) -> bytes:
    return _sized(_packed({"op": op} | fields)) + _U32.pack(size)


def _time(nanoseconds: int) -> bytes:
    return _PAIR.pack(*divmod(nanoseconds, 10**9))


class Ros1Writer:
    def __init__(self, path: Path, compression: str) -> None:
        self._file, self._compression = path.open("xb"), compression
        self._channels: dict[Topic, bytes] = {}
        self._connections, self._chunk_infos, self._chunks = bytearray(), bytearray(), 0
        self._pieces: list[bytes | memoryview] = []
        self._size = 0
        self._entries: defaultdict[bytes, list[tuple[int, int]]] = defaultdict(list)
        self._write_header(0)

    def declare(self, topic: Topic) -> None:
        channel = self._channels[topic] = _U32.pack(len(self._channels))
        facts = {name: value.encode(errors="surrogateescape") for name, value in topic.facts}
        body = _packed(facts | {"type": topic.type.encode(), "message_definition": topic.definition})
        record = _head(CONNECTION, len(body), conn=channel, topic=topic.name.encode()) + body
        self._connections += record
        self._pieces.append(record)
        self._size += len(record)

    def write(self, message: Message) -> None:
        channel = self._channels[message.topic]
        head = _head(MESSAGE, len(message.data), conn=channel, time=_time(message.time))
        self._entries[channel].append((message.time, self._size))
        # A small view would keep the whole of its own chunk alive.
        self._pieces += head, message.data if len(message.data) > SPAN // 16 else bytes(message.data)
        self._size += len(head) + len(message.data)
        if self._size > SPAN:
            self._write_chunk()

    def finish(self, metadata: str) -> None:
        if self._entries:
            self._write_chunk()
        index = self._file.tell()
        self._file.writelines([self._connections, self._chunk_infos])
        self._file.seek(0)
        self._write_header(index)

    def close(self) -> None:
        self._file.close()

    def _write_header(self, index: int) -> None:
        counts = {"conn_count": _U32.pack(len(self._channels)), "chunk_count": _U32.pack(self._chunks)}
        header = _packed({"op": HEADER, "index_pos": _U64.pack(index)} | counts)
        self._file.write(MAGIC + _sized(header) + _sized(b" " * (HEADER_SIZE - len(header))))

    def _write_chunk(self) -> None:
        pieces, position = self._pieces, _U64.pack(self._file.tell())
        if self._compression == "lz4":  # roslz4 reads no other kind of frame
            pieces = [lz4.frame.compress(b"".join(pieces), block_linked=False, content_checksum=True, store_size=False)]
        elif self._compression == "bz2":
            pieces = [bz2.compress(b"".join(pieces))]
        name, version = (self._compression or "none").encode(), _U32.pack(1)
        self._file.writelines([_head(CHUNK, sum(map(len, pieces)), compression=name, size=_U32.pack(self._size))])
        self._file.writelines(pieces)
        counts, times = b"", []
        for channel, entries in self._entries.items():
            count = _U32.pack(len(entries))
            body = b"".join([_time(time) + _U32.pack(offset) for time, offset in sorted(entries)])
            self._file.write(_head(INDEX, len(body), ver=version, conn=channel, count=count) + body)
            counts += channel + count
            times += [time for time, _ in entries]
        extent = {"start_time": _time(min(times)), "end_time": _time(max(times)), "count": _U32.pack(len(counts) // 8)}
        self._chunk_infos += _head(CHUNK_INFO, len(counts), ver=version, chunk_pos=position, **extent) + counts
        self._chunks += 1
        self._pieces, self._size = [], 0
        self._entries.clear()
