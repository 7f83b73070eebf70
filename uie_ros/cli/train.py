"""`uie train`."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from uie_ros.text import printable

RECIPE = "A YAML file, or a shipped recipe: adapt (the default model, to your water), sarm, mambara, supervised..."


def train(
    recipe: Annotated[str, typer.Argument(help=RECIPE)],
    data: Annotated[list[Path], Option(help="A bag, video, folder, or folder with raw/ and reference/. Repeatable.")],
    output: Annotated[Path, Option("--output", "-o", help="A new folder for model.safetensors and the records.")],
    steps: Annotated[int | None, Option(min=1, help="Replaces the recipe's number of steps.")] = None,
    start: Annotated[str | None, Option(help="A shipped model's name or a model file, to train further.")] = None,
    seed: Annotated[int | None, Option(help="Replaces the recipe's seed.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="key=value: replaces a key of the recipe.")] = None,
    topic: Annotated[list[str] | None, Option(help="A camera's topic in the bags; by default, all.")] = None,
    clear: Annotated[list[Path] | None, Option(help="Unrelated clear pictures, for the mambara recipes.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the output folder's checkpoint, if any.")] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train a model on your own footage, with or without references."""
    from rich.progress import MofNCompleteColumn, Progress

    from uie_ros.training import trainer
    from uie_ros.training.data import Sources
    from uie_ros.training.recipe import load_recipe, parse_setting
    from uie_ros.training.resuming import recipe_to_resume
    from uie_ros.training.team import join_team

    named = {"steps": steps, "start": start, "seed": seed}
    changes = dict(map(parse_setting, settings or [])) | {key: x for key, x in named.items() if x is not None}
    loaded = load_recipe(recipe, changes)
    sources = Sources([path.expanduser() for path in data], [path.expanduser() for path in clear or []], topic or [])
    with (
        join_team(device) as team,
        Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True, disable=not team.leads) as bar,
        _printing(logging.INFO if team.leads else logging.ERROR),
    ):
        if resume:
            loaded = recipe_to_resume(recipe, changes, output.expanduser(), team)
        task = bar.add_task("reading", total=None)

        def report(step: int, total: int) -> None:
            bar.update(task, completed=step, total=total, description="training")

        trainer.train(loaded, sources, output.expanduser(), team, resume, report)


@contextmanager
def _printing(level: int) -> Iterator[None]:
    """The trainer's log as plain lines. Their stream is looked up each time, so they go above the progress bar."""

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            typer.echo(printable(record.getMessage()), err=record.levelno > logging.INFO)

    log = logging.getLogger("uie_ros")
    log.handlers, log.propagate = [Printer()], False
    log.setLevel(level)
    try:
        yield
    finally:
        log.handlers, log.propagate = [], True
        log.setLevel(logging.NOTSET)
