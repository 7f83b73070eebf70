"""The processes that train together: one, or those that `torchrun` started."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, distributed

from uie_ros.devices import resolve_device


class Team(NamedTuple):
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the output folder, so machines need share no disk."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, over the processes."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(mean.view_as(tensor))

    def from_leader(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The leader's `tensors`. They travel as safetensors, since PyTorch's object broadcast would unpickle."""
        if self.size == 1:
            return tensors
        packed = bytearray(
            safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
        )
        length = torch.tensor(len(packed), device=self.device)
        distributed.broadcast(length, 0)
        message = torch.frombuffer(packed if self.leads else bytearray(int(length)), dtype=torch.uint8).to(self.device)
        distributed.broadcast(message, 0)
        return safetensors.torch.load(message.numpy(force=True).tobytes())


@contextmanager
def join_team(device: str) -> Iterator[Team]:
    """Under `torchrun`, each process of a machine takes its own GPU."""
    chosen = resolve_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(chosen)
        return
    if chosen.type == "cuda":
        chosen = resolve_device(f"cuda:{(chosen.index or 0) + int(os.environ['LOCAL_RANK'])}")
        torch.cuda.set_device(chosen)
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Team(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
