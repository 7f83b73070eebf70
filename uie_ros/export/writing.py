"""A model's ONNX file, which is kept only if it gives the same picture."""

from __future__ import annotations

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from uie_ros.engines.choice import AGREEMENT, agreement, in_pytorch, on_cpu, probe_frames, stream
from uie_ros.engines.onnx_runner import ONNX_KEY, ONNX_VERSION
from uie_ros.errors import InputError
from uie_ros.export.tracing import counted_quantiles, named_outputs, trace
from uie_ros.files import atomically
from uie_ros.models.network import Network, fit_grid


class _Outputs(nn.Module):
    """The grid; from a `vehicle` network also the scene and its black level; from one that paints pixels, those."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        quantiles = counted_quantiles(picture)
        if self.network.predicts_transforms:
            return tuple(named_outputs(self.network.correction(picture, quantiles)).values())
        enhanced = self.network.predict(picture, quantiles).clamp(0, 1)
        return fit_grid(picture, enhanced), enhanced


def export(network: Network, path: Path) -> float:
    """Returns the PSNR of what ONNX Runtime makes of a frame, against PyTorch."""
    inputs = {"picture": torch.zeros(1, network.thumbnail, network.thumbnail, 3)}
    outputs = ["grid", "enhanced"]
    if network.predicts_transforms:
        outputs = list(named_outputs(network.correction(inputs["picture"])))
    model = trace(_Outputs(network), inputs, outputs)
    onnx.helper.set_model_props(model, {ONNX_KEY: str(ONNX_VERSION)})
    frames = probe_frames((640, 480))[:1]
    with atomically(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
        if (decibels := agreement(stream(on_cpu(scratch), frames), stream(in_pytorch(network), frames))) < AGREEMENT:
            raise InputError(f"{path} was not written: its result differs from PyTorch's ({decibels:.0f} dB)")
    return decibels
