"""`uie replay`."""

from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from uie_ros.cli.ros import require_ros
from uie_ros.errors import InputError


def replay(
    context: typer.Context,
    bag: Annotated[Path, typer.Argument(help="A ROS 1 bag, a rosbag2 folder, or one of its files.")],
    topic: Annotated[str, typer.Option(help="The camera to enhance.", show_default="the first")] = "",
    rate: Annotated[float, typer.Option(help="1 is the speed at which it was recorded.")] = 1.0,
    # From the environment too, since a launch file cannot leave out a flag without logic.
    loop: Annotated[bool, typer.Option("--loop", envvar="UIE_LOOP", help="Play until Ctrl-C.")] = False,
    all_topics: Annotated[
        bool, typer.Option("--all-topics", envvar="UIE_ALL_TOPICS", help="Play every topic, commands included.")
    ] = False,
    record: Annotated[str, typer.Option(help="A new bag for the node's input and results.", show_default=False)] = "",
) -> None:
    """Play a bag through a running enhancer node, on simulated time. Takes ROS's own arguments last."""
    if context.args[:1] not in ([], ["--ros-args"]):
        raise InputError(f"unexpected arguments {context.args}")
    if not 0 < rate < math.inf:
        raise InputError(f"the rate must be above 0, not {rate}")
    require_ros()
    from uie_ros.media.bags.reader import open_bag
    from uie_ros.nodes import replay
    from uie_ros.nodes.run import ros_process

    arguments = sys.argv[sys.argv.index("--ros-args") :] if context.args else []
    # The bag first: searching a damaged one takes a while, and until ROS starts Ctrl-C still cuts work short.
    with open_bag(bag.expanduser()) as opened, ros_process(arguments) as (_, stops):
        replay.replay(opened, topic, all_topics, rate, loop, Path(record).expanduser() if record else None, stops)
