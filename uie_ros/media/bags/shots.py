"""A bag's frames, for scoring and training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from uie_ros.errors import InputError
from uie_ros.media.bags.cameras import find_cameras, image_of
from uie_ros.media.bags.model import Message
from uie_ros.media.bags.reader import open_bag
from uie_ros.media.messages import decode_image, stream_time
from uie_ros.media.shot import Complain, Shot


def shots(path: Path, topics: Sequence[str], complain: Complain) -> Iterator[Shot]:
    numbers: Counter[str] = Counter()
    with open_bag(path) as bag:
        for message in bag.messages([topic for camera in find_cameras(bag, topics).values() for topic in camera]):
            stream, seconds = message.topic.name, message.time / 1e9
            with suppress(InputError):  # `pixels` raises it again
                seconds = stream_time(image_of(message).header, seconds)
            yield Shot(stream, str(numbers[stream]), seconds, partial(_pixels, message))
            numbers[stream] += 1
        for line in bag.problems:
            complain(line)


def _pixels(message: Message) -> np.ndarray:
    return decode_image(image_of(message))
