"""Writes the small networks' graphs, which hold no weights, into the package: python -m uie_ros.export.graphs"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

from uie_ros.engines.onnx_runner import graph_of
from uie_ros.export.tracing import named_outputs, trace
from uie_ros.files import FINDER_GRAPH
from uie_ros.models.architectures import SIZES, build
from uie_ros.models.levels import QUANTILES
from uie_ros.models.network import Network
from uie_ros.models.vehicle.finder import SceneFinder
from uie_ros.models.vehicle.layers import SIDE


class _Correcting(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.inner = network

    def forward(self, picture: Tensor, quantiles: Tensor | None = None) -> tuple[Tensor, ...]:
        return tuple(named_outputs(self.inner.correction(picture, quantiles)).values())


class _Finding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = SceneFinder()

    def forward(self, picture: Tensor) -> Tensor:
        return self.inner(picture.permute(0, 3, 1, 2)).visible


class _GivenWeights(nn.Module):
    """Takes a module's weights as its last inputs, so that they cannot be folded into the graph."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._module = module
        self._names = list(module.state_dict())

    def forward(self, *tensors: Tensor) -> Tensor:
        count = len(self._names)
        weights = dict(zip(self._names, tensors[-count:], strict=True))
        return torch.func.functional_call(self._module, weights, tensors[:-count])


def weightless(module: _Correcting | _Finding, inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> onnx.ModelProto:
    """Each weight becomes an initializer under its own name, whose data the runner supplies."""
    weights = {name: weight.clone() for name, weight in module.inner.state_dict().items()}
    model = trace(_GivenWeights(module), {**inputs, **weights}, outputs)
    del model.graph.input[len(inputs) :], model.graph.value_info[:], model.graph.metadata_props[:]
    for name, weight in weights.items():
        tensor = model.graph.initializer.add(name=name, dims=weight.shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="supplied")
    return model


def main() -> None:
    picture = torch.zeros(1, SIDE, SIDE, 3)
    FINDER_GRAPH.write_bytes(weightless(_Finding(), {"picture": picture}, ["visible"]).SerializeToString())
    for network in (build(config) for sizes in SIZES.values() for config in sizes.values()):
        if path := graph_of(network):
            inputs = {"picture": picture}
            if network.vehicle is None:
                inputs["quantiles"] = torch.zeros(1, len(QUANTILES), 3)
            outputs = list(named_outputs(network.correction(picture)))
            path.write_bytes(weightless(_Correcting(network), inputs, outputs).SerializeToString())


if __name__ == "__main__":
    main()
