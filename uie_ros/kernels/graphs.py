"""Replaying a fixed sequence of small CUDA kernels without the cost of launching each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

REHEARSALS = 3

Result = TypeVar("Result")


class Replayed(Generic[Result]):
    """Calls `work`, which must read and write only fixed tensors. On CUDA, later calls replay it as a graph."""

    _graph: torch.cuda.CUDAGraph
    _result: Result

    def __init__(self, work: Callable[[], Result], device: torch.device) -> None:
        self._work, self._calls = work, 0
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def __call__(self) -> Result:
        if self._stream is None:
            return self._work()
        self._calls += 1
        if self._calls > REHEARSALS:
            self._graph.replay()
            return self._result
        caller = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(caller)
        with torch.cuda.stream(self._stream):
            result = self._work()
            if self._calls == REHEARSALS:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._result = self._work()
        caller.wait_stream(self._stream)
        return result
