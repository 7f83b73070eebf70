"""Playing a bag through the enhancer node, on simulated time."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from builtin_interfaces.msg import Time
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock

from uie_ros.errors import InputError
from uie_ros.media.bags.cameras import find_cameras, image_of
from uie_ros.media.bags.model import Message, Topic
from uie_ros.media.bags.reader import Bag
from uie_ros.media.bags.writer import SUFFIXES, BagWriter, Format, write_bag
from uie_ros.media.messages import IMAGE, decode_image, make_header, nanoseconds, serialise_image
from uie_ros.nodes.feed import Feed
from uie_ros.nodes.process import tune_for_frames
from uie_ros.nodes.relay import HARMLESS, Relay
from uie_ros.nodes.transport import INPUT, OUTPUT, compressed

TICK = 0.01  # seconds between messages on /clock
SLIP = 0.1  # seconds of lateness that are made up for; after more, time carries on from where it stood
PATIENCE = 30.0  # seconds to wait for a frame's results
LAP_GAP = 10**8  # nanoseconds between a lap's last message and the next one's first


class Stopped(Exception):
    """Ctrl-C or SIGTERM."""


class Player(Node):
    def __init__(
        self, bag: Bag, topic: str, all_topics: bool, recording: BagWriter | None, stops: Sequence[int]
    ) -> None:
        super().__init__("replay", parameter_overrides=[Parameter("use_sim_time", value=False)])  # it makes that time
        self._bag, self._stops, self._log = bag, stops, self.get_logger()
        cameras = find_cameras(bag, [topic] if topic else [])
        source = self.resolve_topic_name(INPUT)
        self._name = source if source in cameras else next(iter(cameras))
        self._camera: list[Topic] = cameras.pop(self._name)
        if cameras:
            self._log.warning(f"enhancing {self._name}; `topic` chooses another of {', '.join(cameras)}")
        self._feed = Feed(self, recording)
        others = [other for other in +bag.counts if all_topics or other.kind in HARMLESS]
        self._relay = Relay(self, others, {*self._feed.names.values(), compressed(self, OUTPUT)})
        self._clock_publisher = self.create_publisher(Clock, "/clock", 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self)
        self._ticked, self._bad, self.deserted = 0.0, 0, False

    @property
    def enhanced(self) -> int:
        return self._feed.answered

    def play(self, rate: float, loop: bool) -> None:
        with suppress(Stopped):
            self._log.info(f"waiting for an enhancer on {self._feed.names[INPUT]}")
            self._wait(self._feed.connected, float("inf"))
            if self.count_publishers(self._feed.names[INPUT]) > 1:
                self._log.warning(f"another node also publishes {self._feed.names[INPUT]}: use a namespace")
            self._log.info(f"playing {self._name} of {self._bag.path} at {rate:g} times its speed")
            start = self._lap(rate, 0)
            while loop:
                self._wait(lambda: False, LAP_GAP / 1e9 / rate)
                start = self._lap(rate, start + LAP_GAP)
        for line in self._bag.problems:
            self._log.warning(line)
        self._log.info(f"{self.enhanced} of {self._feed.sent + self._bad} frames were enhanced")

    def _lap(self, rate: float, delay: int) -> int:
        """Play the bag once, `delay` late in the recording, whose times must rise. Returns that plus its length."""
        messages = self._bag.messages({*self._camera, *self._relay.publishers})
        start = end = None
        origin, sent = time.monotonic(), self._feed.sent
        for message in messages:
            start, end = message.time if start is None else start, message.time
            frame = self._frame(message) if message.topic in self._camera else None
            if frame:
                self._await_results()
            due = origin + (end - start) / 1e9 / rate
            self._run_clock(end, due, rate)
            if (late := time.monotonic() - due) > SLIP:
                origin += late
            if frame:
                self._tick(end)
                self._feed.send(frame, end + delay)
            if message.topic in self._relay.publishers:
                self._relay.publish(message)
        self._await_results()
        if start is None or end is None or self._feed.sent == sent:
            raise InputError("\n".join([f"no frame on {self._name} can be read", *self._bag.problems]))
        return delay + max(end - start, 0)

    def _frame(self, message: Message) -> bytes | None:
        """What the node can read: a ROS 2 `Image` as it was recorded, and anything else decoded."""
        try:
            image = image_of(message)
            pixels = decode_image(image)
        except InputError as error:
            self._bad += 1
            self._log.error(f"dropped a frame: {error}", throttle_duration_sec=5)
            return None
        header = make_header(nanoseconds(image.header), image.header.frame_id)
        native = (message.topic.kind, message.topic.serialisation) == (IMAGE, "cdr")
        return bytes(message.data) if native else serialise_image(header, pixels)

    def _run_clock(self, until: int, due: float, rate: float) -> None:
        """Let simulated time reach `until` at the moment `due`."""
        while True:
            self._check()
            now = time.monotonic()
            if now - self._ticked >= TICK:
                self._tick(until - round(max(due - now, 0) * rate * 1e9))
            if now >= due:
                return
            self._executor.spin_once(min(due - now, TICK))

    def _tick(self, simulated: int) -> None:
        seconds, rest = divmod(min(max(simulated, 0), 2**31 * 10**9 - 1), 10**9)
        self._clock_publisher.publish(Clock(clock=Time(sec=seconds, nanosec=rest)))
        self._ticked = time.monotonic()

    def _await_results(self) -> None:
        self._wait(lambda: self._feed.idle() or not self._feed.connected(), PATIENCE)
        if not self._feed.idle() and not self._feed.connected():
            self.deserted = True
            raise Stopped

    def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._check()
            self._executor.spin_once(TICK)

    def _check(self) -> None:
        if self._stops:
            raise Stopped


def replay(
    bag: Bag, topic: str, all_topics: bool, rate: float, loop: bool, record: Path | None, stops: Sequence[int]
) -> None:
    """Play until the bag's end or one of `stops`. Either way the recording is finished properly."""
    with ExitStack() as stack:
        recording = None
        if record:
            if record.resolve().is_relative_to(bag.path.resolve()):
                raise InputError(f"{record} is inside the input, which is never modified")
            record.parent.mkdir(parents=True, exist_ok=True)
            recording = stack.enter_context(write_bag(record, _format(bag, record)))
        tune_for_frames()
        player = Player(bag, topic, all_topics, recording, stops)
        stack.callback(player.destroy_node)
        player.play(rate, loop)
        if record and not player.enhanced:
            raise InputError(f"no frame was enhanced, so {record} was not written")
    if record:
        print(f"recorded {record}", flush=True)
    if player.deserted and not stops:
        raise InputError("the enhancer went away before the bag's end")


def _format(bag: Bag, record: Path) -> Format:
    """One file if its suffix asks for that. Otherwise a folder: MCAP if the input is, or else Humble's default."""
    named = [storage for storage in ("mcap", "sqlite3") if record.suffix.lower() == SUFFIXES[storage]]
    return Format(named[0], folder=False) if named else Format("mcap" if bag.parts[0].storage == "mcap" else "sqlite3")
