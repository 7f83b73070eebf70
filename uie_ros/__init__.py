"""Underwater image enhancement for ROS 2. Everything outside `uie_ros.nodes` works without ROS."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uie_ros.enhancer import Enhancer
    from uie_ros.errors import InputError
    from uie_ros.indices import Degradation, degradation_indices

__all__ = ["Degradation", "Enhancer", "InputError", "degradation_indices"]
_HOMES = {"Degradation": "indices", "Enhancer": "enhancer", "InputError": "errors", "degradation_indices": "indices"}


def __getattr__(name: str) -> Any:
    """Import on first use: PyTorch takes a second, which `uie --help` should not pay."""
    if name not in _HOMES:
        raise AttributeError(f"module 'uie_ros' has no attribute '{name}'")
    return getattr(import_module(f"uie_ros.{_HOMES[name]}"), name)
