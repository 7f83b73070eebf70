"""The enhancer node's parameters, which are `Enhancer`'s arguments."""

from __future__ import annotations

import difflib
import inspect
from typing import Any

import msgspec
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from uie_ros.enhancer import LIMITS, Enhancer, within_limit
from uie_ros.errors import InputError

DESCRIPTIONS = {
    "model": "A shipped model's name, or a model file",
    "device": "Where the network runs: auto, cpu, cuda or cuda:N",
    "strength": "From 0, which leaves the picture as it is, to 1",
    "smoothing": "Time constant of the colour correction, in seconds; 0 turns smoothing off",
    "direct": "Run the network on the whole frame: far slower, and never smoothed",
}
DEFAULTS = {name: inspect.signature(Enhancer).parameters[name].default for name in DESCRIPTIONS}


def declare_enhancer(node: Node) -> Enhancer:
    """Declare the parameters and build the enhancer. Those in `LIMITS` can change while the node runs."""
    given = node._parameter_overrides  # rclpy has no public view of those that are not declared
    for name in given.keys() - DEFAULTS.keys():  # a shared file may hold other nodes' parameters
        if meant := difflib.get_close_matches(name.lower(), DEFAULTS, 1, 0.85):
            raise InputError(f"there is no parameter '{name}': did you mean '{meant[0]}'?")
    settings = DEFAULTS | {name: _checked(given[name]) for name in DEFAULTS if name in given}
    for name, value in settings.items():
        # Dynamic typing, so that `strength: 1` is as good as `strength: 1.0`.
        descriptor = ParameterDescriptor(
            description=DESCRIPTIONS[name], read_only=name not in LIMITS, dynamic_typing=True
        )
        if name in LIMITS:
            descriptor.floating_point_range = [FloatingPointRange(from_value=0.0, to_value=LIMITS[name])]
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    enhancer = Enhancer(**settings)

    def update(parameters: list[Parameter]) -> SetParametersResult:
        try:
            changes = {parameter.name: _checked(parameter) for parameter in parameters if parameter.name in LIMITS}
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        for name, value in changes.items():
            setattr(enhancer, name, value)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(update)
    return enhancer


def _checked(parameter: Parameter) -> Any:
    try:
        value = msgspec.convert(parameter.value, type(DEFAULTS[parameter.name]), strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"parameter '{parameter.name}' cannot be {parameter.value!r}: {error}") from error
    return within_limit(parameter.name, value) if parameter.name in LIMITS else value
