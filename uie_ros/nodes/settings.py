"""A node's parameters, declared from the annotated fields of a settings struct."""

from __future__ import annotations

import difflib
from typing import Any, Generic, TypeVar

import msgspec
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from uie_ros.errors import InputError

Settings = TypeVar("Settings", bound=msgspec.Struct)


def _descriptor(field: Any) -> ParameterDescriptor:
    # Dynamic typing, so that `blur: 1` is as good as `blur: 1.0`.
    descriptor = ParameterDescriptor(
        description=field.extra_json_schema["description"], dynamic_typing=True, **(field.extra or {})
    )
    if isinstance(kind := field.type, msgspec.inspect.IntType):
        descriptor.integer_range = [IntegerRange(from_value=kind.ge, to_value=kind.le, step=1)]
    elif isinstance(kind, msgspec.inspect.FloatType):
        descriptor.floating_point_range = [FloatingPointRange(from_value=kind.ge, to_value=kind.le)]
    return descriptor


class LiveSettings(Generic[Settings]):
    """`value` is replaced whole, so a frame sees the old settings or the new. A refused change leaves it alone."""

    def __init__(self, node: Node, defaults: Settings) -> None:
        self.value, names = defaults, defaults.__struct_fields__
        given = node._parameter_overrides  # rclpy has no public view of those that are not declared
        for stranger in given.keys() - set(names):  # a shared file may hold other nodes' parameters
            for meant in difflib.get_close_matches(stranger.lower(), names, 1, 0.85):
                raise InputError(f"there is no parameter '{stranger}': did you mean '{meant}'?")
        self._change(list(given.values()))
        description: Any = msgspec.inspect.type_info(type(defaults))
        for field in description.fields:
            value = getattr(self.value, field.name)
            node.declare_parameter(field.name, value, _descriptor(field.type), ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in msgspec.structs.asdict(self.value).items())

    def _change(self, parameters: list[Parameter]) -> None:
        values = msgspec.structs.asdict(self.value) | {parameter.name: parameter.value for parameter in parameters}
        try:
            self.value = msgspec.convert(values, type(self.value), strict=False)
        except msgspec.ValidationError as error:
            reason, _, name = str(error).rstrip("`").partition(" - at `$.")
            raise InputError(f"parameter '{name}' cannot be {values[name]!r}: {reason}" if name else reason) from error

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self._change(parameters)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
