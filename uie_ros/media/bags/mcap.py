"""MCAP files. The `mcap` library writes them; it would read a cut chunk not at all, and a cut message as if whole."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC as MAGIC
from mcap.writer import CompressionType, Writer

from uie_ros.media.bags.model import Damage, Message, Topic
from uie_ros.media.bags.qos import numbered
from uie_ros.media.bags.spans import SPAN, UNREADABLE, Span, SpannedPart, inflate, take, written_size

_HEAD, _MESSAGE, _CHUNK = struct.Struct("<BQ"), struct.Struct("<HIQQ"), struct.Struct("<QQQI")
_FOOTER = struct.Struct("<BQQQI8s")
_EXTRAS = {Opcode.ATTACHMENT: records.Attachment, Opcode.METADATA: records.Metadata}


def _records(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Opcodes and bodies. Only a chunk is of use when it is cut."""
    offset = 0
    while offset < len(data):
        op, length = _HEAD.unpack_from(data, offset)
        offset += _HEAD.size + length
        if not op or (offset > len(data) and op != Opcode.CHUNK):
            raise Damage
        yield op, data[offset - length : offset]


def _parse(record: Any, body: memoryview) -> Any:
    try:
        return record.read(ReadDataStream(BytesIO(body)))
    except (McapError, OverflowError) as error:
        raise Damage from error


class McapPart(SpannedPart):
    storage = "mcap"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, records.Schema] = {0: records.Schema(0, b"", "", "")}
        self._extras: list[tuple[int, int]] = []
        self._ended = finished = False
        with path.open("rb") as file:
            _, length = _HEAD.unpack(self._bytes(file, len(MAGIC), _HEAD.size))
            self.profile = _parse(records.Header, self._bytes(file, len(MAGIC) + _HEAD.size, length)).profile
            with suppress(*UNREADABLE):
                summary = self._summary(file)
                finished = True
                return self._read_summary(summary)
            self._spans.clear()
            self._extras.clear()
            self.counts.subtract(self.counts.copy())
            self._end = written_size(file)
            last = self._scan(file, self._places(file))
        if not self._ended:
            self._cut_off(last)
        elif not finished:
            self.problems.append(f"{path.name} has lost its index, and was read without it")

    def extras(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            for place in self._extras:
                try:
                    ((op, body),) = _records(self._bytes(file, *place))
                    yield _parse(_EXTRAS[Opcode(op)], body)
                except (*UNREADABLE, ValueError):
                    self.problems.append(f"{self.path.name}: an attachment is damaged, and left out")

    def _closed(self) -> bool:
        return self._ended

    def _summary(self, file: BinaryIO) -> memoryview:
        footer = self._end - _FOOTER.size
        op, _, start, _, crc, magic = _FOOTER.unpack(self._bytes(file, footer, _FOOTER.size))
        start = start or footer
        checked = self._bytes(file, start, self._end - start - 4 - len(MAGIC))
        if (op, magic) != (Opcode.FOOTER, MAGIC) or crc not in (0, zlib.crc32(checked)):
            raise Damage
        return checked[: footer - start]

    def _read_summary(self, summary: memoryview) -> None:
        """Raises `Damage` unless it has every topic's count and the places of the chunks, which are optional."""
        statistics = []
        for op, body in sorted(_records(summary), key=lambda record: record[0]):
            if op == Opcode.CHUNK_INDEX:
                chunk = _parse(records.ChunkIndex, body)
                channels, self.compression = tuple(chunk.message_index_offsets), chunk.compression or self.compression
                self._spans.append(
                    Span(chunk.message_start_time, chunk.chunk_start_offset, chunk.chunk_length, channels)
                )
            elif op in (Opcode.ATTACHMENT_INDEX, Opcode.METADATA_INDEX):
                extra = _parse(
                    records.AttachmentIndex if op == Opcode.ATTACHMENT_INDEX else records.MetadataIndex, body
                )
                self._extras.append((extra.offset, extra.length))
            elif op == Opcode.STATISTICS:
                statistics.append(_parse(records.Statistics, body))
            else:
                self._learn(op, body)
        for channel, count in statistics[0].channel_message_counts.items():
            self.counts[self._channels[channel]] += count
        if not self._spans or self.counts.total() != statistics[0].message_count:
            raise Damage

    def _places(self, file: BinaryIO) -> Iterator[tuple[int, int]]:
        """The data section, in runs of whole records."""
        start = offset = len(MAGIC)
        while offset + _HEAD.size <= self._end:
            op, length = _HEAD.unpack(self._bytes(file, offset, _HEAD.size))
            self._ended = op == Opcode.DATA_END
            if self._ended or not op:
                break
            if op in _EXTRAS:
                self._extras.append((offset, _HEAD.size + length))
            offset += _HEAD.size + length
            if op == Opcode.CHUNK or offset - start > SPAN:
                yield start, offset - start
                start = offset
        if offset > start:
            yield start, offset - start

    def _load(self, file: BinaryIO, span: Span) -> Iterator[Message]:
        return self._unpack(self._bytes(file, span.offset, span.length), nested=False)

    def _unpack(self, data: memoryview, *, nested: bool) -> Iterator[Message]:
        for op, body in _records(data):
            if op == Opcode.MESSAGE:
                channel, sequence, time, published = _MESSAGE.unpack_from(body)
                yield Message(self._channels[channel], time, body[_MESSAGE.size :], published, sequence)
            elif op == Opcode.CHUNK and not nested:
                _, _, size, crc = _CHUNK.unpack_from(body)
                name, offset = take(body, _CHUNK.size)
                compression, (stored,) = str(name, "ascii"), struct.unpack_from("<Q", body, offset)
                content = inflate(body[offset + 8 :][:stored], compression, size)
                self.compression = compression or self.compression
                cut = len(body) < offset + 8 + stored
                if crc and not cut and zlib.crc32(content) != crc:
                    raise Damage
                yield from self._unpack(content, nested=True)
                if len(content) != size:
                    raise Damage
            else:
                self._learn(op, body)

    def _learn(self, op: int, body: memoryview) -> None:
        if op == Opcode.SCHEMA:
            schema = _parse(records.Schema, body)
            self._schemas.setdefault(schema.id, schema)
        elif op == Opcode.CHANNEL:
            channel = _parse(records.Channel, body)
            schema, facts = self._schemas[channel.schema_id], tuple(sorted(channel.metadata.items()))
            topic = Topic(channel.topic, schema.name, channel.message_encoding, schema.encoding, schema.data, facts)
            self._define(channel.id, numbered(topic))


class McapWriter:
    def __init__(self, path: Path, compression: str, profile: str) -> None:
        self._file = path.open("xb")
        kind = {"zstd": CompressionType.ZSTD, "lz4": CompressionType.LZ4}.get(compression, CompressionType.NONE)
        self._writer = Writer(self._file, SPAN, kind)
        self._writer.start(profile)
        self._schema = cache(self._writer.register_schema)
        self._channels: dict[Topic, int] = {}

    def declare(self, topic: Topic) -> None:
        schema = self._schema(topic.type, topic.language, topic.definition) if topic.type else 0
        self._channels[topic] = self._writer.register_channel(
            topic.name, topic.serialisation, schema, dict(topic.facts)
        )

    def write(self, message: Message) -> None:
        topic, time, data, published, sequence = message
        published = time if published is None else published
        self._writer.add_message(self._channels[topic], time, data, published, sequence)  # type: ignore[arg-type]

    def add(self, extra: records.Attachment | records.Metadata) -> None:
        if isinstance(extra, records.Attachment):
            self._writer.add_attachment(extra.create_time, extra.log_time, extra.name, extra.media_type, extra.data)
        elif extra.name != "rosbag2":  # that one describes the input
            self._writer.add_metadata(extra.name, extra.metadata)

    def finish(self, metadata: str) -> None:
        if metadata:
            self._writer.add_metadata("rosbag2", {"serialized_metadata": metadata})
        self._writer.finish()

    def close(self) -> None:
        self._file.close()
