"""Settings for a whole process that moves camera frames. The library itself never changes these."""

from __future__ import annotations

import ctypes

import cv2

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
RESERVE = 128  # MiB: about what DDS's histories and our copies of 1080p frames take


def tune_for_frames() -> None:
    """Keep freed memory, and touch some now for the first frames.

    By default glibc hands each freed frame back to the system, and faulting in the next takes longer than enhancing it.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_ARENA_MAX, 1)
    mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that glibc allows; enough for 4K
    mallopt(_TRIM_THRESHOLD, 2 * RESERVE << 20)
    reserve = [b"\1" * (1 << 20) for _ in range(RESERVE)]
    del reserve
    cv2.setNumThreads(1)  # its pool spins after each small job, on cores that DDS needs


def release_memory() -> None:
    """Hand back what is free. Otherwise each burst of frames, and the gaps it leaves in the heap, stays for good."""
    ctypes.CDLL(None).malloc_trim(0)
