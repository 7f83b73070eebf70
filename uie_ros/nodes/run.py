"""The life of a node's process."""

from __future__ import annotations

import gc
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from uie_ros.errors import InputError
from uie_ros.nodes.executors import spin_apart
from uie_ros.nodes.process import release_memory, tune_for_frames
from uie_ros.nodes.profile import use_profile
from uie_ros.nodes.transport import every

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
RELEASE_PERIOD = 30.0  # seconds; the frame after each release has to fault its memory in again


@contextmanager
def ros_process(arguments: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
    """Start ROS. Gives the choice of transport, and a list to which Ctrl-C and SIGTERM add themselves.

    They do nothing else, so none, nor the repeat that launch sends, cuts work short.
    """
    stops: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: stops.append(received))
    transport = use_profile()
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS could not start: {error}") from error
    try:
        if stray := remove_ros_args(list(arguments)):
            raise InputError(f"unexpected arguments {stray}: give settings as --ros-args -p name:=value")
        yield transport, stops
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # Python drops its own handlers as it exits
        rclpy.shutdown()


def run_enhancer(arguments: Sequence[str]) -> None:
    """Run until Ctrl-C or SIGTERM."""
    with ros_process(arguments) as (transport, stops):
        from uie_ros.nodes.enhancer import EnhancerNode

        tune_for_frames()
        node = EnhancerNode(transport)
        every(node, RELEASE_PERIOD, release_memory)
        gc.freeze()  # a full collection over PyTorch's objects would cost several frames
        try:
            spin_apart(node, node.frames, stops)
        finally:
            node.destroy_node()
