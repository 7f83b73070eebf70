"""Turning a user's `device` setting into a device."""

from __future__ import annotations

import re

import torch

from uie_ros.errors import InputError


def check_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not '{name}'")
    return name


def resolve_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. `auto` is CUDA where there is one."""
    if check_device(name) == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        seen = f"PyTorch {torch.__version__} sees {count} CUDA devices"
        raise InputError(f"device '{name}' was asked for, but {seen}; `uie doctor` says more")
    return device
