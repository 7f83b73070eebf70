"""`uie node` and `uie demo`: the commands that need ROS."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from uie_ros.cli.terminal import Clarity
from uie_ros.errors import InputError
from uie_ros.nodes.checkup import NO_ROS


def node() -> None:
    """Run the enhancer node. Takes ROS's own arguments: uie node --ros-args -p strength:=0.8"""
    require_ros()
    from uie_ros.nodes.run import run_enhancer

    run_enhancer(sys.argv[sys.argv.index("node") + 1 :])  # as typed: a parser would swallow ROS's "--"


def demo(
    footage: Annotated[Path | None, typer.Option("--input", help="A video, instead of the simulated dive.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("demo_output"),
    model: Annotated[str, typer.Option(help="A shipped model's name, or a model file.")] = "sarm",
    frames: Annotated[int, typer.Option(min=1, help="The length of the simulated dive.")] = 180,
    clarity: Clarity = 1.0,
) -> None:
    """Play footage through the real node; leave a side-by-side video, the frame rate and the latency."""
    require_ros()
    from uie_ros.nodes import demo

    demo.demo(footage and footage.expanduser(), output, model, frames, clarity)


def require_ros() -> None:
    if not find_spec("rclpy"):
        raise InputError(f"this command needs ROS 2: {NO_ROS}")
