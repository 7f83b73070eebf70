"""Where the package's own files are, and how ours are written."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CONFIG = Path(__file__).parent / "config"
WEIGHTS = Path(__file__).parent / "weights"


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch name that becomes `path` only if the block finishes."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
