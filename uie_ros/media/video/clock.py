"""Times that rise, from files whose times may not."""

from __future__ import annotations

import math
from fractions import Fraction

TICK = Fraction(1, 90_000)
RESTART = 1  # seconds: a longer step back is a new clock, as where two recordings were joined


class Clock:
    """Counts in units of `time_base` seconds, and changes no time that is already later than the last."""

    def __init__(self, time_base: Fraction) -> None:
        self._least, self._restart = math.ceil(TICK / time_base), RESTART / time_base
        self._last: int | None = None

    def __call__(self, stated: int | None, period: int) -> int:
        """A time that is missing, or from a new clock, follows the last by `period`."""
        if self._last is None:
            self._last = stated or 0
        elif stated is None or stated < self._last - self._restart:
            self._last += max(period, self._least)
        else:
            self._last = max(stated, self._last + self._least)
        return self._last
