"""`uie doctor`."""

from __future__ import annotations

from typing import Annotated

import typer

from uie_ros.errors import InputError
from uie_ros.text import printable


def doctor(
    model: Annotated[str, typer.Option(help="The model to try: a shipped one, or a model or ONNX file.")] = "sarm",
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Explain what this machine has and lacks, and try the model. The exit status is 1 if that does not run."""
    from uie_ros import Enhancer, machine
    from uie_ros.nodes.checkup import ros

    for facts in (machine.hardware, machine.back_ends, ros):
        for name, fact in facts().items():
            typer.echo(f"{name + ':':16}{printable(fact)}")
    enhancer = Enhancer(model, device)
    try:
        enhancer.warm_up()
    except FloatingPointError as error:
        raise InputError(f"model '{model}' cannot be run: {error}") from error
    typer.echo(f"{'model:':16}{printable(model)} runs, {enhancer.choice}")
