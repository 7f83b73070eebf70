"""A training recipe, and reading one from YAML."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import yaml
from msgspec import Meta, Struct

from uie_ros.errors import InputError
from uie_ros.files import CONFIG
from uie_ros.models.sarm import SIZES, SarmConfig

RECIPES = CONFIG / "recipes"
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]


class Scenes(Struct, frozen=True, forbid_unknown_fields=True):
    """The share of each batch that becomes each kind of scene in `uie_ros.training.scenes`. The rest stays real."""

    hazier: Share = 0
    clear: Share = 0
    lamp: Share = 0
    empty: Share = 0

    def __post_init__(self) -> None:
        if sum(msgspec.structs.astuple(self)) > 1 + 1e-9:
            raise ValueError("the shares add up to more than 1")


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """docs/training.md describes each key."""

    model: Literal["edge", "paper"] | SarmConfig
    steps: Annotated[int, Meta(ge=1)]
    batch: Annotated[int, Meta(ge=1, le=4096)]
    crop: Annotated[int, Meta(ge=16, le=1024)]
    learning_rate: Annotated[float, Meta(gt=0, le=1)]
    weight_decay: Weight = 0
    ssim_weight: Weight = 0
    smoothness_weight: Weight = 0
    highlight_weight: Weight = 0
    jitter: Share = 0
    scenes: Scenes = Scenes()
    first_share: Annotated[float, Meta(gt=0, lt=1)] | None = None
    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.1
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        if self.crop % self.config.thumbnail:
            raise ValueError(f"crop must be a multiple of the model's thumbnail, {self.config.thumbnail}")

    @property
    def config(self) -> SarmConfig:
        return SIZES[self.model] if isinstance(self.model, str) else self.model


class _NoRepeatsLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def load_recipe(recipe: str) -> Recipe:
    """The shipped recipe of that name, or the recipe in that file."""
    shipped = {file.stem: file for file in RECIPES.glob("*.yaml")}
    path = shipped.get(recipe, Path(recipe))
    if not path.exists():
        raise InputError(f"recipe '{recipe}' is neither a file nor a shipped recipe ({', '.join(sorted(shipped))})")
    try:
        with path.open("rb") as file:
            return msgspec.convert(yaml.load(file, _NoRepeatsLoader), Recipe, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from error
