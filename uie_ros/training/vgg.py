"""VGG-19 as far as relu5_1, for the perceptual loss."""

from __future__ import annotations

import re
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from uie_ros.errors import InputError

STAGES = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 1))  # channels, convolutions
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class Vgg(nn.Module):
    """Its weights have the names that timm and torchvision give them."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for channels, count in STAGES:
            for _ in range(count):
                layers += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU()]
                inputs = channels
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])

    def forward(self, picture: Tensor) -> Tensor:
        return self.features(((picture - picture.new_tensor(MEAN)) / picture.new_tensor(DEVIATION)).permute(0, 3, 1, 2))


def load_vgg(source: str) -> Vgg:
    """From a safetensors file, or from that repository of the Hugging Face hub."""
    path = Path(source).expanduser()
    if (
        not path.is_file()
        and not path.suffix.startswith((".safetensors", ".pt"))
        and re.fullmatch(r"\w[^/]*/[^/]+", source)
    ):
        path = _download(source)
    with torch.device("meta"):
        vgg = Vgg()
    try:
        tensors = safetensors.torch.load_file(path)
        vgg.load_state_dict({name: tensors[name].float() for name in vgg.state_dict() if name in tensors}, assign=True)
    except (SafetensorError, OSError, RuntimeError) as error:
        raise InputError(f"`vgg`: {source} is not a safetensors file of VGG-19's weights: {error}") from error
    return vgg.eval().requires_grad_(False)


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's client, its HTTP library and the disk each have their own kinds
        raise InputError(
            f"`vgg`: {repository} could not be downloaded. Set `vgg` to a copy of its model.safetensors,"
            f" or `vgg_weight` to 0. {error}"
        ) from error
