"""Model files: safetensors, with a format version, the architecture and a checksum in the metadata."""

from __future__ import annotations

from pathlib import Path

import msgspec
import torch

from uie_ros.errors import InputError
from uie_ros.files import FINDER_WEIGHTS, LIGHTING_WEIGHTS, WEIGHTS
from uie_ros.models.architectures import AnyConfig, build
from uie_ros.models.network import Config, Network
from uie_ros.models.tensor_files import Format

MODEL = Format("model", "uie_ros_format", version=1)
STAGE = Format("stage", "uie_ros_stage", version=1)


def save_model(network: Network, path: Path, notes: dict[str, object] | None = None) -> None:
    """Write `network` to `path`, whole or not at all. `notes` record how it was made."""
    MODEL.write(path, network.config, network.state_dict(), notes=msgspec.json.encode(notes or {}).decode())


def load_model(model: str | Path) -> Network:
    """The shipped model of that name, or the model in that file, on the CPU and ready for inference."""
    shipped = {file.stem: file for file in sorted(WEIGHTS.glob("*.safetensors"))}
    path = shipped.get(model) if isinstance(model, str) else None
    path = path or Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"model '{model}' is neither a file nor a shipped model ({', '.join(shipped) or 'none'})")
    config, tensors = MODEL.read(path)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} is damaged: some weights are not finite")
    try:
        with torch.random.fork_rng(devices=[]):  # the initial weights are thrown away, and so is their draw
            network = build(msgspec.json.decode(config, type=AnyConfig))
        network.load_state_dict(tensors)
    except (msgspec.DecodeError, RuntimeError) as error:
        raise InputError(f"{path} does not hold a model that this release can run: {error}") from error
    return network.eval().requires_grad_(False)


def save_stage(stage: torch.nn.Module, path: Path) -> None:
    """Writes a pretrained stage of the `vehicle` networks."""
    STAGE.write(path, {}, stage.state_dict())


def new_model(config: Config) -> Network:
    """Returns a network to train from scratch. A `vehicle` one starts with the pretrained finder and lighting."""
    network = build(config)
    if network.vehicle is not None:
        network.vehicle.finder.load_state_dict(STAGE.read(FINDER_WEIGHTS)[1])
        network.vehicle.lighting.load_state_dict(STAGE.read(LIGHTING_WEIGHTS)[1])
    return network
