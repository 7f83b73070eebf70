"""Thumbnails to grids, in ONNX Runtime.

A small network is hundreds of tiny operations, on which PyTorch spends far more time than on arithmetic. So the package
has each small size's graph, traced from the same code, and any model of that size lends it its weights.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch

from uie_ros.errors import InputError
from uie_ros.files import WEIGHTS
from uie_ros.models.architectures import SIZES
from uie_ros.models.levels import array_quantiles
from uie_ros.models.network import Network
from uie_ros.onnx_sessions import CUDA, open_session
from uie_ros.transforms import Transforms

ONNX_KEY, ONNX_VERSION = "uie_ros_onnx", 1  # in an exported file's metadata


def graph_of(network: Network) -> Path | None:
    """The packaged graph of a network, if it is of one of the small sizes."""
    for architecture, sizes in SIZES.items():
        for size in ("edge", "vehicle"):
            if sizes[size] == network.config:
                return WEIGHTS / f"{architecture}_{size}.graph"
    return None


class OnnxRunner:
    def __init__(self, model: Path | Network, device: str) -> None:
        """`model` is an exported file, or a network that has a graph. `device` is cpu, cuda or cuda:N."""
        if isinstance(model, Path):
            self._session = _exported(model, device)
        else:
            graph = graph_of(model)
            assert graph
            self._weights = {name: weight.numpy() for name, weight in model.state_dict().items()}
            self._session = open_session(graph, device, 1, self._weights)
        self.device = torch.device(device if CUDA in self._session.get_providers() else "cpu")
        picture, *self._more_inputs = self._session.get_inputs()
        offered = {output.name for output in self._session.get_outputs()}
        self._outputs = [name for name in Transforms._fields if name in offered]
        self.name, self.thumbnail = f"ONNX Runtime on {self.device}", picture.shape[1]

    def __call__(self, small: np.ndarray) -> Transforms:
        given = {"quantiles": array_quantiles(small[None])} if self._more_inputs else {}
        grid, *more = self._session.run(self._outputs, {"picture": small[None], **given})
        if not more:
            return Transforms(grid[0], small)
        scene, black = more
        return Transforms(grid[0], scene[0], black)


def _exported(path: Path, device: str) -> Any:
    try:
        session = open_session(path, device, 0)
    except InputError as error:
        raise InputError(f"cannot use the model {path}: {error}") from error
    version = session.get_modelmeta().custom_metadata_map.get(ONNX_KEY, "")
    if not version.isdecimal():
        raise InputError(f"{path} was not written by `uie export`: its metadata has no {ONNX_KEY}")
    if int(version) > ONNX_VERSION:
        raise InputError(f"{path} has format {version}, newer than this release's {ONNX_VERSION}: upgrade uie_ros")
    return session
