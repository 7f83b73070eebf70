"""`uie train`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import typer


def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe (supervised), or a YAML file.")],
    data: Annotated[list[Path], typer.Option(help="A folder with raw/ and reference/. May be repeated.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for model.safetensors and the log.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's number of steps.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train a model on pairs of raw and reference pictures."""
    import msgspec
    from rich.progress import Progress

    from uie_ros.devices import resolve_device
    from uie_ros.training import trainer
    from uie_ros.training.recipe import load_recipe

    settings = load_recipe(recipe)
    settings = msgspec.structs.replace(settings, steps=steps or settings.steps)
    with Progress(transient=True) as progress:
        task = progress.add_task("training", total=settings.steps)

        def report(step: int, best: float) -> None:
            progress.update(task, completed=step, description=f"best {best:.2f} dB" if math.isfinite(best) else None)

        best = trainer.train(settings, data, output, resolve_device(device), report)
    print(f"{output / 'model.safetensors'}: {best:.2f} dB on the held-out pairs")
