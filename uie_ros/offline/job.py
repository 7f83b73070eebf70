"""What one run is asked to do, whatever the kind of input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uie_ros.enhancer import Enhancer


@dataclass(frozen=True)
class Job:
    model: str = "sarm"
    device: str = "auto"
    strength: float = 1.0
    topics: Sequence[str] = ()
    side_by_side: bool = False
    ten_bit: bool = False
    overwrite: bool = False
    progress: Callable[[int, int | None], None] = lambda done, total: None
    note: Callable[[str], None] = lambda text: None  # told what is left out on purpose

    def new_enhancer(self) -> Enhancer:
        from uie_ros.enhancer import Enhancer  # PyTorch takes a second, which a refusal need not wait for

        return Enhancer(self.model, self.device, strength=self.strength)
