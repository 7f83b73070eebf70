"""`uie evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uie_ros.cli.terminal import Clarity, parse_size, plain_console, plain_table

if TYPE_CHECKING:
    from uie_ros.evaluation.scores import Scores

MODELS = "A shipped model, a model file, clahe, udcp, fusion, or none for the input itself. May be repeated."


def evaluate(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A picture, folder, video or bag.")],
    model: Annotated[list[str] | None, typer.Option(help=MODELS, show_default="sarm")] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="A bag's camera. May be repeated.", show_default="all")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Write a row for each frame and model.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report.")] = None,
    resize: Annotated[str | None, typer.Option(metavar="WxH", help="Resize first, as papers do to 256x256.")] = None,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Score every Nth frame of each camera.")] = 1,
    clarity: Clarity = 1.0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing CSV file or report.")] = False,
) -> None:
    """Score footage and compare models. A folder with raw/ and reference/ also gets PSNR and SSIM."""
    import json

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    from uie_ros.evaluation import run
    from uie_ros.evaluation.gallery import Gallery
    from uie_ros.evaluation.outputs import check_outputs
    from uie_ros.evaluation.report import write_report
    from uie_ros.files import atomically
    from uie_ros.text import printable

    source, csv, report = source.expanduser(), csv and csv.expanduser(), report and report.expanduser()
    models, size, gallery = model or ["sarm"], parse_size("--resize", resize) if resize else None, Gallery()
    outputs = [output for output in (csv, report) if output]
    check_outputs(outputs, source, models, overwrite)
    errors = Console(stderr=True)
    columns = BarColumn(), "{task.completed} frames", TimeElapsedColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as progress:
        task = progress.add_task("", total=None)
        scores = run.evaluate(
            source,
            models,
            topics=topic or (),
            size=size,
            every=every,
            device=device,
            clarity=clarity,
            gallery=gallery if report else None,
            advance=lambda: progress.advance(task),
            warn=lambda problem: errors.out(f"error: {printable(problem)}", highlight=False),
        )
    try:
        check_outputs(outputs, source, models, overwrite)  # another run may have finished meanwhile
        if csv:
            with atomically(csv.resolve()) as scratch:
                scores.write_csv(scratch)
        if report:
            with atomically(report.resolve()) as scratch:
                write_report(scratch, scores, gallery)
    finally:  # a full disk need not cost the means as well
        if as_json:
            print(json.dumps(scores.summary(), indent=2, allow_nan=False))
        else:
            _print_tables(scores)
    if scores.problems:
        raise typer.Exit(1)


def _print_tables(scores: Scores) -> None:
    from uie_ros.evaluation.metrics import METRICS
    from uie_ros.text import printable

    console = plain_console()
    console.print(scores.protocol)
    for camera, means in scores.tables(scores.models):
        table = plain_table("model", *scores.metrics)
        for model, mean in means.items():
            table.add_row(printable(model), *(METRICS[metric].text(value) for metric, value in mean.items()))
        console.print(f"\n{printable(camera)}" if camera else "", table)
