"""`uie enhance`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uie_ros.cli.terminal import Clarity


def enhance(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A picture, a folder of them, a video or a bag.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The result, of the same kind.")],
    model: Annotated[str, typer.Option(help="A shipped model's name, or a model file.")] = "sarm",
    topic: Annotated[
        list[str] | None, typer.Option(help="A bag's camera. May be repeated.", show_default="all")
    ] = None,
    strength: Annotated[float, typer.Option(min=0, max=1, help="0 changes nothing.")] = 1.0,
    clarity: Clarity = 1.0,
    side_by_side: Annotated[bool, typer.Option("--side-by-side", help="Put the input left of the result.")] = False,
    ten_bit: Annotated[bool, typer.Option("--ten-bit", help="Write 10-bit video, which few browsers play.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")] = False,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Enhance photos, a video or a bag. Exit status 1 means that some or all of it could not be done."""
    import signal
    import sys

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from uie_ros.offline import run
    from uie_ros.offline.job import Job
    from uie_ros.text import printable

    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:  # not under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))  # unwinds, as Ctrl-C does
    errors = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("", total=None)
        job = Job(
            model=model,
            device=device,
            strength=strength,
            clarity=clarity,
            topics=topic or (),
            side_by_side=side_by_side,
            ten_bit=ten_bit,
            overwrite=overwrite,
            progress=lambda done, total: bar.update(task, completed=done, total=total and max(done, total)),
            note=lambda text: errors.out(f"note: {printable(text)}", highlight=False),
        )
        written, problems = run.enhance(source.expanduser(), output.expanduser(), job)
    for problem in problems:
        errors.out(f"error: {printable(problem)}", highlight=False)
    if written:
        print(f"wrote {printable(written)}" + (", without what is named above" if problems else ""))
    if problems:
        raise typer.Exit(1)
