"""Sharing a kernel's tasks among threads on a machine that has other work to do.

OpenMP gives each thread a fixed part and spins until all arrive, so one busy core turns a millisecond into a whole
scheduler slice. Here threads claim tasks one by one, and the caller never waits for a helper that has not started.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit, types
from numba.extending import intrinsic


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="uie_ros")


os.register_at_fork(after_in_child=_pool.cache_clear)


@intrinsic
def _increment(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.get_value_type(types.int64).as_pointer())
        return builder.atomic_rmw("add", pointer, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate


@njit
def claim(counter: Any, tasks: int) -> Iterator[int]:
    """Those of the task numbers 0..tasks-1 that this thread gets to first."""
    while True:
        task = _increment(counter)
        if task >= tasks:
            return
        yield task


def share_out(kernel: Callable[..., None], worth: int, *arguments: Any) -> None:
    """Run `kernel(counter, *arguments)`, which `claim`s tasks until none is left.

    It runs on as many threads as the job is `worth`, and at most `torch.get_num_threads()`.
    """
    counter = np.zeros(1, np.int64)

    def run() -> None:
        kernel(counter.ctypes.data, *arguments)  # by address: Numba never frees an array that a generator has held

    helpers = [_pool().submit(run) for _ in range(min(worth, torch.get_num_threads()) - 1)]
    run()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep PyTorch off OpenMP, for tensors too small to gain from it."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
