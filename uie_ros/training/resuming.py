"""Resuming a run that an earlier release began. The shipped recipes and models of that release may have changed."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from uie_ros.models.architectures import build
from uie_ros.models.network import Network
from uie_ros.training.output import stored_recipe
from uie_ros.training.recipe import AnyRecipe, load_recipe, shipped_recipes
from uie_ros.training.team import Team


def recipe_to_resume(name: str, changes: Mapping[str, object], folder: Path, team: Team) -> AnyRecipe:
    """Returns the recipe for `--resume`.

    If `name` is a shipped recipe and `folder` holds a run of that kind, the run keeps the settings that it began with.
    `changes` still apply, so that one which differs from the run's is refused.
    """
    recipe = load_recipe(name, changes)
    stored = stored_recipe(folder) if team.leads and name in shipped_recipes() else None
    if stored is not None and _kind(stored) == _kind(recipe):
        recipe = msgspec.structs.replace(stored, **{key: getattr(recipe, key) for key in changes.keys() - {"method"}})
    encoded = team.from_leader({"recipe": torch.tensor(list(msgspec.json.encode(recipe)))})["recipe"]
    return msgspec.json.decode(bytes(encoded.tolist()), type=AnyRecipe)


def _kind(recipe: AnyRecipe) -> tuple[object, ...]:
    """What tells the shipped recipes apart."""
    return type(recipe), recipe.architecture, recipe.start, recipe.model == "paper"


def network_to_resume(network: Network, state: Mapping[str, Tensor]) -> Network:
    """Returns a network that fits a checkpoint's `state`. In 0.2.0, `start: sarm` named one of the `edge` size."""
    if network.vehicle is None or any(name.startswith("average/vehicle.") for name in state):
        return network
    return build(msgspec.structs.replace(network.config, vehicle=False))
