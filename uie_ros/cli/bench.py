"""`uie bench`."""

from __future__ import annotations

import itertools
from typing import Annotated, Any

import typer

from uie_ros.cli.terminal import parse_size, plain_console, plain_table
from uie_ros.text import printable

MODELS = "A shipped model, a model or ONNX file, or sarm:paper or mambara:paper, untrained. May be repeated."
SIZES = ["640x480", "1280x720", "1920x1080", "3840x2160"]


def bench(
    model: Annotated[list[str] | None, typer.Option(help=MODELS, show_default="sarm and mambara")] = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="WxH", help="May be repeated.", show_default="480p to 4K")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N. The CPU is always timed too.")] = "auto",
    scans: Annotated[bool, typer.Option(help="Also time the selective scan's back ends.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Time each stage and the whole, in every engine that this machine has, beside gray world + CLAHE."""
    sizes = [parse_size("--size", text) for text in size or SIZES]

    import json

    from rich.console import Console

    from uie_ros.bench.frames import time_frames
    from uie_ros.bench.scans import time_scans
    from uie_ros.devices import resolve_device
    from uie_ros.machine import hardware

    with Console(stderr=True).status("timing", refresh_per_second=1):
        frames = list(time_frames(model or ["sarm", "mambara"], sizes, device))
        places = dict.fromkeys(map(resolve_device, ["cpu", device])) if scans else {}
        timed = [row for place in places for row in time_scans(place)]
    if as_json:
        print(json.dumps({"machine": hardware(), "frames": frames, "scans": timed}, indent=2))
        return
    console = plain_console()
    console.print(*(f"{name}: {fact}" for name, fact in hardware().items()), sep="\n")
    console.print("Times are in ms. The baseline is gray world + CLAHE; the speedup is its time over the whole's.")
    for (name, engine), rows in itertools.groupby(frames, lambda row: (row.pop("model"), row.pop("engine"))):
        console.print(f"\n{printable(name)}: {engine}", _table(list(rows)))
    if timed:
        console.print("\nThe selective scan: float32, batch 1, four directions, 16 states", _table(timed))


def _table(rows: list[dict[str, Any]]) -> object:
    columns = list({key: None for row in rows for key in row})
    table = plain_table(*columns)
    for row in rows:
        values = (row.get(key, "") for key in columns)
        table.add_row(*(f"{value:.2f}" if isinstance(value, float) else printable(value) for value in values))
    return table
