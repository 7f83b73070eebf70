"""frame -> letterbox -> the user's model -> boxes in the frame's pixels."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from msgspec import Meta, Struct

from uie_ros.errors import InputError
from uie_ros.onnx_sessions import CUDA, open_session
from uie_ros.perception.scaling import scaled_size
from uie_ros.perception.yolo.boxes import Detections, suppress
from uie_ros.perception.yolo.layouts import MOST_CLASSES, recognise
from uie_ros.perception.yolo.metadata import read_metadata

PADDING = 114  # the grey that these models are trained with
LARGEST, LARGEST_BATCH = 4096, 64
FIXED = {"read_only": True}
_PRECISIONS = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class YoloSettings(Struct, frozen=True):
    model: Annotated[str, Meta(description="A YOLO detector's ONNX file", extra=FIXED)] = ""
    device: Annotated[
        Literal["auto", "cpu", "cuda"], Meta(description="Where the model runs: auto, cpu or cuda", extra=FIXED)
    ] = "auto"
    threads: Annotated[
        int, Meta(ge=0, le=64, description="CPU threads for the model; 0 is one a core, up to 4", extra=FIXED)
    ] = 0
    input_size: Annotated[
        int, Meta(ge=0, le=LARGEST, description="The longer side for a dynamic export; 0 is its own", extra=FIXED)
    ] = 0
    confidence: Annotated[float, Meta(ge=0.0, le=1.0, description="A detection's score must be above this")] = 0.25
    iou: Annotated[
        float, Meta(ge=0.0, le=1.0, description="A box that overlaps a better one of its class by more is dropped")
    ] = 0.45
    max_detections: Annotated[int, Meta(ge=1, le=1000, description="The best detections kept in a frame")] = 300


def letterbox(bgr: np.ndarray, size: tuple[int, int], stride: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame fitted into `size` (width, height) and centred, with its offset and scale along x and y.

    With a `stride`, the padding reaches only the next multiple of that.
    """
    inner = np.array(scaled_size(bgr, min(np.divide(size, bgr.shape[1::-1]))))
    spare = -inner % stride if stride else size - inner
    (left, top), (right, bottom) = (spare // 2).tolist(), (spare - spare // 2).tolist()
    small = cv2.resize(bgr, inner.tolist())
    padded = cv2.copyMakeBorder(small, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
    return padded, spare // 2, inner / bgr.shape[1::-1]


class Detector:
    """Loads the model that `settings` names and tries it once, so that an unusable file fails here."""

    def __init__(self, settings: YoloSettings) -> None:
        if not settings.model:
            raise InputError(
                "no YOLO model was given, and none ships with uie_ros: name your detector's ONNX file with "
                "-p model:=FILE.onnx, or yolo_model:=FILE.onnx to the launch file"
            )
        try:
            self._load(settings)
        except InputError as error:
            raise InputError(f"cannot use the YOLO model {settings.model}: {error}") from error

    def _load(self, settings: YoloSettings) -> None:
        self._session = open_session(Path(settings.model).expanduser(), settings.device, settings.threads)
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        metadata = read_metadata(self._session.get_modelmeta().custom_metadata_map)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _PRECISIONS:
            raise InputError(f"it takes {[(each.type, each.shape) for each in inputs]}, not one batch of pictures")
        self._input = inputs[0]
        batch, channels, height, width = (side if isinstance(side, int) else 0 for side in self._input.shape)
        if channels not in (0, 1, 3) or batch > LARGEST_BATCH or max(height, width) > LARGEST:
            limits = f"at most {LARGEST_BATCH}, 1 or 3 channels, then sides of at most {LARGEST}"
            raise InputError(f"its input has the shape {self._input.shape}, not a batch of {limits}")
        self._batch, self._grey = max(batch, 1), channels == 1
        self._stride = 0 if height or width else metadata.stride
        side = -(-(settings.input_size or max(metadata.imgsz)) // metadata.stride) * metadata.stride
        self.size = width or side, height or side
        if settings.input_size and side != max(self.size):
            raise InputError(f"it takes only {width}x{height}: input_size needs a dynamic export")
        outputs = self._run(np.full((*self.size[::-1], 3), PADDING, np.uint8))
        self.layout = recognise(outputs, metadata, self.size)
        self.names = metadata.class_names() or list(map(str, range(self.layout.classes)))
        self._numbered = not self.names

    def _run(self, bgr: np.ndarray) -> list[np.ndarray]:
        planes = [cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)] if self._grey else cv2.split(bgr)[::-1]
        picture = (np.stack(planes) * np.float32(1 / 255)).astype(_PRECISIONS[self._input.type], copy=False)
        try:
            outputs = self._session.run(None, {self._input.name: picture[None].repeat(self._batch, 0)})
            return [np.asarray(output, np.float32) for output in outputs]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"the model failed on a {bgr.shape[1]}x{bgr.shape[0]} input: {error}") from error

    def __call__(self, bgr: np.ndarray, settings: YoloSettings) -> Detections:
        """Best first. Every class has an entry in `names`."""
        picture, offset, scale = letterbox(bgr, self.size, self._stride)
        output = self._run(picture)[0][0]
        if not np.isfinite(output).all():
            raise InputError("the model gave values that are not finite")
        found = self.layout.decode(output, settings.confidence)
        if self._numbered:  # only its results show how many classes this model has
            count = min(found.classes.max(initial=-1) + 1, MOST_CLASSES)
            self.names = self.names + list(map(str, range(len(self.names), count)))
        if ((found.classes < 0) | (found.classes >= len(self.names))).any():
            raise InputError(f"the model gave a class that is not among its {len(self.names)}")
        boxes, limits = (found.boxes - np.tile(offset, 2)) / np.tile(scale, 2), np.tile(bgr.shape[1::-1], 2)
        inside = boxes.clip(0, limits)
        found = found._replace(boxes=boxes).take((inside[:, 2:] > inside[:, :2]).all(1))
        found = suppress(found, settings.iou if self.layout.classes else 1.0, settings.max_detections)
        return found._replace(boxes=found.boxes.clip(0, limits))
