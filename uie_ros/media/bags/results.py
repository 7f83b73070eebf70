"""The topics that we add to a bag, described as a recorder would describe the node's."""

from __future__ import annotations

from uie_ros.media.bags.model import QOS, TYPE_HASH, Topic
from uie_ros.media.bags.qos import reliable
from uie_ros.media.messages import type_store

DEPTH = 5


def new_topic(name: str, kind: str, *, ros1: bool = False, defined: bool = True, hashed: bool = True) -> Topic:
    """Humble records no type hash, and in sqlite3 no definition. Readers take a bag to have all or none of them."""
    store = type_store(ros1=ros1)
    definition, md5sum = store.generate_msgdef(kind, ros_version=1 if ros1 else 2)
    if ros1:
        facts = ("callerid", "/enhancer"), ("latching", "0"), ("md5sum", md5sum), ("topic", name)
        return Topic(name, kind.replace("/msg/", "/"), "ros1", "ros1msg", definition.encode(), facts)
    topic = Topic(name, kind, "cdr", facts=((QOS, reliable(DEPTH)), (TYPE_HASH, store.hash_rihs01(kind) * hashed)))
    return topic._replace(language="ros2msg", definition=definition.encode()) if defined else topic


def topic_beside(camera: Topic, name: str, kind: str) -> Topic:
    ros1, defined, hashed = camera.serialisation == "ros1", bool(camera.definition), bool(camera.fact(TYPE_HASH))
    return new_topic(name, kind, ros1=ros1, defined=defined, hashed=hashed)
