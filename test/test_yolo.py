import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yolo_files import NAMES, fixed, laid_out, red_finder, with_red

from uie_ros.errors import InputError
from uie_ros.perception.yolo.boxes import Detections, draw_detections, suppress
from uie_ros.perception.yolo.detector import Detector, YoloSettings, letterbox

FRAME = np.zeros((320, 640, 3), np.uint8)  # ten times the input, with 16 rows of padding above
FOUND = [(10, 20, 30, 40, 0.6, 1), (40, 20, 50, 30, 0.9, 0), (1, 20, 5, 25, 0.2, 0)]
V8 = laid_out("v8", FOUND)


def detect(model, frame=FRAME, **settings):
    settings = YoloSettings(model, **settings)
    detector = Detector(settings)
    return detector, detector(frame, settings)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("layout", ["v5", "v8", "end-to-end"])
def test_every_layout_gives_the_same_boxes(tmp_path, layout, named, half):
    metadata = {"names": NAMES} | ({} if layout == "v5" else {"task": "detect"}) if named else {}
    detector, found = detect(fixed(tmp_path / "m.onnx", laid_out(layout, FOUND), half=half, **metadata))
    assert detector.layout.name == layout
    assert detector.names == (["urchin", "海参"] if named else ["0", "1"])
    np.testing.assert_allclose(found.boxes, [(400, 40, 500, 140), (100, 40, 300, 240)])
    np.testing.assert_allclose(found.scores, [0.9, 0.6], atol=2e-3)
    assert found.classes.tolist() == [0, 1]


@pytest.mark.parametrize("metadata", [{}, {"names": ["fish"], "stride": 32}])
@pytest.mark.parametrize("layout", ["v5", "end-to-end"])
def test_six_columns_are_v5_with_one_class_or_end_to_end(tmp_path, layout, metadata):
    detector, found = detect(fixed(tmp_path / "m.onnx", laid_out(layout, FOUND[1:], classes=1), **metadata))
    assert detector.layout.name == layout
    np.testing.assert_allclose(found.boxes, [(400, 40, 500, 140)])


def test_an_old_v5_export_s_extra_outputs_are_ignored(tmp_path):
    grids = [np.zeros((1, 3, side, side, 7)) for side in (8, 4, 2)]
    assert len(detect(fixed(tmp_path / "m.onnx", laid_out("v5", FOUND), *grids))[1].boxes) == 2


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("shape", [(1, 3, 128, 128), (1, 3, 96, 160), (2, 3, 128, 128), ("batch", 3, "y", "x")])
def test_boxes_land_on_the_object_at_any_size(tmp_path, shape, half):
    detector, _ = detect(red_finder(tmp_path / "m.onnx", shape, half, imgsz=[128, 128], stride=32))
    for size in ((1920, 1080), (301, 777), (50, 40)):
        box = (np.tile(size, 2) * (0.2, 0.5, 0.6, 0.9)).astype(int)
        found = detector(with_red(size, box), YoloSettings())
        np.testing.assert_allclose(found.boxes, [box], atol=max(max(size) / 96, 1))
        assert found.classes.tolist() == [1]


def test_input_size_is_for_dynamic_exports(tmp_path):
    dynamic = red_finder(tmp_path / "d.onnx", ("batch", 3, "y", "x"), stride=64)
    assert detect(dynamic)[0].size == (640, 640) and detect(dynamic, input_size=100)[0].size == (128, 128)
    with pytest.raises(InputError, match="takes only 64x64"):
        detect(red_finder(tmp_path / "f.onnx"), input_size=128)


def test_a_grey_model(tmp_path):
    assert len(detect(fixed(tmp_path / "m.onnx", V8, shape=(1, 1, 64, 64)))[1].boxes) == 2


@given(st.integers(1, 900), st.integers(1, 900), st.sampled_from([0, 32]))
def test_a_letterbox_holds_the_whole_frame_in_the_middle(width, height, stride):
    padded, offset, scale = letterbox(np.zeros((height, width, 3), np.uint8), (96, 64), stride)
    assert padded.shape == (64, 96, 3) if not stride else not any(np.mod(padded.shape[:2], stride))
    left, top, across, down = cv2.boundingRect((padded[..., 0] == 0).astype(np.uint8))
    assert (left, top) == tuple(offset) and (across, down) == pytest.approx(scale * (width, height))
    assert (across == 96 or down == 64) and padded.shape[1] - across - 2 * left in (0, 1)
    assert set(np.unique(padded)) <= {0, 114}


@given(st.integers(0, 2**32 - 1), st.floats(0.05, 0.95))
def test_suppression_agrees_with_opencv(seed, iou):
    random = np.random.default_rng(seed)
    origins, sizes = random.uniform(0, 60, (80, 2)), random.uniform(5, 50, (80, 2))
    found = Detections(np.hstack([origins, origins + sizes]), random.uniform(0.1, 1, 80), random.integers(0, 3, 80))
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([origins, sizes]).tolist(), found.scores, found.classes.tolist(), 0, iou)
    np.testing.assert_array_equal(suppress(found, iou, 100).boxes, found.boxes[kept])
    np.testing.assert_array_equal(suppress(found, iou, 3).boxes, found.boxes[kept[:3]])


@pytest.mark.parametrize(("layout", "kept"), [("v5", 2), ("v8", 2), ("end-to-end", 3)])
def test_duplicates_go_unless_the_model_has_decided(tmp_path, layout, kept):
    rivals = [(10, 20, 30, 40, 0.9, 0), (11, 20, 31, 40, 0.8, 0), (10, 20, 30, 40, 0.7, 1)]
    model = fixed(tmp_path / "m.onnx", laid_out(layout, rivals), names=NAMES)
    assert len(detect(model)[1].boxes) == kept
    assert len(detect(model, iou=0.99)[1].boxes) == 3
    assert len(detect(model, confidence=0.85)[1].boxes) == len(detect(model, max_detections=1)[1].boxes) == 1


def test_boxes_are_cut_to_the_frame_and_those_in_the_padding_go(tmp_path):
    model = fixed(tmp_path / "m.onnx", laid_out("v8", [(-5, 10, 20, 60, 0.9, 1), (30, 0, 40, 15, 0.9, 0)]), names=NAMES)
    detector, found = detect(model)
    assert found.boxes.tolist() == [[0, 0, 200, 320]]
    picture = draw_detections(FRAME, found, detector.names)
    assert picture[160, 200].any() and not picture[160, 100].any() and not FRAME.any()


@pytest.mark.parametrize("names", [NAMES, list(NAMES.values()), '{"1": "海参", "0": "urchin\\u0000"}'])
def test_names_as_each_exporter_writes_them(tmp_path, names):
    assert detect(fixed(tmp_path / "m.onnx", V8, names=names))[0].names == ["urchin", "海参"]


def test_metadata_is_never_run(tmp_path):
    with pytest.raises(InputError, match="'names' is not a plain value"):
        detect(fixed(tmp_path / "m.onnx", V8, names=f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("outputs", "options", "reason"),
    [
        ([V8], {"task": "segment"}, "a segmentation export"),
        ([V8], {"task": "pose"}, "a pose export"),
        ([V8], {"task": "obb"}, "oriented-box export"),
        ([V8], {"task": "detect", "head": "RTDETRDecoder"}, "RT-DETR"),
        ([np.zeros((1, 252, 39)), np.zeros((1, 32, 16, 16))], {"names": NAMES}, "a segmentation export"),
        ([np.zeros((1, 1000))], {}, "a classification export"),
        ([np.full((1, 56, 84), 30)], {}, "as in a pose export"),
        ([np.zeros((1, 3, 64, 64))], {}, "in no layout"),
        ([V8], {"names": ["a", "b", "c"]}, "with 3 classes"),
        ([V8], {"names": {0: "a", 5: "b"}}, "without a gap"),
        ([V8], {"names": "[" * 5000}, "not a plain value"),
        ([V8], {"names": "x" * 2**21}, "characters long"),
        ([V8], {"imgsz": [10**6, 10**6]}, "metadata is damaged"),
        ([V8], {"shape": (1, 64, 64, 3)}, "1 or 3 channels"),
        ([V8], {"shape": (1, 3, 10**5, 10**5)}, "at most 4096"),
        ([V8], {"shape": (1, 10)}, "not one batch of pictures"),
        ([V8 * np.nan], {}, "not finite"),
        ([laid_out("end-to-end", [(10, 20, 30, 40, 0.9, 2)])], {"names": NAMES}, "not among its 2"),
    ],
)
def test_other_models_are_refused_with_the_reason(tmp_path, outputs, options, reason):
    with pytest.raises(InputError, match=reason):
        detect(fixed(tmp_path / "m.onnx", *outputs, **options))


def test_files_that_are_no_model(tmp_path):
    whole = Path(fixed(tmp_path / "m.onnx", V8)).read_bytes()
    for name, content in {"cut.onnx": whole[: len(whole) // 2], "empty.onnx": b"", "best.pt": b"PK"}.items():
        (tmp_path / name).write_bytes(content)
    reasons = {"cut.onnx": "damaged", "empty.onnx": "damaged", "best.pt": "export it to ONNX", "gone": "no such file"}
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=f"{name}: .*{reason}"):
            detect(str(tmp_path / name))
    with pytest.raises(InputError, match="no YOLO model was given"):
        detect("")


def test_cuda_runs_there_or_is_refused(tmp_path):
    model = fixed(tmp_path / "m.onnx", V8)
    if detect(model)[0].device == "cuda":
        assert detect(model, device="cuda")[0].device == "cuda" and detect(model, device="cpu")[0].device == "cpu"
    else:
        with pytest.raises(InputError, match="onnxruntime-gpu"):
            detect(model, device="cuda")


def test_telemetry_is_off_before_the_runtime_loads(tmp_path):
    script = f"""
import os, sys
from uie_ros.perception.yolo.detector import Detector, YoloSettings
assert "onnxruntime" not in sys.modules
Detector(YoloSettings({fixed(tmp_path / "m.onnx", V8)!r}))
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", script], env=unset, check=True)
