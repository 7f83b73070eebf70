"""Where the work on a frame's pixels is done: in the host's memory, or on a GPU."""

from __future__ import annotations

import warnings
import weakref

import cv2
import numpy as np
import torch
from torch import Tensor

from uie_ros.kernels import frame as on_host
from uie_ros.models.network import shrink

NOT_FINITE = "the network gave values that are not finite"
PINNED = 8  # results that a caller may hold before further ones come in ordinary, slower memory

warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)  # frames are only read


class HostPasses:
    name = "frame on cpu"

    def upload(self, frame: np.ndarray) -> np.ndarray:
        return frame

    def thumbnail(self, frame: np.ndarray, side: int) -> np.ndarray:
        return on_host.thumbnail(frame, side)

    def array(self, values: Tensor | np.ndarray) -> np.ndarray:
        return values if isinstance(values, np.ndarray) else values.numpy(force=True)

    def cells(self, small: np.ndarray, count: int) -> np.ndarray:
        return cv2.resize(small, (count, count), interpolation=cv2.INTER_AREA)

    def recolour(self, frame: np.ndarray, grid: np.ndarray, black: np.ndarray | None = None) -> np.ndarray:
        if not np.isfinite(grid).all():
            raise FloatingPointError(NOT_FINITE)
        return on_host.recolour(frame, grid, None if black is None else black.item())


class DevicePasses:
    """The host queues everything from the upload to the download, and waits once. Interpreted, it takes the CPU."""

    def __init__(self, device: torch.device) -> None:
        from uie_ros.kernels import frame_triton

        self.name, self._device, self._kernels = f"frame on {device}", device, frame_triton
        self._cuda = device.type == "cuda"
        self._lent: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()

    def upload(self, frame: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(frame)
        return pixels.pin_memory().to(self._device, non_blocking=True) if self._cuda else pixels

    def thumbnail(self, frame: Tensor, side: int) -> Tensor:
        return self._kernels.thumbnail(frame, side)

    def array(self, values: Tensor | np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def cells(self, small: Tensor, count: int) -> Tensor:
        return shrink(small[None], len(small) // count)[0]

    def recolour(self, frame: Tensor, grid: Tensor, black: Tensor | None = None) -> np.ndarray:
        """The result is the very memory that was downloaded to; PyTorch reuses it once the caller lets go."""
        out = torch.empty(frame.shape, dtype=frame.dtype, pin_memory=self._cuda and len(self._lent) < PINNED)
        finite = grid.isfinite().all()
        out.copy_(self._kernels.recolour(frame, grid, black), non_blocking=True)
        if not finite.item():  # which also waits for the download
            raise FloatingPointError(NOT_FINITE)
        result = out.numpy()
        self._lent[id(result)] = result
        return result
