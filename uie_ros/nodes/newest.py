"""A worker that falls behind by skipping, never by queueing."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class NewestWins(Generic[Item]):
    """Runs `work` on its own thread. While it is busy one item waits, and a newer one takes that item's place."""

    def __init__(self, work: Callable[[Item], None]) -> None:
        self.skipped = 0
        self._work, self._stopped = work, False
        self._waiting: Item | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="frames", daemon=True)
        self._thread.start()

    def offer(self, item: Item) -> None:
        with self._changed:
            self.skipped += self._waiting is not None
            self._waiting = item
            self._changed.notify()

    def stop(self) -> None:
        """Finish the item in hand, and drop the one waiting."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopped or self._waiting is not None)
                item, self._waiting = self._waiting, None
                if self._stopped or item is None:
                    return
            self._work(item)
