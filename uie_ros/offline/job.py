"""What one run is asked to do, whatever the kind of input."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uie_ros.enhancer import Enhancer


@dataclass(frozen=True)
class Job:
    model: str = "sarm"
    device: str = "auto"
    strength: float = 1.0
    clarity: float = 1.0
    topics: Sequence[str] = ()
    side_by_side: bool = False
    ten_bit: bool = False
    overwrite: bool = False
    progress: Callable[[int, int | None], None] = lambda done, total: None
    note: Callable[[str], None] = lambda text: None  # told what is left out on purpose

    def new_enhancer(self) -> Enhancer:
        return _import_enhancer()(self.model, self.device, strength=self.strength, clarity=self.clarity)


@cache
def _import_enhancer() -> type[Enhancer]:
    """Late, so that a refusal need not wait for PyTorch.

    Searching PyTorch's objects for garbage, as they are made and again at exit, would be a quarter of a photo's time.
    """
    gc.disable()
    try:
        from uie_ros.enhancer import Enhancer
    finally:
        gc.freeze()
        gc.enable()
    return Enhancer
