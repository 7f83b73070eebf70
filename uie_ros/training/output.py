"""A run's folder: the best model, the checkpoint, the log and TensorBoard's events."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from uie_ros.errors import InputError
from uie_ros.files import atomically
from uie_ros.models.tensor_files import Format
from uie_ros.training.recipe import AnyRecipe

CHECKPOINT = Format("checkpoint", "uie_ros_checkpoint", version=1)
CHECKPOINT_NAME = "checkpoint.safetensors"
LEFTOVERS = ".*.partial"  # of a write that was killed


class Progress(msgspec.Struct):
    """What a checkpoint holds besides tensors."""

    recipe: AnyRecipe
    data: str  # a fingerprint
    processes: int
    step: int = 0
    best: float | None = None
    log: list[dict[str, Any]] = []


class Output:
    """Nothing is written before `begin`, so a run that cannot start leaves nothing behind."""

    def __init__(self, folder: Path, resume: bool, closing: ExitStack) -> None:
        self.folder, self._closing = folder, closing
        self.model, self._checkpoint = folder / "model.safetensors", folder / CHECKPOINT_NAME
        self._resume, self._first_step = resume, 0
        self._check()

    def _check(self) -> None:
        if self._checkpoint.is_file():
            if not self._resume:
                raise InputError(f"{self.folder} already exists: give a new or empty folder, or --resume its run")
        elif self.folder.exists() and (
            not self.folder.is_dir() or not all(file.match(LEFTOVERS) for file in self.folder.iterdir())
        ):
            raise InputError(f"{self.folder} already exists, with no checkpoint to resume: give a new or empty folder")

    def begin(self, fresh: Progress, state: dict[str, Tensor]) -> tuple[Progress, dict[str, Tensor]]:
        """Lock the folder, and return where its run stands. If it has none, that is `fresh` and `state`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._closing.enter_context(_locked(self.folder))
        self._check()
        progress = fresh
        if self._checkpoint.is_file():
            description, state = CHECKPOINT.read(self._checkpoint)
            progress = msgspec.json.decode(description, type=Progress)
            if changes := _changes(progress, fresh):
                raise InputError(f"{self.folder} cannot resume, since its run had {'; '.join(changes)}")
        for file in self.folder.glob(LEFTOVERS):
            file.unlink()
        self._first_step = progress.step + 1 if progress.step else 0
        self.save(progress, state)
        self._write("recipe.yaml", msgspec.yaml.encode(progress.recipe))
        return progress, state

    def save(self, progress: Progress, state: dict[str, Tensor]) -> None:
        CHECKPOINT.write(self._checkpoint, progress, state)
        self._write("log.jsonl", msgspec.json.Encoder().encode_lines(progress.log))

    def _write(self, name: str, contents: bytes) -> None:
        with atomically(self.folder / name) as scratch:
            scratch.write_bytes(contents)

    @cached_property
    def board(self) -> SummaryWriter:
        """TensorBoard hides what a killed run logged after its last checkpoint."""
        writer = SummaryWriter(str(self.folder.absolute() / "tensorboard"), purge_step=self._first_step, flush_secs=10)
        return self._closing.enter_context(writer)


def stored_recipe(folder: Path) -> AnyRecipe | None:
    """The recipe of the run in `folder`, if there is one."""
    if not (folder / CHECKPOINT_NAME).is_file():
        return None
    description, _ = CHECKPOINT.read(folder / CHECKPOINT_NAME)
    return msgspec.json.decode(description, type=Progress).recipe


def _changes(then: Progress, now: Progress) -> list[str]:
    old, new = msgspec.to_builtins(then.recipe), msgspec.to_builtins(now.recipe)
    changes = [f"{key}: {value}, not {new[key]}" for key, value in old.items() if new.get(key, value) != value]
    if then.processes != now.processes:
        changes.append(f"{then.processes} processes, not {now.processes}")
    return changes or ["other pictures"] * (then.data != now.data)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing to {folder}") from None
        yield
    finally:
        os.close(handle)
