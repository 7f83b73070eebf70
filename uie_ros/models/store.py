"""Model files: safetensors, with a format version, the architecture and a checksum in the metadata."""

from __future__ import annotations

import hashlib
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from uie_ros.errors import InputError
from uie_ros.files import WEIGHTS, atomically
from uie_ros.models.sarm import Sarm, SarmConfig

FORMAT_VERSION = 1


def save_model(network: Sarm, path: Path, notes: dict[str, object] | None = None) -> None:
    """Write `network` to `path`, whole or not at all. `notes` record how it was made."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    config = msgspec.json.encode(network.config).decode()
    metadata = {
        "uie_ros_format": str(FORMAT_VERSION),
        "config": config,
        "sha256": _checksum(config, tensors),
        "notes": msgspec.json.encode(notes or {}).decode(),
    }
    with atomically(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, metadata))


def load_model(model: str | Path) -> Sarm:
    """The shipped model of that name, or the model in that file, on the CPU and ready for inference."""
    shipped = {file.stem: file for file in WEIGHTS.glob("*.safetensors")}
    path = shipped.get(model) if isinstance(model, str) else None
    path = path or Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"model '{model}' is neither a file nor a shipped model ({', '.join(shipped) or 'none'})")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("uie_ros_format", ""))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is damaged, unreadable or not a safetensors file: {error}") from error
    if metadata.get("sha256") != _checksum(metadata.get("config", ""), tensors):
        raise InputError(f"{path} is damaged: its contents do not match its checksum")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} is damaged: some weights are not finite")
    try:
        with torch.random.fork_rng(devices=[]):  # the initial weights are thrown away, and so is their draw
            network = Sarm(msgspec.json.decode(metadata["config"], type=SarmConfig))
        network.load_state_dict(tensors)
    except (msgspec.DecodeError, RuntimeError) as error:
        raise InputError(f"{path} does not hold a model that this release can run: {error}") from error
    return network.eval().requires_grad_(False)


def _check_version(path: Path, version: str) -> None:
    if not version.isdecimal():
        raise InputError(f"{path} is not a uie_ros model: it has no format version")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {version}, newer than this release's {FORMAT_VERSION}: upgrade uie_ros"
        )


def _checksum(config: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(config.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
