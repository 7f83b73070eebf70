"""The enhancer node's parameters, and the enhancer that they describe."""

from __future__ import annotations

import inspect
from typing import Annotated, Literal

from msgspec import Meta, Struct
from rclpy.node import Node
from rclpy.parameter import Parameter

from uie_ros.enhancer import LIMITS, Enhancer
from uie_ros.errors import InputError
from uie_ros.media.messages import JPEG_QUALITY
from uie_ros.nodes.health import reason
from uie_ros.nodes.settings import LiveSettings

_LIBRARY = {name: parameter.default for name, parameter in inspect.signature(Enhancer).parameters.items()}


def _choice(description: str, allowed: str, *, fixed: bool = False) -> Meta:
    return Meta(description=description, extra={"additional_constraints": allowed, "read_only": fixed})


class Settings(Struct, frozen=True):
    model: Annotated[str, _choice("The network", "a shipped model's name, or a model file")] = _LIBRARY["model"]
    device: Annotated[str, _choice("Where the model is run", "auto, cpu, cuda or cuda:N", fixed=True)] = "auto"
    strength: Annotated[
        float, Meta(ge=0.0, le=LIMITS["strength"], description="From 0, which leaves the picture as it is, to 1")
    ] = _LIBRARY["strength"]
    clarity: Annotated[
        float,
        Meta(
            ge=0.0,
            le=LIMITS["clarity"],
            description="How much faint detail is brought out, from 0, which corrects colour only, to 2",
        ),
    ] = _LIBRARY["clarity"]
    smoothing: Annotated[
        float, Meta(ge=0.0, le=LIMITS["smoothing"], description="The correction's time constant in seconds; 0 is none")
    ] = _LIBRARY["smoothing"]
    bypass: Annotated[bool, _choice("Publish the camera's frames as they are", "true or false")] = False
    jpeg_quality: Annotated[int, Meta(ge=1, le=100, description="Of the compressed output")] = JPEG_QUALITY
    image_transport: Annotated[
        Literal["auto", "raw", "compressed"],
        _choice("Which of the camera's topics to read; auto prefers raw", "auto, raw or compressed", fixed=True),
    ] = "auto"
    stereo: Annotated[
        bool, _choice("Enhance left/image_raw and right/image_raw with one correction", "true or false", fixed=True)
    ] = False
    direct: Annotated[
        bool, _choice("Run the network on the whole frame: far slower, and never smoothed", "true or false", fixed=True)
    ] = False


class LiveEnhancer(LiveSettings[Settings]):
    """`current` is replaced whole, and only once a new model is loaded and warm. A refused change leaves it alone."""

    current: tuple[Settings, Enhancer]

    def __init__(self, node: Node) -> None:
        self._log, self._running = node.get_logger(), False
        super().__init__(node, Settings())
        self._running = True

    def _change(self, parameters: list[Parameter]) -> None:
        names = {parameter.name for parameter in parameters}
        if hasattr(self, "current") and not (self._running and names & set(Settings.__struct_fields__)):
            return  # rclpy also calls this as each parameter is declared
        before = self.value
        super()._change(parameters)
        settings, self.value = self.value, before
        enhancer = self._load(settings) if "model" in names or not self._running else self.current[1]
        enhancer.strength = settings.strength
        enhancer.clarity = settings.clarity
        enhancer.smoothing = settings.smoothing
        self.value, self.current = settings, (settings, enhancer)
        if self._running:
            self._log.info(f"now {self}")

    def _load(self, settings: Settings) -> Enhancer:
        enhancer = None
        try:
            enhancer = Enhancer(settings.model, settings.device, direct=settings.direct)
            self._log.info(enhancer.choice)
            enhancer.warm_up()
        except InputError:
            raise
        except Exception as error:
            # At the start there is no old model to keep, and frames that pass through are better than none.
            if self._running or enhancer is None:
                raise InputError(f"model '{settings.model}' cannot be run: {reason(error)}") from error
        assert enhancer
        return enhancer
