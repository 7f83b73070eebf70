"""Bags written and read by other libraries than ours: rosbags and mcap."""

from dataclasses import replace

import cv2
import numpy as np
import yaml
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INDICES, SONAR, TEXT = "geometry_msgs/msg/Vector3Stamped", "rov_msgs/msg/Sonar", "std_msgs/msg/String"
CAMERA = "/bow/image_raw"
START, PERIOD = 1_700_000_000 * 10**9, 40_000_000
FOREVER = {"sec": 9223372036, "nsec": 854775807}
LATCHED = [
    {"history": "keep_last", "depth": 7, "reliability": "best_effort", "durability": "transient_local"}
    | {"deadline": FOREVER, "lifespan": {"sec": 10, "nsec": 0}, "liveliness": "automatic"}
    | {"liveliness_lease_duration": FOREVER, "avoid_ros_namespace_conventions": False}
]
FORMATS = [
    *("ros1", "ros1 lz4", "ros1 bz2", "ros1mcap", "ros1mcap lz4", "ros1mcap loose"),
    *("sqlite3", "sqlite3 file", "sqlite3 message", "mcap", "mcap storage", "mcap file"),
]
STORES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_JAZZY)}
for _store in STORES.values():
    _store.register(get_types_from_msg("float32 range\nstring note", SONAR))


def frames(murky, count, size=(96, 54)):
    """Each differs from the last by too little to be a cut, so that smoothing shows."""
    small = cv2.resize(murky, size)
    return [cv2.add(np.roll(small, number, 1), (0, 0, 3 * (number % 3), 0)) for number in range(count)]


def raw(frame, **fields):
    height, width = frame.shape[:2]
    layout = {"height": height, "width": width, "encoding": "bgr8", "is_bigendian": 0, "step": frame[0].nbytes}
    return IMAGE, layout | {"data": frame.view(np.uint8).ravel()} | fields


def jpeg(frame, **fields):
    return COMPRESSED, {"format": "jpeg", "data": cv2.imencode(".jpg", frame)[1].ravel()} | fields


def dive(pictures, cameras=None):
    """(topic, time, type, fields) in order of time: the cameras, a sonar of unknown type, and a latched note."""
    rows = [("/note", START, TEXT, {"data": "épave"})]
    for number, picture in enumerate(pictures):
        time = START + number * PERIOD
        rows += [(topic, time + 1, *form(picture)) for topic, form in (cameras or {CAMERA: raw}).items()]
        rows.append(("/sonar", time + 2, SONAR, {"range": number, "note": "ping"}))
    return rows


def serialise(ros1, time, kind, fields):
    store = STORES[ros1]
    if kind in (IMAGE, COMPRESSED, INDICES):
        fields = dict(fields)
        stamp = store.types["builtin_interfaces/msg/Time"](*fields.pop("stamp", divmod(time - 1, 10**9)))
        fields["header"] = store.types["std_msgs/msg/Header"](*[42] * ros1, stamp, "caméra")
    return bytes((store.serialize_ros1 if ros1 else store.serialize_cdr)(store.types[kind](**fields), kind))


def record(folder, form, rows, name="dive"):
    """A bag in one of `FORMATS`, which also has an empty topic. Returns its path."""
    storage, _, option = form.partition(" ")
    ros1 = storage.startswith("ros1")
    kinds = {topic: kind for topic, _, kind, _ in rows} | {"/silent": TEXT}
    messages = ((topic, time, serialise(ros1, time, kind, fields)) for topic, time, kind, fields in rows)
    if storage == "ros1mcap":
        return _record_ros1_mcap(folder / f"{name}.mcap", option, kinds, messages)
    if ros1:
        writer, latched = rosbag1.Writer(folder / f"{name}.bag"), {"latching": 1, "callerid": "/pilot"}
        writer.chunk_threshold = 50_000
        if option:
            writer.set_compression(writer.CompressionFormat[option.upper()])
    else:
        writer = rosbag2.Writer(folder / name, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        writer.set_compression(rosbag2.CompressionMode[option.upper() or "NONE"], rosbag2.CompressionFormat.ZSTD)
        writer.set_custom_data("site", "reef")
        latched = {"offered_qos_profiles": parse_qos(LATCHED)}
    with writer:
        connections = {
            topic: writer.add_connection(topic, kind, typestore=STORES[ros1], **(latched if kind == TEXT else {}))
            for topic, kind in kinds.items()
        }
        for topic, time, data in messages:
            writer.write(connections[topic], time, data)
    return writer.path


def _record_ros1_mcap(path, option, kinds, messages):
    compression = CompressionType.LZ4 if option == "lz4" else CompressionType.ZSTD
    writer, channels = McapWriter(str(path), 50_000, compression, use_chunking=option != "loose"), {}
    writer.start("ros1")
    for topic, kind in kinds.items():
        definition, md5sum = STORES[True].generate_msgdef(kind)
        schema = writer.register_schema(kind.replace("/msg/", "/"), "ros1msg", definition.encode())
        facts = {"md5sum": md5sum, "latching": str(int(kind == TEXT))}
        channels[topic] = writer.register_channel(topic, "ros1", schema, facts)
    writer.add_attachment(1, 2, "calibration.yaml", "text/yaml", b"fx: 500")
    writer.add_metadata("dive", {"site": "reef"})
    for number, (topic, time, data) in enumerate(messages):
        writer.add_message(channels[topic], time, data, time - 5, number)
    writer.finish()
    return path


def split(folder, form, rows, count):
    """A rosbag2 folder of `count` storage files, from as many bags."""
    size, bag = -(-len(rows) // count), folder / "split"
    bag.mkdir()
    for number in range(count):
        piece = record(folder, form, rows[number * size :][:size], f"split_{number}")
        stated = yaml.safe_load((piece / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
        (piece / stated["relative_file_paths"][0]).rename(bag / stated["relative_file_paths"][0])
        if not number:
            whole = stated
            continue
        whole["relative_file_paths"] += stated["relative_file_paths"]
        counts = {e["topic_metadata"]["name"]: e["message_count"] for e in stated["topics_with_message_count"]}
        for entry in whole["topics_with_message_count"]:
            entry["message_count"] += counts.get(entry["topic_metadata"]["name"], 0)
    (bag / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": whole}))
    return bag


def contents(path):
    """{topic: (its description, [(time, bytes, anything more)])}."""
    if path.is_file() and path.read_bytes()[:5] == b"\x89MCAP":
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            summary = reader.get_summary()
            found = {
                c.topic: ((replace(summary.schemas[c.schema_id], id=0), c.message_encoding, c.metadata), [])
                for c in summary.channels.values()
            }
            for _, channel, message in reader.iter_messages():
                found[channel.topic][1].append((message.log_time, message.data, message.publish_time, message.sequence))
        return found
    with (rosbag1 if path.suffix == ".bag" and path.is_file() else rosbag2).Reader(path) as reader:
        found = {c.topic: ((c.msgtype, c.msgdef, c.digest, c.ext), []) for c in reader.connections}
        for connection, time, data in reader.messages():
            found[connection.topic][1].append((time, bytes(data)))
    return found


def read(found, topic, kind=IMAGE):
    """The messages of one topic of `contents`."""
    store = STORES[ros1 := found[topic][1][0][1][:4] != b"\0\1\0\0"]
    return [(store.deserialize_ros1 if ros1 else store.deserialize_cdr)(row[1], kind) for row in found[topic][1]]


def bgr(image):
    assert image.encoding == "bgr8"
    return image.data.reshape(image.height, image.width, 3)


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}
