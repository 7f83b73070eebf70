"""Tracing a network into a file, which is kept only if it gives the same picture."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from uie_ros.engines.choice import AGREEMENT, agreement, on_cpu, probe_frames, stream
from uie_ros.engines.runners import ONNX_KEY, ONNX_VERSION
from uie_ros.errors import InputError
from uie_ros.export import scan
from uie_ros.files import atomically
from uie_ros.kernels.scan import using
from uie_ros.models.network import Network, fit_grid
from uie_ros.onnx_sessions import runtime

OPSET = 18


class _Outputs(nn.Module):
    """The grid; and from a network that paints pixels, those as well."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        if self.network.predicts_transforms:
            return (self.network.grid(picture),)
        enhanced = self.network(picture).clamp(0, 1)
        return fit_grid(picture, enhanced), enhanced


def export(network: Network, path: Path) -> float:
    """Returns the PSNR of what ONNX Runtime makes of a frame, against PyTorch."""
    runtime()  # before the exporter imports it
    frames = probe_frames((640, 480))[:1]
    expected = stream(on_cpu(network), frames)  # first, so that tracing finds real tensors in the layers' caches
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with using(scan.scan), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about PyTorch's own insides
        program = torch.onnx.export(
            _Outputs(network).eval(),
            (torch.zeros(1, network.thumbnail, network.thumbnail, 3),),
            input_names=["picture"],
            output_names=["grid"] if network.predicts_transforms else ["grid", "enhanced"],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
            custom_translation_table={torch.ops.uie_ros.chunks.default: scan.chunks},
        )
    assert program
    model = program.model
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exported
    model.metadata_props[ONNX_KEY] = str(ONNX_VERSION)
    with atomically(path) as scratch:
        scratch.write_bytes(program.model_proto.SerializeToString())
        if (decibels := agreement(stream(on_cpu(scratch), frames), expected)) < AGREEMENT:
            raise InputError(f"{path} was not written: its result differs from PyTorch's ({decibels:.0f} dB)")
    return decibels
