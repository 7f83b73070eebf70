"""`uie perceive`."""

from __future__ import annotations

import sys
from enum import Enum
from typing import Annotated

import typer

from uie_ros.cli.ros import require_ros


class Kind(str, Enum):
    sift = "sift"
    canny = "canny"
    segmentation = "segmentation"
    yolo = "yolo"


def perceive(kind: Annotated[Kind, typer.Argument(help="The node to run.")]) -> None:
    """Run a perception node on the enhanced stream: uie perceive yolo --ros-args -p model:=best.onnx"""
    require_ros()
    from uie_ros.nodes.perception.run import run_perception

    run_perception(kind.value, sys.argv[sys.argv.index(kind.value) + 1 :])  # as typed, as for `uie node`
