"""Putting a result in place: whole or not at all, never over an input, and over anything else only on request."""

from __future__ import annotations

import os
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from uie_ros.errors import InputError

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Guard:
    """Knows the `inputs`, by whatever name or link they are reached."""

    def __init__(self, inputs: Iterable[Path], overwrite: bool) -> None:
        self._inputs = {_identity(file) for file in inputs if os.path.exists(file)}  # noqa: PTH110 - never raises
        self._overwrite = overwrite

    def check(self, path: Path) -> None:
        """Raises unless a file may be written at `path`, or removed from it."""
        if not path.exists():
            blocker = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if not blocker.is_dir():
                raise InputError(f"{path} cannot be written: {blocker} is not a folder")
        elif _identity(path) in self._inputs:
            raise InputError(f"{path} is an input, and inputs are never replaced")
        elif not path.is_file():
            raise InputError(f"{path} exists and is not a plain file")
        elif not self._overwrite:
            raise InputError(f"{path} exists; --overwrite replaces it")

    def check_folder(self, path: Path) -> None:
        """Raises unless files may be added to a folder at `path`."""
        if not path.exists():
            self.check(path)
        elif _identity(path) in self._inputs:
            raise InputError(f"{path} is the input, and inputs are never replaced")
        elif not path.is_dir():
            raise InputError(f"{path} is a file, and the output is a folder")
        elif not self._overwrite and any(not file.name.startswith(".") for file in path.iterdir()):
            raise InputError(f"{path} exists and is not empty; --overwrite replaces what has the same name")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def staged(target: Path, guard: Guard, superseded: Sequence[Path] = ()) -> Iterator[Path]:
    """A path with the target's name, in a hidden folder. What the block leaves there then becomes `target`.

    A folder's files join those that the target has, once the `superseded` ones are removed.
    """
    real = Path(os.path.realpath(target))
    home = next(folder for folder in (real, *real.parents) if folder.is_dir())
    stage = Path(tempfile.mkdtemp(".partial", ".uie.", home))
    try:
        yield (result := stage / (target.name if target.name not in ("", "..") else real.name))
        files = sorted(file for file in [result, *result.rglob("*")] if file.is_file())
        for file in files:
            with file.open("rb") as written:
                os.fsync(written.fileno())
        moves = [(file, real / file.relative_to(result)) for file in files] if real.is_dir() else [(result, real)]
        for path in [*superseded, *(destination for _, destination in moves)]:
            guard.check(path)  # much may have happened since the run began
        with _undisturbed():
            for path in superseded:
                path.unlink(missing_ok=True)
            for file, destination in sorted(moves, key=lambda move: move[0].suffix == ".yaml"):  # a bag's list is last
                destination.parent.mkdir(parents=True, exist_ok=True)
                file.replace(destination)
    finally:
        with _undisturbed():
            shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A request to stop waits for the end of the block."""
    received: list[int] = []
    before = {stop: signal.signal(stop, lambda number, _: received.append(number)) for stop in STOPS}
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
    if received:
        signal.raise_signal(received[0])
