"""Turning a network's forward pass into an ONNX graph."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

from uie_ros.export import scan
from uie_ros.kernels.frame import SAMPLES
from uie_ros.kernels.scan import using
from uie_ros.models.levels import ranks
from uie_ros.models.vehicle.stages import Correction
from uie_ros.onnx_sessions import runtime

OPSET = 18
BINS = 255 * SAMPLES**2


def trace(module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> onnx.ModelProto:
    runtime()  # before the exporter imports it
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad():
        module(*inputs.values())  # so that tracing finds real tensors in the layers' caches, and leaves none of its own
    with using(scan.scan), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about PyTorch's own insides
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
            custom_translation_table={torch.ops.uie_ros.chunks.default: scan.chunks},
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exported
    return program.model_proto


def named_outputs(correction: Correction) -> dict[str, Tensor]:
    """The parts of a correction that an engine needs, by their names in a graph."""
    if correction.black is None:
        return {"grid": correction.grid}
    return {"grid": correction.grid, "scene": correction.scene, "black": correction.black.flatten()}


def counted_quantiles(picture: Tensor) -> Tensor:
    """`channel_quantiles` from histograms, since TensorRT sorts under 3,840 values. Exact for an 8-bit frame."""
    planes = picture.flatten(1, 2).mT
    bins, places = (planes.clamp(0, 1) * BINS).round().long(), torch.tensor(ranks(planes.shape[2]).tolist())
    counts = planes.new_zeros(len(planes), 3, BINS + 1).scatter_add(2, bins, torch.ones_like(planes))
    return (counts.cumsum(2).unsqueeze(1) <= places[:, None, None].float()).float().sum(3) / BINS
