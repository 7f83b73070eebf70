"""A copy of a bag, with each camera's enhanced frames and indices added."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uie_ros.enhancer import Enhancer
from uie_ros.errors import InputError
from uie_ros.indices import degradation_indices
from uie_ros.media import comparison
from uie_ros.media.bags.cameras import find_cameras, image_of, result_names
from uie_ros.media.bags.model import Message, Topic
from uie_ros.media.bags.reader import open_bag
from uie_ros.media.bags.results import topic_beside
from uie_ros.media.bags.spans import SPAN
from uie_ros.media.bags.writer import Format, write_bag
from uie_ros.media.messages import (
    IMAGE,
    INDICES,
    decode_image,
    serialise_image,
    serialise_indices,
    serialise_jpeg,
    stream_time,
)

AHEAD = 3  # batches that wait between two stages
MOST_IN_BATCH = 1000


@dataclass
class _Camera:
    name: str
    enhancer: Enhancer
    enhanced: Topic
    degradation: Topic
    frames: int = 0
    bad: int = 0
    first_fault: str = ""


@dataclass
class _Batch:
    """Messages to copy. If there is a `camera`, the last is its frame, and the stages fill in the rest."""

    messages: list[Message] = field(default_factory=list)
    camera: _Camera | None = None
    header: Any = None
    pixels: Any = None
    indices: Sequence[float] = ()
    fault: str = ""


def enhance_bag(
    source: Path,
    target: Path,
    new_enhancer: Callable[[], Enhancer],
    *,
    topics: Sequence[str] = (),
    side_by_side: bool = False,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> list[str]:
    """Write the bag at `target`, whole or not at all. Returns a line for each thing that it lacks."""
    with _tuned(), open_bag(source, target.parent) as bag:
        form, chosen = Format.like(bag, target), find_cameras(bag, topics)
        cameras: dict[str, _Camera] = {}
        for name, (enhanced, degradation) in result_names(bag, chosen).items():
            first = chosen[name][0]
            results = topic_beside(first, enhanced, first.kind), topic_beside(first, degradation, INDICES)
            cameras[name] = _Camera(name, new_enhancer(), *results)
            if not enhanced.removesuffix("/compressed").endswith("/enhanced"):
                logging.getLogger(__name__).warning("to keep names apart, %s goes to %s", name, enhanced)
        camera_of = {topic: cameras[name] for name, connections in chosen.items() for topic in connections}
        done, total = 0, sum(bag.counts[topic] for topic in camera_of)
        progress(done, total)
        with write_bag(target, form) as writer:
            for number, part in enumerate(bag.parts):
                if number:
                    writer.split()
                writer.declare(topic for topic, count in bag.counts.items() if not count or topic in part.counts)
                writer.add(part.extras())
                with (
                    _ahead(map(_decode, _batches(bag.messages(part.counts, [part]), camera_of))) as decoded,
                    _ahead(_enhance(batch, side_by_side) for batch in decoded) as batches,
                ):
                    for batch in batches:
                        for message in (*batch.messages, *_encode(batch)):
                            writer.write(message)
                        if batch.camera:
                            progress(done := done + 1, total)
            problems = bag.problems + [
                f"{camera.name}: {camera.bad} of {camera.frames} frames could not be enhanced; {camera.first_fault}"
                for camera in cameras.values()
                if camera.bad
            ]
            if all(camera.bad == camera.frames for camera in cameras.values()):
                raise InputError("\n".join([f"{source} has no frame that can be read", *problems]))
    return problems


@contextmanager
def _tuned() -> Iterator[None]:
    # Having freed a block this large, glibc keeps smaller ones; otherwise each frame's pages are faulted in anew.
    np.empty(32_000_000, np.uint8)
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # its pool spins after each small job, on cores that the stages need
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


@contextmanager
def _ahead(batches: Iterator[_Batch]) -> Iterator[Iterator[_Batch]]:
    """`batches`, made on a thread of their own."""

    def results() -> Iterator[_Batch]:
        pending = deque(pool.submit(next, batches, None) for _ in range(AHEAD))
        while batch := pending.popleft().result():
            pending.append(pool.submit(next, batches, None))
            yield batch

    with ThreadPoolExecutor(1) as pool:
        yield results()


def _batches(messages: Iterable[Message], camera_of: dict[Topic, _Camera]) -> Iterator[_Batch]:
    """Handing each small message from thread to thread would cost more than copying it."""
    batch, size = _Batch(), 0
    for message in messages:
        batch.messages.append(message)
        batch.camera, size = camera_of.get(message.topic), size + len(message.data)
        if batch.camera or size > SPAN or len(batch.messages) == MOST_IN_BATCH:
            yield batch
            batch, size = _Batch(), 0
    yield batch


def _decode(batch: _Batch) -> _Batch:
    if batch.camera:
        try:
            image = image_of(batch.messages[-1])
            batch.header, batch.pixels = image.header, decode_image(image)
            batch.indices = degradation_indices(batch.pixels)
        except InputError as error:
            batch.fault = str(error)
    return batch


def _enhance(batch: _Batch, side_by_side: bool) -> _Batch:
    if batch.camera and not batch.fault:
        try:
            clear = batch.camera.enhancer.enhance(
                batch.pixels, stream_time(batch.header, batch.messages[-1].time / 1e9)
            )
            batch.pixels = comparison.side_by_side(batch.pixels, clear) if side_by_side else clear
        except InputError as error:
            batch.fault = str(error)
    return batch


def _encode(batch: _Batch) -> list[Message]:
    """The frame's two results. A bad frame has none, as in the node."""
    if not (camera := batch.camera):
        return []
    frame = batch.messages[-1]
    camera.frames += 1
    if not batch.fault:
        try:
            picture = (serialise_image if frame.topic.kind == IMAGE else serialise_jpeg)(batch.header, batch.pixels)
        except InputError as error:
            batch.fault = str(error)
        else:
            indices = serialise_indices(batch.header, batch.indices)
            return [
                frame._replace(topic=camera.enhanced, data=picture),
                frame._replace(topic=camera.degradation, data=indices),
            ]
    camera.bad += 1
    camera.first_fault = camera.first_fault or f"the first is number {camera.frames - 1}: {batch.fault}"
    return []
