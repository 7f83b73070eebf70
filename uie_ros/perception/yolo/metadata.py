"""What an export says about itself. The values are Python literals, which are parsed and never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from uie_ros.errors import InputError

LONGEST = 1 << 20  # characters in one value
Side = Annotated[int, msgspec.Meta(ge=1, le=4096)]
TASKS = {"segment": "segmentation", "classify": "classification", "obb": "oriented-box"}


class Metadata(msgspec.Struct):
    names: dict[int, Any] = {}
    imgsz: Annotated[list[Side], msgspec.Meta(min_length=1)] = msgspec.field(default_factory=lambda: [640])
    stride: Annotated[int, msgspec.Meta(ge=1, le=256)] = 32
    task: str = ""  # v8 and later have one

    def class_names(self) -> list[str]:
        if sorted(self.names) != list(range(len(self.names))):
            raise InputError("its class names are not numbered from 0 without a gap")
        return ["".join(filter(str.isprintable, str(name))) for _, name in sorted(self.names.items())]


def not_a_detector(task: str) -> InputError:
    return InputError(f"it is a {TASKS.get(task, task)} export, and only detection exports can be used")


def read_metadata(entries: Mapping[str, str]) -> Metadata:
    if (task := entries.get("task", "")) not in ("", "detect"):
        raise not_a_detector(task)
    if re.search("rt-?detr", entries.get("head") or entries.get("description", "").split(" model")[0], re.IGNORECASE):
        raise InputError("it is an RT-DETR export, and only YOLO's can be used")
    values = {key: _literal(key, entries[key]) for key in ("names", "imgsz", "stride") if key in entries}
    if isinstance(values.get("names"), list):  # as early v5 wrote them
        values["names"] = dict(enumerate(values["names"]))
    try:
        return msgspec.convert(values | {"task": task}, Metadata, strict=False, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"its metadata is damaged: {error}") from error


def _literal(key: str, text: str) -> Any:
    if len(text) > LONGEST:
        raise InputError(f"its metadata's '{key}' is over {LONGEST:,} characters long")
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(f"its metadata's '{key}' is not a plain value") from error
