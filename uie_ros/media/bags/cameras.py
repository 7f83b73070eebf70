"""Which topics of a bag are cameras, and what their results are called."""

from __future__ import annotations

import itertools
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from uie_ros.errors import InputError
from uie_ros.media.bags.model import Message, Topic
from uie_ros.media.bags.reader import Bag, by_name
from uie_ros.media.messages import COMPRESSED, IMAGE, deserialise_image, foreign_encoding

LOOK = 5  # first frames that must all be depth or video before a topic is passed over
_OURS = re.compile(r"(?:(.*[^/])_|(?:.*/)?)enhanced(?:_\d+)?")
Cameras = dict[str, list[Topic]]  # in ROS 1, each of a topic's publishers has its own connection


def image_of(message: Message) -> Any:
    return deserialise_image(message.data, message.topic.kind, ros1=message.topic.serialisation == "ros1")


def find_cameras(bag: Bag, wanted: Sequence[str] = ()) -> Cameras:
    """The `wanted` topics, or else all but depth, our own results, and the compressed twins of raw topics."""
    images: Cameras = {}
    for topic, count in sorted(bag.counts.items()):
        if count and topic.kind in (IMAGE, COMPRESSED) and topic.serialisation in ("cdr", "ros1"):
            images.setdefault(topic.name, []).append(topic)
    if wanted:
        names = [_match(bag, images, name) for name in wanted]
        return {name: images[name] for name in names}
    bases, cameras = {_base(name) for name in images}, {}
    for name, topics in images.items():
        ours = _OURS.fullmatch(_base(name))
        if (ours and ours[1] in {None, *bases}) or (name != _base(name) and _base(name) in cameras):
            continue
        if encoding := _foreign(bag, topics):
            logging.getLogger(__name__).warning("%s is left as it is: %r is not a picture we read", name, encoding)
        else:
            cameras[name] = topics
    if not cameras:
        raise InputError(f"{bag.path} has no camera images. {_contents(bag)}")
    return cameras


def result_names(bag: Bag, cameras: Cameras) -> dict[str, tuple[str, str]]:
    """Each camera's `enhanced` and `degradation` topics: its siblings, and new to the bag."""
    taken = {topic.name.lstrip("/") for topic in bag.counts}
    siblings, names = Counter(_base(name).rpartition("/")[0] for name in cameras), {}
    for name, topics in cameras.items():
        folder, slash, leaf = _base(name).rpartition("/")
        start = folder + slash + (f"{leaf}_" if siblings[folder] > 1 else "")
        transport = "/compressed" if topics[0].kind == COMPRESSED else ""
        for number in itertools.count(1):
            end = f"_{number}" if number > 1 else ""
            names[name] = f"{start}enhanced{end}{transport}", f"{start}degradation{end}"
            if taken.isdisjoint(new := {result.lstrip("/") for result in names[name]}):
                taken |= new
                break
    return names


def _base(name: str) -> str:
    return name.removesuffix("/compressed") or name


def _match(bag: Bag, images: Cameras, wanted: str) -> str:
    bare = {name.strip("/"): name for name in images}
    if name := bare.get(wanted.strip("/")) or bare.get(f"{wanted.strip('/')}/compressed"):
        return name
    raise InputError(f"{bag.path} has no images on {wanted}. {_contents(bag)}")


def _foreign(bag: Bag, topics: list[Topic]) -> str:
    """The encoding of a topic that holds depth, video or the like; otherwise empty."""
    encoding = ""
    for message in itertools.islice(bag.messages(topics), LOOK):
        with suppress(InputError):
            image = image_of(message)
            depth = getattr(image, "encoding", "") == "mono16" and "depth" in re.split(r"[/_]", message.topic.name)
            if not (encoding := "mono16 depth" if depth else foreign_encoding(image)):
                break
    return encoding


def _contents(bag: Bag) -> str:
    counts = by_name(bag.counts)
    lines = sorted({f"  {topic.name}  {topic.type}  ({counts[topic.name]} messages)" for topic in bag.counts})
    return "\n".join(["Its topics are:" if lines else "It has no topics.", *lines, *bag.problems])
