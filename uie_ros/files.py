"""Where the package's own files are, and how ours are written."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CONFIG = Path(__file__).parent / "config"
WEIGHTS = Path(__file__).parent / "weights"
FINDER_WEIGHTS = WEIGHTS / "finder.weights"
LIGHTING_WEIGHTS = WEIGHTS / "lighting.weights"
FINDER_GRAPH = WEIGHTS / "finder.graph"


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch name for a file or folder, which becomes `path` only once the block has finished and it is on disk."""
    scratch = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    try:
        yield scratch
        for file in [scratch, *scratch.rglob("*")]:
            if file.is_file():
                with file.open("rb") as written:
                    os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.unlink(missing_ok=True)
