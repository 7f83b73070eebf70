"""Checking the files that an evaluation will write, before it starts."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from uie_ros.errors import InputError
from uie_ros.media.footage import kind_of
from uie_ros.media.pictures import find_pictures
from uie_ros.offline.outputs import Guard

OURS = {".csv", ".htm", ".html"}


def check_outputs(outputs: Sequence[Path], source: Path, models: Sequence[str], overwrite: bool) -> None:
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise InputError("--csv and --report name the same file")
    for output in outputs:
        Guard(_inputs(source, models) if output.exists() else (), overwrite).check(output)
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=output.parent).close()
        except OSError as error:
            raise InputError(f"{output} cannot be written: {error.strerror}") from error


def _inputs(source: Path, models: Sequence[str]) -> list[Path]:
    """Whatever may be read. In a bag's folder, that is all but the results of an earlier run."""
    files = [source, *(Path(model).expanduser() for model in models)]
    if kind_of(source) == "folder":
        return files + find_pictures(source)
    return files + [file for file in source.rglob("*") if file.suffix.lower() not in OURS]
