"""Our safetensors files: tensors and a JSON description, under a format version and a checksum."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from uie_ros.errors import InputError
from uie_ros.files import atomically


class Format(NamedTuple):
    name: str
    key: str  # of the version, in the metadata
    version: int

    def write(self, path: Path, description: object, tensors: Mapping[str, Tensor], **metadata: str) -> None:
        """Whole or not at all."""
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        config = msgspec.json.encode(description).decode()
        metadata |= {self.key: str(self.version), "config": config, "sha256": checksum(config, tensors)}
        with atomically(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(tensors, metadata))

    def read(self, path: Path) -> tuple[str, dict[str, Tensor]]:
        """The description, still as JSON, and the tensors."""
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                self._check_version(path, metadata.get(self.key, ""))
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError) as error:
            raise InputError(f"{path} is damaged, unreadable or not a safetensors file: {error}") from error
        config = metadata.get("config", "")
        if metadata.get("sha256") != checksum(config, tensors):
            raise InputError(f"{path} is damaged: its contents do not match its checksum")
        return config, tensors

    def _check_version(self, path: Path, version: str) -> None:
        if not version.isdecimal():
            raise InputError(f"{path} is not a uie_ros {self.name}: it has no {self.name} format version")
        if int(version) > self.version:
            raise InputError(
                f"{path} has {self.name} format {version}, newer than this release's {self.version}: upgrade uie_ros"
            )


def checksum(config: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(config.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
