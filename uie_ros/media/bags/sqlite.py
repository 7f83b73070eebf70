"""rosbag2's sqlite3 storage."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import zstandard

from uie_ros.media.bags.model import LARGEST, QOS, TYPE_HASH, Damage, Message, Part, Topic
from uie_ros.media.bags.qos import numbered
from uie_ros.media.bags.spans import inflate

MAGIC = b"SQLite format 3\0"
# Jazzy's schema, version 4. Humble names the columns that it reads, and so passes over the newer ones.
SCHEMA = """
PRAGMA page_size = 65536;
CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL, serialization_format TEXT NOT NULL,
    offered_qos_profiles TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE message_definitions(id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL, encoding TEXT NOT NULL,
    encoded_message_definition TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
INSERT INTO schema VALUES (4, '');
"""
METADATA_VERSION = 8  # Humble cannot read 9


def topics_from(rows: Sequence[Sequence[Any]], definitions: Sequence[Sequence[Any]]) -> dict[int, Topic]:
    """Topics by id, from the rows of `topics` and `message_definitions` in any version of the schema."""
    if not all(len(row) >= 4 and all(isinstance(text, str) for text in row[1:]) for row in [*rows, *definitions]):
        raise Damage("its table of topics is damaged")
    defined = {kind: (language, text.encode()) for _, kind, language, text, *_ in definitions}
    return {
        row[0]: numbered(
            Topic(*row[1:4], *defined.get(row[2], ()))._replace(
                facts=tuple(zip((QOS, TYPE_HASH), row[4:], strict=False))
            )
        )
        for row in rows
    }


def is_packed(data: bytes | memoryview) -> bool:
    """Whether a message was compressed by itself. CDR never starts this way, so this needs no metadata.yaml."""
    return data[:4] == zstandard.FRAME_HEADER


def unpacked(message: Message) -> Message:
    try:
        size = zstandard.frame_content_size(message.data)
    except zstandard.ZstdError as error:
        raise Damage from error
    data = inflate(message.data, "zstd", LARGEST if size < 0 else size)
    if size not in (-1, len(data)):
        raise Damage
    return message._replace(data=data)


class SqlitePart(Part):
    """A database that was closed properly. Any other raises `Damage`."""

    storage = "sqlite3"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        sides = [path.with_name(f"{path.name}-{side}") for side in ("wal", "journal")]
        if any(side.exists() and side.stat().st_size for side in sides):
            raise Damage
        try:
            with self._connect() as database:
                self._survey(database)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise Damage(str(error)) from error

    def _connect(self) -> closing[sqlite3.Connection]:
        uri = f"{self.path.absolute().as_uri()}?immutable=1"  # no lock, and no side files
        return closing(sqlite3.connect(uri, uri=True, check_same_thread=False))

    def _survey(self, database: sqlite3.Connection) -> None:
        def one(query: str) -> Any:
            return (database.execute(query).fetchone() or [0])[0]

        has_definitions = one("SELECT count(*) FROM sqlite_master WHERE name = 'message_definitions'")
        definitions = database.execute("SELECT * FROM message_definitions").fetchall() if has_definitions else []
        self._channels = topics_from(database.execute("SELECT * FROM topics").fetchall(), definitions)
        counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id").fetchall())
        for channel, topic in self._channels.items():
            self.counts[topic] += counts.get(channel, 0)
        self.compression = "zstd" if is_packed(one("SELECT CAST(data AS BLOB) FROM messages LIMIT 1") or b"") else ""
        indexed = one(f"SELECT count(*) FROM messages WHERE timestamp >= {-(2**63) + 1}")
        size = one("PRAGMA page_count") * one("PRAGMA page_size")
        if indexed != sum(counts.values()) or size != self.path.stat().st_size:
            raise Damage

    def _read(self, topics: Collection[Topic]) -> Iterator[Message]:
        wanted = ",".join(str(channel) for channel, topic in self._channels.items() if topic in topics)
        query = f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({wanted}) ORDER BY timestamp, id"
        with self._connect() as database, suppress(sqlite3.DatabaseError):
            for row, channel, time in database.execute(query):
                with suppress(sqlite3.DatabaseError):  # row by row, so that a damaged one costs only itself
                    for (data,) in database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchall():
                        if isinstance(data, bytes) and isinstance(time, int):
                            yield Message(self._channels[channel], time, data)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:  # a full disk, mostly
        raise OSError(f"the bag could not be written: {error}") from error


class SqliteWriter:
    @_as_os_error()
    def __init__(self, path: Path, compression: str) -> None:
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {SCHEMA}")
        self._compressor = zstandard.ZstdCompressor(1) if compression else None
        self._channels: dict[Topic, int] = {}

    @_as_os_error()
    def declare(self, topic: Topic) -> None:
        name, kind, digest = topic.name, topic.type, topic.fact(TYPE_HASH)
        if topic.language and not any(other.type == kind and other.language for other in self._channels):
            definition = kind, topic.language, topic.definition.decode(), digest
            self._database.execute("INSERT INTO message_definitions VALUES (NULL, ?, ?, ?, ?)", definition)
        self._channels[topic] = len(self._channels) + 1
        row = self._channels[topic], name, kind, topic.serialisation, topic.fact(QOS), digest
        self._database.execute("INSERT INTO topics VALUES (?, ?, ?, ?, ?, ?)", row)

    @_as_os_error()
    def write(self, message: Message) -> None:
        data = self._compressor.compress(message.data) if self._compressor else message.data
        row = self._channels[message.topic], message.time, data
        self._database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)

    @_as_os_error()
    def finish(self, metadata: str) -> None:
        self._database.execute("INSERT INTO metadata VALUES (NULL, ?, ?)", (METADATA_VERSION, metadata))
        self._database.commit()

    def close(self) -> None:
        self._database.close()
