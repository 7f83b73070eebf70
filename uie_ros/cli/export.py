"""`uie export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uie_ros.errors import InputError
from uie_ros.text import printable

OLDEST_TORCH = "2.9"


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, ending in .onnx.")],
    model: Annotated[str, typer.Option(help="A shipped model's name, or a model file.")] = "sarm",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing file.")] = False,
) -> None:
    """Write a model as ONNX, for TensorRT and ONNX Runtime. Every command that takes a model runs the result."""
    output = output.expanduser()
    if output.suffix.lower() != ".onnx":
        raise InputError(f"the output's name must end in .onnx, and {output.name} does not")
    if not output.parent.is_dir():
        raise InputError(f"there is no folder {output.parent}")
    if output.is_dir() or (output.exists() and not overwrite):
        raise InputError(f"{output} exists: choose another name, or replace a file with --overwrite")

    import torch

    if torch.__version__ < OLDEST_TORCH:
        raise InputError(f"exporting needs PyTorch {OLDEST_TORCH}, not {torch.__version__}: do it on another machine")

    from uie_ros.export import writing
    from uie_ros.models.store import load_model

    decibels = writing.export(load_model(model), output)
    typer.echo(f"{printable(output)}: within {min(decibels, 99):.0f} dB of PyTorch's result")
