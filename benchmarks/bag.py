"""Time the enhancement of a bag against decoding and re-encoding it alone, and its memory at ten times the length.

python -m benchmarks.bag CLIP 1920x1080 [FRAMES]

Both baselines read the same bag, decode each frame, encode it again onto a second topic, copy every message, and flush
the result to disk, with our reader, codecs and writer. `plain` is a loop on one thread. `threads` is `enhance_bag`
itself, with the enhancer and the indices taken out. Loading the model is not timed.
"""

from __future__ import annotations

import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np

from uie_ros import Enhancer
from uie_ros.media.bags.cameras import image_of
from uie_ros.media.bags.model import Message
from uie_ros.media.bags.reader import open_bag
from uie_ros.media.bags.results import new_topic
from uie_ros.media.bags.writer import Format, write_bag
from uie_ros.media.footage import shots
from uie_ros.media.messages import (
    COMPRESSED,
    IMAGE,
    INDICES,
    decode_image,
    make_header,
    serialise_image,
    serialise_indices,
    serialise_jpeg,
)
from uie_ros.offline.bag import enhance_bag

ENCODERS = {IMAGE: serialise_image, COMPRESSED: serialise_jpeg}
ROUNDS, DISTINCT, PERIOD = 5, 30, 10**9 // 30
SENSOR_MESSAGES = 7  # for each frame: about 200 Hz


def make_bag(path: Path, storage: str, kind: str, frames: list[np.ndarray], count: int) -> None:
    camera, sensor = new_topic("/camera/image", kind), new_topic("/current", INDICES)
    with write_bag(path, Format(storage)) as writer:
        for number, frame in enumerate(itertools.islice(itertools.cycle(frames), count), 1):
            header = make_header(number * PERIOD, "camera")
            writer.write(Message(camera, number * PERIOD, ENCODERS[kind](header, frame)))
            for later in range(1, SENSOR_MESSAGES + 1):
                writer.write(Message(sensor, number * PERIOD + later, serialise_indices(header, (0, 0, later))))


def plain(source: Path, target: Path) -> None:
    with open_bag(source) as bag, write_bag(target, Format.like(bag, target)) as writer:
        for message in bag.messages(bag.counts):
            writer.write(message)
            if encode := ENCODERS.get(message.topic.kind):
                image, again = image_of(message), message.topic._replace(name="/camera/again")
                writer.write(Message(again, message.time, encode(image.header, decode_image(image))))


def threads(source: Path, target: Path) -> None:
    with patch("uie_ros.offline.bag.degradation_indices", lambda _: (0, 0, 0)):
        enhance_bag(source, target, lambda: SimpleNamespace(enhance=lambda frame, _: frame))


def seconds(job: Callable[[Path, Path], object], source: Path) -> float:
    start = time.perf_counter()
    job(source, target := source.with_name("result"))
    elapsed = time.perf_counter() - start
    shutil.rmtree(target)
    return elapsed


def peak_megabytes(source: Path) -> float:
    code = "import sys, uie_ros.cli\ntry: uie_ros.cli.main()\nfinally: print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", code, "enhance", source, "-o", source.with_name("result")]
    status = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    shutil.rmtree(command[-1])
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main(clip: str, size: str, count: str = "90") -> None:
    width, height = map(int, size.split("x"))
    frames = [cv2.resize(shot.pixels(), (width, height)) for shot in itertools.islice(shots(Path(clip)), DISTINCT)]
    enhancer = Enhancer()
    enhancer.warm_up()
    jobs = plain, threads, lambda source, target: enhance_bag(source, target, lambda: enhancer)
    print(
        f"{count} frames of {size}; ms a frame, median of {ROUNDS} rounds; peak MB at a fifth and at twice that length"
    )
    print(f"{'':24}{'plain':>8}{'threads':>8}{'enhance':>8}{'/plain':>8}{'/threads':>9}{'MB':>6}{'MB 10x':>8}")
    for storage, kind in itertools.product(("mcap", "sqlite3"), ENCODERS):
        with tempfile.TemporaryDirectory() as scratch:
            source, peaks = Path(scratch, "dive"), []
            for length in (int(count) // 5, int(count) // 5 * 10):
                make_bag(source, storage, kind, frames, length)
                peaks.append(peak_megabytes(source))
                shutil.rmtree(source)
            make_bag(source, storage, kind, frames, int(count))
            rounds = [[seconds(job, source) * 1e3 / int(count) for job in jobs] for _ in range(ROUNDS + 1)][1:]
        loop, overlapped, ours = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(
            f"{storage:8}{kind.rpartition('/')[2]:16}{loop:8.2f}{overlapped:8.2f}{ours:8.2f}"
            f"{ours / loop:8.2f}{ours / overlapped:9.2f}{peaks[0]:6.0f}{peaks[1]:8.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
