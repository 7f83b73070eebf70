"""Users' names, made safe to show."""

from __future__ import annotations

import re

_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\udc80-\udcff]")


def printable(name: object) -> str:
    r"""Control characters, and bytes of a file name that are not UTF-8, as \xNN."""
    return _UNSHOWABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", str(name))


def cell(name: str) -> str:
    """For a spreadsheet: what would start a formula gets a leading apostrophe."""
    text = printable(name)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
