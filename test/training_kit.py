"""Small data and networks for the trainer's tests."""

import json

import cv2
import numpy as np
import torch

from uie_ros.training.data import Sources
from uie_ros.training.recipe import load_recipe
from uie_ros.training.team import Team
from uie_ros.training.trainer import train

CPU = Team(torch.device("cpu"))
TINY_SARM = {"thumbnail": 32, "patch": 8, "widths": [8], "blocks": [1], "blocks_up": [], "states": 2, "expansion": 1}
TINY_MAMBARA = {"thumbnail": 32, "patch": 4, "widths": [8, 8, 8], "blocks": 1, "states": 4}
TINY = {
    "supervised": {"model": TINY_SARM},
    "supervised_mambara": {"model": TINY_MAMBARA, "start": None},
    "sarm": {"model": TINY_SARM},
    "mambara": {"model": TINY_MAMBARA, "discriminator_width": 4},
}


def pair(seed):
    """A murky BGR picture and its reference."""
    reference = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8).repeat(5, 0).repeat(5, 1)
    return (reference * (0.5, 0.6, 0.3) + (60, 80, 0)).astype(np.uint8), reference


def paired_folder(folder, count=10):
    for side, name in enumerate(("raw", "reference")):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            cv2.imwrite(str(folder / name / f"{number}.png"), pair(number)[side])
    return folder


def tiny(name, **changes):
    return load_recipe(name, {"steps": 4, "batch": 4, "crop": 32, "validations": 2, **TINY[name], **changes})


def run(recipe, data, output, **options):
    return train(recipe, Sources([data]), output, CPU, **options)


def log_of(output):
    return [json.loads(line) for line in (output / "log.jsonl").read_text().splitlines()]
