"""`uie enhance` as a command: its exit status, and what it leaves behind."""

import contextlib
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import make_clip
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from typer.testing import CliRunner

from uie_ros import InputError
from uie_ros.cli import app
from uie_ros.media.messages import IMAGE, make_header, serialise_image
from uie_ros.offline.job import Job
from uie_ros.offline.run import enhance

UIE = [sys.executable, "-m", "uie_ros", "enhance"]
OUTPUTS = {"photos/a.png": "out.png", "photos": "out", "clip.mp4": "out.mp4", "dive": "out"}


@pytest.fixture(autouse=True)
def footage(tmp_path, monkeypatch, murky):
    monkeypatch.chdir(tmp_path)
    Path("photos/day").mkdir(parents=True)
    for name in ("a.png", "day/a.png"):
        cv2.imwrite(f"photos/{name}", murky)
    make_clip(tmp_path / "clip.mp4", [murky] * 3)
    with Writer("dive", version=8) as writer:
        camera = writer.add_connection("/camera/image_raw", IMAGE, typestore=get_typestore(Stores.ROS2_HUMBLE))
        writer.write(camera, 1, serialise_image(make_header(1, "camera"), murky))


def everything():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def run(source, target, **job):
    return enhance(Path(source), Path(target), Job(**job))


def assert_refused(source, target, cause, **job):
    before = everything()
    with pytest.raises(InputError, match=cause):
        run(source, target, **job)
    assert everything() == before


@pytest.mark.parametrize("source", OUTPUTS)
def test_an_output_is_replaced_only_on_request_and_the_input_never(source):
    before, target = everything(), OUTPUTS[source]
    run(source, target, strength=0)
    first = everything()
    assert_refused(source, target, "--overwrite")
    run(source, target, overwrite=True)
    assert everything() != first and everything().keys() == first.keys()
    assert {name: content for name, content in everything().items() if not name.startswith("out")} == before


@pytest.mark.parametrize("source", OUTPUTS)
def test_the_input_is_no_output_under_any_name(source):
    link = Path("link").with_suffix(Path(source).suffix)
    link.symlink_to(source)
    for target in (source, link, f"photos/../{source}"):
        assert_refused(source, target, "inputs are never replaced", overwrite=True)
    assert_refused(link, source, "inputs are never replaced", overwrite=True)


def test_inputs_are_safe_from_roundabout_routes():
    os.link("photos/a.png", "hard.png")
    assert_refused("photos/a.png", "hard.png", "is an input", overwrite=True)
    assert_refused("photos/a.png", "photos", "is an input", overwrite=True)
    assert_refused("photos", "photos/day", "inside the input", overwrite=True)
    assert_refused("dive", "dive/enhanced", "inside the input")
    assert_refused("dive/dive.db3", "dive", "is an input", overwrite=True)
    Path("out").mkdir()
    Path("out/day").symlink_to("../photos/day")
    assert_refused("photos", "out", "is an input", overwrite=True)
    Path("photos/photos").mkdir()
    os.link("hard.png", "photos/photos/a.png")
    assert_refused("photos", ".", "is an input", overwrite=True)


def test_a_new_folder_may_be_inside_the_input():
    run("photos", "photos/enhanced")
    assert sorted(map(str, Path("photos/enhanced").rglob("*.png"))) == [
        f"photos/enhanced/{d}a.png" for d in ("", "day/")
    ]


def test_a_file_goes_into_an_existing_folder():
    Path("out").mkdir()
    assert [str(run(source, "out").output) for source in ("photos/a.png", "clip.mp4")] == ["out/a.png", "out/clip.mp4"]


def test_overwriting_a_folder_deletes_nothing_else():
    Path("out/day").mkdir(parents=True)
    for name in ("a.png", "b.png", "day/notes.txt"):
        Path("out", name).write_text("old")
    run("photos", "out", overwrite=True)
    assert {name for name, content in everything().items() if content == b"old"} == {"out/b.png", "out/day/notes.txt"}


def test_overwriting_a_bag_replaces_only_the_files_that_it_lists():
    run("dive", "earlier")
    Path("earlier").rename("out")
    for name in ("notes.txt", "unlisted.db3"):
        Path("out", name).write_text("mine")
    run("dive", "out", overwrite=True, side_by_side=True)
    assert sorted(file.name for file in Path("out").iterdir()) == [
        "metadata.yaml",
        "notes.txt",
        "out_0.db3",
        "unlisted.db3",
    ]
    with AnyReader([Path("out")], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
        ((_, _, data),) = bag.messages(bag.topics["/camera/enhanced"].connections)
        assert bag.deserialize(data, IMAGE).width == 640


def test_one_kind_of_thing_is_not_replaced_by_another():
    os.mkfifo("pipe.png")
    Path("out/a.png").mkdir(parents=True)
    assert_refused("photos/a.png", "pipe.png", "not a plain file", overwrite=True)
    assert_refused("photos", "clip.mp4", "is a file", overwrite=True)
    assert_refused("photos", "out", "not a plain file", overwrite=True)
    assert_refused("photos/a.png", "clip.mp4/a.png", "not a folder")


def test_an_output_that_appears_meanwhile_is_kept():
    with pytest.raises(InputError, match="--overwrite"):
        run("clip.mp4", "out.mp4", progress=lambda *_: Path("out.mp4").write_text("theirs"))
    assert Path("out.mp4").read_text() == "theirs"


def test_bad_settings_leave_nothing():
    Path("empty").mkdir()
    assert_refused("empty", "out", "has no pictures")
    assert_refused("photos", "new/out", "neither a file nor a shipped model", model="nothing")
    assert_refused("clip.mp4", "out.mp4", "device must be", device="abacus")
    assert_refused("photos", "out", "is not a bag", topics=["/camera/image_raw"])
    assert_refused("dive", "out", "/camera/image_raw", topics=["/elsewhere"])


def test_one_bad_file_is_named_and_the_rest_are_done(monkeypatch):
    monkeypatch.setattr(signal, "getsignal", lambda _: None)  # leave this process's handlers alone
    good = CliRunner().invoke(app, ["enhance", "photos", "-o", "good", "--strength", "0.5", "--side-by-side"])
    assert (good.exit_code, good.output) == (0, "wrote good\n")
    assert cv2.imread("good/a.png").shape == (180, 640, 3)
    Path("photos/[red]\x1b.jpg").write_text("not a picture")
    bad = CliRunner().invoke(app, ["enhance", "photos", "-o", "out"])
    assert bad.exit_code == 1 and "error: photos/[red]\\x1b.jpg cannot be read as a picture" in bad.output
    assert sorted(map(str, Path("out").rglob("*.*"))) == ["out/a.png", "out/day/a.png"]


@pytest.mark.parametrize("source", OUTPUTS)
def test_a_full_disk_keeps_the_old_output(source):
    run(source, OUTPUTS[source], strength=0)
    run(source, OUTPUTS[source], overwrite=True)  # the kernels' cache must be written before the limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    before = everything()
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises((InputError, OSError), match="not be written"):
            run(source, OUTPUTS[source], overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert everything() == before


@pytest.mark.parametrize(
    ("source", "stop"), [("photos", signal.SIGINT), ("photos", signal.SIGKILL), ("long.ts", signal.SIGTERM)]
)
def test_an_interrupted_run_leaves_nothing_that_looks_finished(tmp_path, murky, source, stop):
    for number in range(2000):
        os.link("photos/a.png", f"photos/{number}.png")
    Path("long.ts").write_bytes(
        make_clip(tmp_path / "long.ts", [np.roll(murky, n, 1) for n in range(9)]).read_bytes() * 500
    )
    before = set(Path().iterdir())
    process = subprocess.Popen(
        [*UIE, source, "-o", "out.mp4"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    )
    while process.poll() is None and not any(file.is_file() for file in Path().glob(".uie.*/**/*")):
        time.sleep(0.01)
    process.send_signal(stop)
    assert not process.communicate()[1]
    left = [path.name for path in set(Path().iterdir()) - before]
    if stop == signal.SIGKILL:
        assert len(left) == 1 and left[0].startswith(".") and left[0].endswith(".partial")
        run("photos/day", "out.mp4")
    else:
        assert (process.returncode, left) == (128 + stop, [])


def test_a_terminal_shows_progress_and_a_photo_imports_no_video_or_bag_library():
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import uie_ros.__main__"
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", code, "enhance", "photos", "-o", "out"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    modules = process.communicate()[0].decode().split()
    assert b"2/2" in shown and process.returncode == 0
    assert "torch" in modules and not {"av", "rosbags", "rclpy"} & set(modules)
