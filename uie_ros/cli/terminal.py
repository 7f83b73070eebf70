"""What several commands read and print alike."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated

import typer

from uie_ros.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

Clarity = Annotated[float, typer.Option(min=0, max=2, help="0 corrects colour only; 2 shows all that can be shown.")]


def parse_size(option: str, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})(?:x(\d{1,4}))?", text.lower())
    size = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(1 <= side <= 8192 for side in size):
        raise InputError(f"{option} takes a size such as 256x256, with sides from 1 to 8192, not '{text}'")
    return size


def plain_console() -> Console:
    """It reads no markup in a name, and never cuts a name or a figure."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=10_000)


def plain_table(label: str, *figures: str) -> Table:
    from rich import box
    from rich.table import Column, Table

    columns = (Column(name, justify="right") for name in figures)
    return Table(label, *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
