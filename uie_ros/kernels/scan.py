"""The selective scan: one operator, and the choice of its back end.

Direction k visits the positions in the sequence `order[k]`, and keeps a state h of N values for each of E channels:

    h = exp(delta A) h + delta B u        y = C . h + D u

The result is the sum of the directions' y at each position.

    u      (batch, L, E)         A      (K, N, E), negative
    delta  (batch, L, K, E)      D      (K, E)
    B, C   (batch, L, K, N)      order  (K, L), int64, each row a permutation of the positions
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.torch_version import TorchVersion

from uie_ros.errors import InputError

Kernel = Callable[..., Tensor]

VARIABLE = "UIE_SCAN"  # names the back end for CUDA
# By name, in order of preference: our module, its kind of device, and the module that it needs.
BACK_ENDS = {
    "numba": ("scan_cpu", "cpu", "numba"),
    "triton": ("scan_triton", "cuda", "triton"),
    "mamba-ssm": ("scan_mamba", "cuda", "selective_scan_cuda"),
    "portable": ("scan_portable", None, "torch"),
}
OLDEST_TRITON = "3.3"  # the first with tuples
_chosen: ContextVar[Kernel | None] = ContextVar("scan", default=None)


def selective_scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """Scan with the kernel in use, or else the first for `u`'s device. The state is float32; y has `u`'s type."""
    (batch, length, channels), (directions, states) = u.shape, A.shape[:2]
    per_state = (batch, length, directions, states)
    expected = (batch, length, directions, channels), (directions, states, channels), per_state, per_state
    shapes = delta.shape, A.shape, B.shape, C.shape, D.shape, order.shape
    if shapes != (*expected, (directions, channels), (directions, length)):
        raise ValueError(f"delta, A, B, C, D and order do not fit u {tuple(u.shape)}: {[tuple(s) for s in shapes]}")
    return (_chosen.get() or _default(u.device.type))(u, delta, A, B, C, D, order)


def installed(device: str) -> list[str]:
    """The back ends for that kind of device, the preferred first."""
    return [name for name, (_, kind, needs) in BACK_ENDS.items() if kind in (device, None) and _usable(needs)]


def _usable(module: str) -> bool:
    if not find_spec(module):
        return False
    return module != "triton" or TorchVersion(import_module(module).__version__) >= OLDEST_TRITON


def allowed(device: str) -> list[str]:
    """Those `installed`, or the one that the user has named."""
    names = installed(device)
    if device != "cuda" or not (named := os.environ.get(VARIABLE)):
        return names
    if named not in names:
        raise InputError(f"{VARIABLE} is '{named}', but the back ends installed for CUDA are {', '.join(names)}")
    return [named]


@cache
def back_end(name: str) -> Kernel:
    return import_module(f"uie_ros.kernels.{BACK_ENDS[name][0]}").scan


@cache
def _default(device: str) -> Kernel:
    return back_end(allowed(device)[0])


@contextmanager
def using(kernel: Kernel) -> Iterator[None]:
    """Make `kernel` the operator, on this thread."""
    token = _chosen.set(kernel)
    try:
        yield
    finally:
        _chosen.reset(token)


@lru_cache(maxsize=8)
def four_directions(height: int, width: int, device: torch.device) -> Tensor:
    """SS2D's orders over a row-major picture: rows, columns, and each reversed."""
    with torch.inference_mode(False):  # the cached tensor also serves training
        rows = torch.arange(height * width, device=device)
        columns = rows.view(height, width).T.flatten()
        return torch.stack([rows, columns, rows.flip(0), columns.flip(0)])
