"""Training recipes, one kind for each method, and reading them from YAML. docs/recipes.md describes each key."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import yaml
from msgspec import Meta, Struct

from uie_ros.errors import InputError
from uie_ros.files import CONFIG
from uie_ros.models.architectures import SIZES, AnyConfig
from uie_ros.models.network import Config

RECIPES = CONFIG / "recipes"
Count = Annotated[int, Meta(ge=1)]
Batch = Annotated[int, Meta(ge=1, le=4096)]
Share = Annotated[float, Meta(ge=0, le=1)]
Fraction = Annotated[float, Meta(gt=0, lt=1)]
Beta = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=1000)]
SWITCHES = {"estimator": "estimator", "adapter": "gate", "mamba": "mamba"}  # components, and their fields in a Config


class Scenes(Struct, frozen=True, forbid_unknown_fields=True):
    """The share of each batch that becomes each kind of scene in `uie_ros.training.scenes`. The rest stays real."""

    hazier: Share = 0
    elsewhere: Share = 0
    clear: Share = 0
    lamp: Share = 0
    empty: Share = 0
    lamplit: Share = 0
    murky: Share = 0
    lamplit_murky: Share = 0
    markers: Share = 0

    def __post_init__(self) -> None:
        if sum(msgspec.structs.astuple(self)) > 1 + 1e-9:
            raise ValueError("the shares add up to more than 1")


class Recipe(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, tag_field="method"):
    """What the methods have in common."""

    COMPONENTS: ClassVar[tuple[str, ...]] = tuple(SWITCHES)

    architecture: Literal["sarm", "mambara"] = "sarm"
    model: Literal["edge", "vehicle", "paper"] | dict[str, Any] = "edge"
    start: str | None = None
    without: tuple[str, ...] = ()
    steps: Count | None = None
    epochs: Count | None = None
    batch: Batch
    crop: Annotated[int, Meta(ge=16, le=1024)]
    learning_rate: Annotated[float, Meta(gt=0, le=1)]
    schedule: Literal["cosine", "constant", "linear"] = "cosine"
    betas: tuple[Beta, Beta] = (0.9, 0.99)
    weight_decay: Weight = 0
    clip: Annotated[float, Meta(gt=0, le=1e9)] | None = 1.0
    averaging: Share = 0.05
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    augment: bool = True
    jitter: Share = 0
    scenes: Scenes = Scenes()
    overlays: Share = 0
    labels: Literal["fusion", "vehicle"] = "fusion"
    first_share: Fraction | None = None
    validation_share: Fraction = 0.1
    validations: Annotated[int, Meta(ge=1, le=1000)] = 20
    max_frames: Annotated[int, Meta(ge=4)] = 2000
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give either `steps` or `epochs`")
        if unknown := set(self.without) - set(self.COMPONENTS):
            raise ValueError(f"`without` takes {', '.join(self.COMPONENTS)} in this method, not {min(unknown)}")
        if self.start is None:
            self.check(self.config)
        elif built_in := set(self.without) & set(SWITCHES):
            raise ValueError(f"{min(built_in)} cannot be taken out of the trained model that `start` names")

    @property
    def config(self) -> Config:
        """Of the network to train from scratch."""
        size = SIZES[self.architecture][self.model] if isinstance(self.model, str) else self.model
        fields = {"architecture": self.architecture} | msgspec.to_builtins(size)
        fields |= {SWITCHES[name]: False for name in self.without if name in SWITCHES}
        try:
            return msgspec.convert(fields, AnyConfig, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(f"`model` and `without` do not describe a {self.architecture} network: {error}") from error

    def check(self, config: Config) -> None:
        """Refuse a network that this recipe cannot train."""
        if self.crop % config.thumbnail:
            raise InputError(f"crop must be a multiple of the model's thumbnail, {config.thumbnail}")

    @property
    def side(self) -> int:
        """Of the pictures in memory. Views taken from more than twice their size would alias."""
        return 2 * self.crop if self.crop <= 128 else self.crop


class TargetRecipe(Recipe, frozen=True, kw_only=True):
    """For the methods in which each picture has a target."""

    smoothness_weight: Weight = 0
    highlight_weight: Weight = 0
    redness_weight: Weight = 0
    detail_weight: Weight = 0
    shadow_weight: Weight = 0
    daylight_weight: Weight = 0


class SupervisedRecipe(TargetRecipe, frozen=True, kw_only=True, tag="supervised"):
    ssim_weight: Weight = 0
    teachers: Annotated[tuple[str, ...], Meta(min_length=1)] = ("fusion",)
    teacher_share: Share = 0
    footage_share: Beta = 0


class ColourWeights(Struct, frozen=True, forbid_unknown_fields=True):
    histogram: Weight = 1
    balance: Weight = 0.5
    consistency: Weight = 0.5
    temperature: Weight = 0.5


class SarmRecipe(TargetRecipe, frozen=True, kw_only=True, tag="sarm"):
    COMPONENTS = (*SWITCHES, "pseudo_labels")

    vgg: str = "timm/vgg19.tv_in1k"
    vgg_weight: Weight = 0
    colour_weights: ColourWeights = ColourWeights()
    scene_weight: Weight = 0.1
    severity: Weight = 1
    thresholds: tuple[Share, Share, Share] = (0.4, 0.3, 0.3)
    converged: tuple[Weight, Weight] = (0.1, 0.05)


class MambaraRecipe(Recipe, frozen=True, kw_only=True, tag="mambara"):
    COMPONENTS = ("mamba", "structure")

    architecture: Literal["sarm", "mambara"] = "mambara"
    cycle_weight: Weight = 10
    structure_weight: Weight = 5
    prior_weight: Weight = 0
    label_weight: Weight = 0
    discriminator_width: Annotated[int, Meta(ge=1, le=256)] = 64
    discriminator_pace: Annotated[float, Meta(gt=0, le=100)] = 1
    autoencoder_share: Annotated[float, Meta(gt=0, le=100)] = 0.5
    autoencoder_batch: Batch = 8

    def check(self, config: Config) -> None:
        super().check(config)
        if config.__struct_config__.tag != "mambara":
            raise InputError("the mambara method trains only the mambara architecture")
        if self.crop < 32:
            raise InputError("the discriminators need a crop of at least 32")


AnyRecipe = SupervisedRecipe | SarmRecipe | MambaraRecipe


class _NoRepeatsLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def shipped_recipes() -> dict[str, Path]:
    return {file.stem: file for file in RECIPES.glob("*.yaml")}


def load_recipe(recipe: str, changes: Mapping[str, object] = {}) -> AnyRecipe:
    """The shipped recipe of that name, or the recipe in that file, with `changes` in place of its own values."""
    shipped = shipped_recipes()
    path = shipped.get(recipe, Path(recipe).expanduser())
    if not path.exists():
        raise InputError(f"recipe '{recipe}' is neither a file nor a shipped recipe ({', '.join(sorted(shipped))})")
    try:
        with path.open("rb") as file:
            fields = msgspec.convert(yaml.load(file, _NoRepeatsLoader), dict[str, Any])
        if changes.keys() & {"steps", "epochs"}:
            fields |= {"steps": None, "epochs": None}
        return msgspec.convert({"method": "supervised", **fields, **changes}, AnyRecipe, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{path}{' as changed on the command line' if changes else ''}: {error}") from error


def parse_setting(setting: str) -> tuple[str, object]:
    """`key=value`, whose value is YAML."""
    key, equals, value = setting.partition("=")
    try:
        if equals:
            return key.strip(), yaml.load(value, _NoRepeatsLoader)
    except yaml.YAMLError as error:
        raise InputError(f"the value in '{setting}' is not YAML: {error}") from error
    raise InputError(f"a setting is key=value, not '{setting}'")
