"""Checking the files that an evaluation will write, before it starts."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from uie_ros.errors import InputError
from uie_ros.media.footage import kind_of
from uie_ros.media.pictures import find_pictures

OURS = {".csv", ".htm", ".html"}


def check_outputs(outputs: Sequence[Path], source: Path, models: Sequence[str], overwrite: bool) -> None:
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise InputError("--csv and --report name the same file")
    for output in outputs:
        if output.exists():
            if not output.is_file():
                raise InputError(f"{output} is not a plain file")
            if any(file.exists() and output.samefile(file) for file in _inputs(source, models)):
                raise InputError(f"{output} is an input, and inputs are never replaced")
            if not overwrite:
                raise InputError(f"{output} exists; --overwrite replaces it")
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
