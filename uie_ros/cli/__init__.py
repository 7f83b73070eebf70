"""The `uie` command. Each subcommand imports its work when it runs, so that `--help` is instant."""

from __future__ import annotations

import logging
import sys

import typer

from uie_ros.cli.bench import bench
from uie_ros.cli.doctor import doctor
from uie_ros.cli.enhance import enhance
from uie_ros.cli.evaluate import evaluate
from uie_ros.cli.export import export
from uie_ros.cli.perceive import perceive
from uie_ros.cli.replay import replay
from uie_ros.cli.ros import demo, node
from uie_ros.cli.train import train
from uie_ros.errors import InputError

app = typer.Typer(
    help="Underwater image enhancement for ROS 2.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (enhance, evaluate, train, export, bench, doctor, demo):
    app.command()(command)
for ros_command in (node, perceive, replay):
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(ros_command)


@app.callback()
def _set_up_logging() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")


def main() -> None:
    try:
        app(prog_name="uie")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
