import av
import numpy as np
import pytest

from uie_ros import InputError
from uie_ros.media.video import read_video, write_video


def test_times_and_colours_survive(tmp_path):
    times, colours = [0, 0.04, 0.05, 0.5], [(200, 30, 30), (30, 200, 30), (30, 30, 200), (128, 128, 128)]
    file = tmp_path / "dive: 1.mp4"
    write_video(file, [(t, np.full((33, 47, 3), c, np.uint8)) for t, c in zip(times, colours, strict=True)])
    read_times, frames = zip(*read_video(file), strict=True)
    assert read_times == pytest.approx(times, abs=1e-3)
    assert frames[0].shape == (34, 48, 3)
    np.testing.assert_allclose([frame.mean((0, 1)) for frame in frames], colours, atol=5)  # a wrong matrix is 15 off


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def frames():
        yield 0, np.zeros((16, 16, 3), np.uint8)
        raise KeyboardInterrupt

    file = tmp_path / "dive.mp4"
    file.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(file, frames())
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"


def test_a_bare_stream_without_times_plays_at_its_rate(tmp_path):
    file = tmp_path / "camera.h264"
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", 25, width=32, height=32)
        for _ in range(4):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        container.mux(stream.encode())
    assert [seconds for seconds, _ in read_video(file)] == pytest.approx([0, 0.04, 0.08, 0.12])


@pytest.mark.parametrize("content", [None, b"", b"not a video" * 100])
def test_unreadable_files_are_named(tmp_path, content):
    file = tmp_path / "dive.mp4"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(InputError, match=r"dive\.mp4 cannot be read as a video"):
        next(read_video(file))
