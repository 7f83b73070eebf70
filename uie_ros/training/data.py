"""Folders, paired folders, videos and bags, read into memory as small pictures and split for validation."""

from __future__ import annotations

import hashlib
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from uie_ros.errors import InputError
from uie_ros.kernels.frame import checked, thumbnail
from uie_ros.media.footage import kind_of, shots
from uie_ros.media.pairs import find_pairs, is_paired
from uie_ros.media.pictures import read_picture
from uie_ros.training.recipe import MambaraRecipe, Recipe, SupervisedRecipe
from uie_ros.training.sampling import Example, Sample, Sampler, hold_out, unlike

NAMED = 20  # unreadable pictures of one source; the rest are counted

log = logging.getLogger(__name__)


class Sources(NamedTuple):
    """What the user gave."""

    data: Sequence[Path]
    clear: Sequence[Path] = ()
    topics: Sequence[str] = ()


class Data(NamedTuple):
    training: list[list[Example]]  # by source
    validation: list[list[Example]]
    clear: list[Example]  # for unpaired training
    footage: Sequence[Sequence[Example]] = ()  # by source: pictures without references, for supervised training

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for examples in (*self.training, *self.validation, self.clear, *self.footage):
            for picture in (picture for example in examples for picture in example):
                digest.update(picture.data)
        return digest.hexdigest()


def read_data(sources: Sources, recipe: Recipe) -> Data:
    """References are read as partners only for supervised training, and as clear pictures for unpaired training."""
    unpaired = isinstance(recipe, MambaraRecipe)
    if sources.clear and not unpaired:
        raise InputError("--clear is for the mambara method, which learns from unpaired clear pictures")
    if "bag" not in [kind_of(path) for path in (*sources.data, *sources.clear)] and sources.topics:
        raise InputError("--topic is for bags, and none of the data is one")
    paths, footage = sources.data, []
    if isinstance(recipe, SupervisedRecipe):
        if recipe.footage_share and any(map(is_paired, paths)):
            footage = [_footage(path, "raw", sources.topics, recipe) for path in paths if not is_paired(path)]
            paths = list(filter(is_paired, paths))
        sampled = [_pairs(path, recipe) for path in paths]
    else:
        sampled = [_footage(path, "raw", sources.topics, recipe) for path in paths]
    splits = [hold_out(samples, recipe.validation_share) for samples in sampled]
    held_out = [sample for _, validation in splits for sample in validation]
    data = Data([], [], [], [[sample.example for sample in samples] for samples in footage])
    for path, (training, validation) in zip(paths, splits, strict=True):
        if len(fresh := unlike(training, held_out)) >= len(training) / 4:
            training = fresh
        else:
            log.warning("%s shows much the same view throughout, so validation says little about other views", path)
        log.info("%s: %d for training, %d for validation", path, len(training), len(validation))
        data.training.append([sample.example for sample in training])
        data.validation.append([sample.example for sample in validation])
    if unpaired:
        for path in sources.clear or filter(is_paired, sources.data):
            data.clear.extend(sample.example for sample in _footage(path, "reference", sources.topics, recipe))
    return data


def read_pictures(path: Path, recipe: Recipe) -> list[Example]:
    """Returns a source's distinct pictures, without references and with none held out."""
    return [sample.example for sample in _footage(path, "raw", (), recipe)]


def _pairs(folder: Path, recipe: Recipe) -> list[Sample]:
    if not is_paired(folder):
        raise InputError(
            f"{folder} is not a paired folder: supervised training needs raw/ and reference/ side by side."
            " The adapt, sarm and mambara recipes need no references"
        )
    readers = (("", None, [partial(read_picture, file) for file in pair]) for pair in find_pairs(folder))
    return _sample(folder, readers, recipe.side, math.inf)


def _footage(path: Path, half: str, topics: Sequence[str], recipe: Recipe) -> list[Sample]:
    """Of a paired folder, only that `half`."""
    path = path / half if is_paired(path) else path
    found = shots(path, topics if kind_of(path) == "bag" else ())
    return _sample(path, ((shot.stream, shot.seconds, [shot.pixels]) for shot in found), recipe.side, recipe.max_frames)


def _sample(
    path: Path, readers: Iterable[tuple[str, float | None, Sequence[Callable[[], np.ndarray]]]], side: int, limit: float
) -> list[Sample]:
    sampler, unreadable = Sampler(limit), 0
    for stream, stamp, pictures in readers:
        if sampler.wants(stream, stamp):
            try:
                small = [thumbnail(checked(read()), side) for read in pictures]
            except InputError as error:
                if (unreadable := unreadable + 1) <= NAMED:
                    log.warning("skipped: %s", error)
            else:
                sampler.offer(tuple(cv2.convertScaleAbs(picture, alpha=255) for picture in small))
    if not sampler.seen:
        raise InputError(f"{path} has no pictures. Give each video or bag as a --data of its own")
    count = f"{len(sampler.samples)} distinct pictures of {sampler.seen}, and {unreadable} unreadable"
    if len(sampler.samples) < 2:
        raise InputError(f"{path} has {count}; training and validation need one each")
    log.info("%s: %s", path, count)
    return sampler.samples
