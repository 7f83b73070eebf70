import csv
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from functools import partial

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from typer.testing import CliRunner

from uie_ros import Enhancer, InputError
from uie_ros.cli import app
from uie_ros.evaluation import run
from uie_ros.evaluation.gallery import Gallery
from uie_ros.evaluation.metrics import METRICS, psnr, score
from uie_ros.evaluation.scores import Scores
from uie_ros.files import WEIGHTS
from uie_ros.fusion import fuse
from uie_ros.media.footage import shots
from uie_ros.media.pairs import find_pairs
from uie_ros.media.video import write_video

BLIND = ["uiqm", "uciqe", "ag", "color", "low_light", "blur"]


def uie(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def summary(*arguments):
    return json.loads(uie(*arguments, "--json").stdout, parse_constant=pytest.fail)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, bgr):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", bgr)[1].tobytes())


def flickering(murky, count):
    return [cv2.convertScaleAbs(murky[:64, :96], alpha=1 - 0.08 * (number % 3)) for number in range(count)]


def write_bag(path, cameras):
    """Ten frames a second on each topic. A frame of None has lost its pixels."""
    store, kind = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/Image"
    image, header, time = (store.types[name] for name in (kind, "std_msgs/msg/Header", "builtin_interfaces/msg/Time"))
    with Writer(path, version=8) as writer:
        connections = [writer.add_connection(topic, kind, typestore=store) for topic in cameras]
        for number, frames in enumerate(zip(*cameras.values(), strict=True)):
            for connection, frame in zip(connections, frames, strict=True):
                pixels = np.zeros(5, np.uint8) if frame is None else frame.ravel()
                stamp = time(100 + number // 10, number % 10 * 10**8)
                message = image(header(stamp, "camera"), 64, 96, "bgr8", 0, 288, pixels)
                writer.write(connection, (1000 + number) * 10**8, store.serialize_cdr(message, kind))


@pytest.fixture
def paired(tmp_path, murky):
    for number in range(3):
        save(tmp_path / f"set/raw/{number}.png", murky // (number + 1))
        save(tmp_path / f"set/reference/{number}.png", fuse(murky))
    return tmp_path / "set"


def test_published_scores_of_u45(data):
    mean = summary(data / "u45", "--model", "none")["mean"]
    assert mean["uciqe"] == pytest.approx(0.4814, abs=0.002)
    assert (mean["uiqm"], mean["ag"]) == pytest.approx((2.555, 5.33), abs=0.002)


def test_known_scores_of_raw_uieb_at_256(data):
    mean = summary(data / "uieb/test", "--model", "none", "--resize", "256x256")["mean"]
    assert (round(mean["psnr"], 2), round(mean["ssim"], 3)) == (16.22, 0.740)


@pytest.mark.parametrize("name", ["ros1_jpeg.bag", "ros1_mono_two_topics.bag", "ros1_profile.mcap", "ros2_sqlite_2x2"])
def test_bags_from_other_programs(data, name):
    result = summary(data / "bags" / name)
    assert result["problems"] == []
    assert result["frames"] == sum(camera["frames"] for camera in result["cameras"].values()) > 0


def test_one_picture_gets_the_default_model(paired, murky):
    result = summary(paired / "raw/0.png")
    assert (result["model"], result["frames"], result["protocol"]["size"]) == ("sarm", 1, "native")
    assert list(result["mean"]) == BLIND
    assert result["mean"] == pytest.approx(score(Enhancer().enhance(murky)))


def test_several_models_on_pairs(paired, murky, tmp_path):
    file = str(shutil.copy(WEIGHTS / "sarm.safetensors", tmp_path / "[bold]mine:smile:"))
    names = ["fusion", "none", "clahe", "udcp", "sarm", file]
    options = [word for name in [*names, "none"] for word in ("--model", name)]
    result = summary(paired, *options, "--csv", tmp_path / "new/scores.csv")
    means = result["models"]
    assert list(means) == names
    assert list(result["mean"]) == list(METRICS) == list(result["protocol"]["variants"])
    assert result["mean"] == means["fusion"]
    assert means[file] == means["sarm"]
    assert len({mean["psnr"] for mean in means.values()}) == 5
    assert means["none"]["psnr"] == pytest.approx(np.mean([psnr(murky // n, fuse(murky)) for n in (1, 2, 3)]))
    table = rows(tmp_path / "new/scores.csv")
    assert [(row["frame"], row["model"]) for row in table] == [(f"{n}.png", name) for n in range(3) for name in names]
    assert np.mean([float(row["ssim"]) for row in table[2::6]]) == pytest.approx(means["clahe"]["ssim"], abs=1e-6)
    lines = uie(paired, *options).stdout.splitlines()
    assert lines[0] == "3 frames, at native size; PSNR and SSIM over RGB"
    assert lines[-1].split() == [file, *(METRICS[metric].text(value) for metric, value in means[file].items())]


def test_resizing_comes_before_enhancing(paired, murky):
    small, goal = (cv2.resize(picture, (64, 48), interpolation=cv2.INTER_AREA) for picture in (murky, fuse(murky)))
    for number in 1, 2:
        save(paired / f"raw/{number}.png", murky)
    result = summary(paired, "--resize", "64x48")
    assert result["mean"] == pytest.approx(score(Enhancer().enhance(small), goal))
    assert result["protocol"]["size"] == "64x48"


def test_bad_files_are_named_and_the_rest_scored(paired, murky):
    """As a process, for its real exit status and streams."""
    (paired / "raw/1.png").write_bytes(b"not a picture")
    save(paired / "reference/2.png", murky[:90])
    save(paired / "raw/alone.png", murky)
    command = [sys.executable, "-m", "uie_ros", "evaluate", paired, "--model", "none", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    result = json.loads(done.stdout)
    assert (done.returncode, result["frames"], len(result["problems"])) == (1, 1, 3)
    assert result["mean"] == pytest.approx(score(murky, fuse(murky)))
    for problem in "alone.png has no partner", "raw/1.png", "2.png is 320x90, but its raw picture is 320x180":
        assert problem in done.stderr
    with pytest.raises(InputError, match=r"no partner.*alone\.png"):
        find_pairs(paired)


def test_partners_may_differ_in_extension_but_not_be_ambiguous(paired):
    (paired / "reference/1.png").rename(paired / "reference/1.JPG")
    assert summary(paired, "--model", "none")["frames"] == 3
    shutil.copy(paired / "reference/1.JPG", paired / "reference/1.png")
    with pytest.raises(InputError, match="ambiguous"):
        uie(paired)


def test_degenerate_pictures_give_valid_outputs(tmp_path):
    for side in 1, 9, 40:
        for folder in "raw", "reference":
            save(tmp_path / f"set/{folder}/{side}.png", np.zeros((side, side, 3), np.uint8))
    result = summary(tmp_path / "set", "--model", "sarm", "--model", "udcp", "--report", tmp_path / "report.html")
    assert (result["frames"], result["models"]["udcp"]["psnr"]) == (3, 60)
    assert "nan," not in (tmp_path / "report.html").read_text()


def test_names_stay_text_in_a_spreadsheet(tmp_path, murky):
    cells = {f"{start}SUM(A1)": f"'{start}SUM(A1)" for start in ("=", "+", "-", "@", " =")}
    cells |= {name: name for name in ('a,"b', "a;=1", "珊瑚 مرجان")}
    cells |= {os.fsdecode(b"caf\xe9"): r"caf\xe9", "\t=1\n": r"\x09=1\x0a"}
    for name in cells:
        save(tmp_path / f"photos/{name}.png", murky[:20, :20])
    (tmp_path / os.fsdecode(b"photos/\xff\x1b[2J.png")).touch()
    result = uie(tmp_path / "photos", "--model", "none", "--json", "--csv", tmp_path / "scores.csv")
    assert {row["frame"] for row in rows(tmp_path / "scores.csv")} == {f"{cell}.png" for cell in cells.values()}
    assert (tmp_path / "scores.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert r"\xff\x1b[2J.png" in json.loads(result.stdout)["problems"][0]
    assert "\x1b" not in result.stderr


def test_a_video_is_one_stream_even_when_frames_are_skipped(tmp_path, murky):
    video = tmp_path / "dive.mp4"
    write_video(video, ((number / 10, frame) for number, frame in enumerate(flickering(murky, 9))))
    enhancer = Enhancer()
    streamed = [score(enhancer.enhance(shot.pixels(), shot.seconds))["uciqe"] for shot in shots(video)]
    singly = [score(enhancer.enhance(shot.pixels()))["uciqe"] for shot in shots(video)]
    assert streamed != pytest.approx(singly, abs=1e-4)
    uie(video, "--csv", tmp_path / "all.csv")
    uie(video, "--csv", tmp_path / "some.csv", "--every", 4)
    table = rows(tmp_path / "all.csv")
    assert [float(row["uciqe"]) for row in table] == pytest.approx(streamed, abs=1e-6)
    assert [float(row["seconds"]) for row in table] == pytest.approx(np.arange(9) / 10)
    assert rows(tmp_path / "some.csv") == table[::4]


def test_each_camera_of_a_bag_is_its_own_stream(tmp_path, murky):
    cameras = {"/fore/image_raw": flickering(murky, 6), "/aft/image_raw": flickering(murky[::-1], 6)}
    write_bag(tmp_path / "dive", cameras)
    result = summary(tmp_path / "dive")
    for topic, frames in cameras.items():
        enhancer = Enhancer()
        expected = np.mean([score(enhancer.enhance(frame, n / 10))["uciqe"] for n, frame in enumerate(frames)])
        assert result["cameras"][topic]["models"]["sarm"]["uciqe"] == pytest.approx(expected, abs=1e-5)
    one = summary(tmp_path / "dive", "--topic", "/aft/image_raw")
    assert (one["frames"], one["mean"]) == (6, result["cameras"]["/aft/image_raw"]["models"]["sarm"])
    assert [camera["frames"] for camera in summary(tmp_path / "dive", "--every", 2)["cameras"].values()] == [3, 3]
    assert {"All cameras", *cameras} <= set(uie(tmp_path / "dive").stdout.splitlines())


def test_a_bad_frame_of_a_bag_is_named(tmp_path, murky):
    write_bag(tmp_path / "dive", {"/fore/image_raw": [*flickering(murky, 2), None, *flickering(murky, 2)]})
    result = uie(tmp_path / "dive", "--model", "none")
    assert result.exit_code == 1
    assert result.stdout.startswith("4 frames")
    assert result.stderr.count("/fore/image_raw") == 1
    assert "frame 2" in result.stderr


def test_a_cut_bag_is_scored_up_to_the_cut(tmp_path, murky):
    write_bag(tmp_path / "dive", {"/fore/image_raw": flickering(murky, 20)})
    (file,) = (tmp_path / "dive").glob("*.db3")
    os.truncate(file, file.stat().st_size * 2 // 3)
    result = summary(tmp_path / "dive", "--model", "none")
    assert 5 < result["frames"] < 20
    assert result["problems"]


def test_threads_change_no_score(tmp_path, murky, monkeypatch):
    write_bag(tmp_path / "dive", {"/fore/image_raw": flickering(murky, 12)})
    for threads in 1, 4:
        monkeypatch.setattr("torch.get_num_threads", partial(int, threads))
        uie(tmp_path / "dive", "--model", "clahe", "--model", "none", "--csv", tmp_path / f"{threads}.csv")
    assert len(rows(tmp_path / "4.csv")) == 24
    assert rows(tmp_path / "4.csv") == rows(tmp_path / "1.csv")


def test_a_cut_video_is_scored_up_to_the_cut(tmp_path, murky):
    video = tmp_path / "dive.mp4"
    write_video(video, ((number / 10, np.roll(murky, 9 * number, 1)) for number in range(30)))
    os.truncate(video, video.stat().st_size * 3 // 4)
    result = summary(video, "--model", "none")
    assert 0 < result["frames"] < 30
    assert "dive.mp4" in result["problems"][0]


def test_memory_grows_only_by_the_rows(tmp_path, murky, monkeypatch):
    monkeypatch.setattr(run, "MOST_WORKERS", 1)

    def peak(count):
        write_bag(tmp_path / f"{count}", {"/fore/image_raw": flickering(murky, count)})
        tracemalloc.start()
        run.evaluate(tmp_path / f"{count}", ["none"], gallery=Gallery())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(600) - peak(100) < 500 * 2000  # a frame has 18,432 bytes


@pytest.mark.parametrize("option", ["--csv", "--report"])
def test_outputs_are_checked_before_the_work(paired, tmp_path, monkeypatch, option):
    old, model = tmp_path / "old", shutil.copy(WEIGHTS / "sarm.safetensors", tmp_path / "model")
    old.write_text("last week's")
    (tmp_path / "link").symlink_to(paired / "raw/0.png")
    write_bag(tmp_path / "dive", {"/fore/image_raw": [None]})
    with monkeypatch.context() as patch:
        patch.delattr(run, "evaluate")
        for arguments, reason in [
            ((paired, option, old), "exists; --overwrite"),
            ((paired, option, paired / "reference/1.png", "--overwrite"), "is an input"),
            ((paired / "raw/0.png", option, tmp_path / "link", "--overwrite"), "is an input"),
            ((paired, "--model", model, option, model, "--overwrite"), "is an input"),
            ((tmp_path / "dive", option, tmp_path / "dive/metadata.yaml", "--overwrite"), "is an input"),
            ((paired, option, tmp_path, "--overwrite"), "not a plain file"),
            ((paired, option, old / "below"), "cannot be written"),
            ((paired, "--csv", tmp_path / "x", "--report", paired / "../x"), "the same file"),
        ]:
            with pytest.raises(InputError, match=reason):
                uie(*arguments)
    assert old.read_text() == "last week's"
    assert uie(paired, "--model", "none", option, old, "--overwrite").exit_code == 0
    assert "0.png" in old.read_text()


def test_a_failed_write_keeps_the_old_file(paired, tmp_path, monkeypatch):
    def fill_the_disk(self, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Scores, "write_csv", fill_the_disk)
    (tmp_path / "scores.csv").write_text("old")
    with pytest.raises(OSError, match="No space"):
        uie(paired, "--model", "none", "--csv", tmp_path / "scores.csv", "--overwrite")
    assert [(file.name, file.read_text()) for file in tmp_path.glob("*scores*")] == [("scores.csv", "old")]


def test_bad_requests(paired, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.png").touch()
    for arguments, reason in [
        ((tmp_path / "missing",), "does not exist"),
        ((tmp_path / "empty",), "no pictures"),
        ((tmp_path / "bad.png",), "no picture that can be scored"),
        ((paired, "--model", "clahee"), "sarm.*clahe, udcp, fusion"),
        ((paired, "--topic", "/camera"), "not a bag"),
        ((paired, "--resize", "0x5"), "such as 256x256"),
        ((paired, "--resize", "big"), "such as 256x256"),
    ]:
        with pytest.raises(InputError, match=reason):
            uie(*arguments, "--csv", tmp_path / "scores.csv")
    assert not (tmp_path / "scores.csv").exists()
