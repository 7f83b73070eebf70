"""Writes the edge networks' graphs, which hold no weights, into the package: python -m uie_ros.export.graphs"""

from __future__ import annotations

import onnx
import torch
from torch import Tensor, nn

from uie_ros.engines.onnx_runner import graph_of
from uie_ros.export.tracing import trace
from uie_ros.models.architectures import SIZES, build
from uie_ros.models.levels import QUANTILES
from uie_ros.models.network import Network


class _Predicting(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor, quantiles: Tensor) -> Tensor:
        return self.network.predict(picture, quantiles)


class _GivenWeights(nn.Module):
    """As inputs, the weights cannot be folded into the graph."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._inner = _Predicting(network)
        self._names = list(self._inner.state_dict())

    def forward(self, picture: Tensor, quantiles: Tensor, *weights: Tensor) -> Tensor:
        given = dict(zip(self._names, weights, strict=True))
        return torch.func.functional_call(self._inner, given, (picture, quantiles))


def weightless(network: Network) -> onnx.ModelProto:
    """Each weight is an initializer under its own name, whose data the runner supplies."""
    side, weights = network.thumbnail, {name: weight.clone() for name, weight in network.state_dict().items()}
    inputs = {"picture": torch.zeros(1, side, side, 3), "quantiles": torch.zeros(1, len(QUANTILES), 3)}
    model = trace(_GivenWeights(network), inputs | weights, ["grid"])
    del model.graph.input[len(inputs) :], model.graph.value_info[:], model.graph.metadata_props[:]
    for name, weight in weights.items():
        tensor = model.graph.initializer.add(name=name, dims=weight.shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="supplied")
    return model


if __name__ == "__main__":
    for sizes in SIZES.values():
        edge = build(sizes["edge"])
        path = graph_of(edge)
        assert path
        path.write_bytes(weightless(edge).SerializeToString())
