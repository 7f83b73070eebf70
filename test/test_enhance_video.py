import base64
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from clips import bgr_of, frames_of, make_clip, packets_of, tags_of
from hypothesis import given
from hypothesis import strategies as st

from uie_ros import Enhancer, InputError
from uie_ros.media.footage import shots
from uie_ros.media.video import read_video
from uie_ros.offline.job import Job
from uie_ros.offline.run import enhance


@pytest.fixture(scope="module")
def scene(murky):
    """Smooth, so that encoding changes little."""
    return cv2.GaussianBlur(cv2.resize(murky, (96, 64), interpolation=cv2.INTER_AREA), (0, 0), 2)


def enhanced(source, problems=0, name="out.mp4", **job):
    outcome = enhance(source, source.with_name(name), Job(overwrite=True, **job))
    assert len(outcome.problems) == problems, outcome.problems
    return outcome.output


def pixels_of(path):
    return np.stack([frame for _, frame in read_video(path)]).astype(float)


def test_frames_are_smoothed_as_the_node_would(tmp_path, scene):
    frames = [cv2.add(scene, (0, 0, 14 * (number % 2), 0)) for number in range(20)]
    source, live, alone = make_clip(tmp_path / "in.mp4", frames), Enhancer(), Enhancer(smoothing=0)
    result = pixels_of(enhanced(source))
    streamed, unsmoothed = (np.stack([e.enhance(f, t) for t, f in read_video(source)]) for e in (live, alone))
    errors = [np.abs((result - expected).mean((1, 2))).mean() for expected in (streamed, unsmoothed)]
    assert errors[0] < 0.5 and errors[0] < errors[1] / 2
    assert np.abs(result - streamed).mean() < 3


@pytest.mark.parametrize(
    ("codec", "pixels", "tags"),
    [
        ("libx264", "yuv420p", (1, 1, 1, 1)),
        ("libx264", "yuv420p", (6, 1, 6, 6)),
        ("libx264", "yuv420p", (5, 2, 5, 13)),
        ("libx264", "yuv420p", (2, 1, 2, 2)),
        ("libx264", "yuv422p", (1, 2, 1, 1)),
        ("libx264", "yuv444p", (1, 1, 1, 1)),
        ("libx264", "yuv422p10le", (1, 1, 1, 1)),
        ("libx265", "yuv420p", (1, 1, 1, 1)),
        ("libx265", "yuv420p10le", (9, 1, 9, 18)),
        ("libx265", "yuv420p10le", (9, 2, 9, 14)),
        ("libx265", "yuv420p12le", (1, 1, 1, 1)),
    ],
)
def test_colours_and_their_tags_are_kept(tmp_path, codec, pixels, tags):
    colours = [(200, 30, 30), (30, 200, 30), (30, 30, 200), (250, 250, 250)]
    frames = [np.full((64, 64, 3), colour, np.uint8) for colour in colours]
    source = make_clip(tmp_path / "in.mp4", frames, codec=codec, pixels=pixels, tags=tags)
    np.testing.assert_allclose(pixels_of(source).mean((1, 2)), colours, atol=2.5)  # a wrong matrix is 10 or more off
    result = enhanced(source, strength=0)
    assert tags_of(frames_of(result)[0]) == tags_of(frames_of(source)[0])
    np.testing.assert_allclose(bgr_of(result).mean((1, 2)), colours, atol=3)


@pytest.mark.parametrize(("codec", "pixels"), [("ffv1", "bgr0"), ("ffv1", "gray"), ("mjpeg", "yuvj422p")])
def test_other_kinds_of_pixels(tmp_path, scene, codec, pixels):
    source = make_clip(tmp_path / "in.mkv", [scene] * 2, codec=codec, pixels=pixels, tags=(5, 2, 2, 2))
    assert np.abs(bgr_of(enhanced(source, strength=0)) - bgr_of(source)).mean() < 2


def test_the_output_is_what_browsers_play(tmp_path, scene):
    source = make_clip(tmp_path / "in.mkv", [scene] * 3, codec="libx265", pixels="yuv422p10le")
    result = enhanced(source)
    with av.open(str(result)) as container:
        assert (container.streams[0].name, container.streams[0].pix_fmt) == ("h264", "yuv420p")
    assert result.read_bytes().index(b"moov") < result.read_bytes().index(b"mdat")


PLAY = """async source => {
    const video = Object.assign(document.createElement("video"), {src: source, muted: true});
    await Promise.all([video.play(), new Promise(done => video.onended = done)]);
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(video, 0, 0, 1, 1);
    const rgb = [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    return [video.videoWidth, video.videoHeight, video.duration, video.webkitAudioDecodedByteCount, rgb];
}"""


def test_a_browser_plays_it_upright_in_the_right_colours_with_sound(tmp_path, browser):
    source = make_clip(
        tmp_path / "in.mov",
        [np.full((64, 96, 3), (200, 120, 30), np.uint8)] * 12,
        codec="libx265",
        pixels="yuv420p10le",
        tags=(1, 1, 1, 13),
        sound=("pcm_s16le", 48000, "stereo"),
        prepare=lambda _, stream: stream.set_display_rotation(90),
    )
    encoded = base64.b64encode(enhanced(source, strength=0).read_bytes()).decode()
    width, height, seconds, sound, rgb = browser.new_page().evaluate(PLAY, f"data:video/mp4;base64,{encoded}")
    assert (width, height, seconds) == (64, 96, pytest.approx(0.48, abs=0.05)) and sound > 0
    assert rgb == pytest.approx([30, 120, 200], abs=12)


def test_ten_bits_are_enhanced_before_they_are_rounded(tmp_path):
    ramp = np.broadcast_to(np.linspace(5000, 9000, 256).astype(np.uint16)[None, :, None], (64, 256, 3))
    source = make_clip(tmp_path / "in.mkv", [ramp] * 2, codec="ffv1", pixels="yuv420p10le")
    (frame, _) = frames_of(enhanced(source, ten_bit=True))
    assert frame.format.name == "yuv420p10le"
    result = frame.to_ndarray(format="gray16le") / 257
    exact = Enhancer().enhance_deep(ramp)[..., 1] / 257
    coarse = Enhancer().enhance((ramp / 257).round().astype(np.uint8))[..., 1]
    assert np.abs(result - exact).mean() < np.abs(coarse - exact).mean() + 0.5
    assert len(np.unique(result[32])) > 2 * len(np.unique(coarse[32]))


def test_pq_keeps_its_tags_and_is_not_stretched_to_its_white(tmp_path, scene):
    dim = (scene.astype(np.uint16) * 150 + 3000).astype(np.uint16)
    source = make_clip(tmp_path / "in.mp4", [dim] * 2, codec="libx265", pixels="yuv420p10le", tags=(9, 1, 9, 16))
    assert np.abs(bgr_of(enhanced(source, strength=0)) - bgr_of(source)).mean() < 2
    result = enhanced(source)
    assert tags_of(frames_of(result)[0]) == (9, 1, 9, 16)
    assert bgr_of(result).max() < 0.78 * 255  # 1,000 cd/m2 is 0.752


@given(st.integers(0, 700), st.lists(st.sampled_from([1, 17, 33, 40, 500, 3000]), max_size=12), st.booleans())
def test_variable_times_are_kept(tmp_path_factory, scene, start, gaps, matroska):
    times = np.cumsum([start, *gaps]).tolist()
    source = make_clip(tmp_path_factory.mktemp("times") / "in.mkv", [scene] * len(times), times)
    result = enhanced(source, name="out.mkv" if matroska else "out.mp4", strength=0)
    assert [frame.pts * frame.time_base * 1000 for frame in frames_of(result)] == times


@pytest.mark.parametrize("name", ["in.ts", "in.avi", "in.h264"])
def test_streams_without_times_of_their_own_start_near_zero_at_their_rate(tmp_path, scene, name):
    start = 250_000 * (name == "in.ts")
    source = make_clip(tmp_path / name, [scene] * 12, list(range(start, start + 12)), time_base=Fraction(1, 25))
    times = [frame.time for frame in frames_of(enhanced(source))]
    assert 0 <= times[0] < 0.1
    assert np.diff(times) == pytest.approx([0.04] * 11, abs=1e-4)


def test_playable_sound_is_copied_with_its_times(tmp_path, scene):
    source = make_clip(tmp_path / "in.mp4", [scene] * 25, sound=("aac", 44100, "stereo"))
    before, after = (
        [(p.pts * p.time_base, bytes(p)) for p in packets_of(f, audio=0)] for f in (source, enhanced(source))
    )
    assert after == before


@pytest.mark.parametrize(
    ("name", "sound"),
    [
        ("in.mov", ("pcm_s16le", 48000, "stereo")),
        ("in.mkv", ("pcm_s24le", 192000, "mono")),
        ("in.mkv", ("libopus", 48000, "stereo")),
        ("in.ts", ("ac3", 48000, "5.1(side)")),
        ("in.ts", ("aac", 48000, "stereo")),
        ("in.avi", ("pcm_mulaw", 8000, "mono")),
    ],
)
def test_other_sound_becomes_aac(tmp_path, scene, name, sound):
    source = make_clip(tmp_path / name, [scene] * 25, sound=sound, time_base=Fraction(1, 25))
    with av.open(str(enhanced(source))) as container:
        track, chunks = container.streams.audio[0], list(container.decode(audio=0))
        assert (track.name, track.channels) == ("aac", av.AudioLayout(sound[2]).nb_channels)
        wave = np.concatenate([chunk.to_ndarray()[0] for chunk in chunks])
        assert len(wave) / track.rate == pytest.approx(1, abs=0.15) and abs(chunks[0].time) < 0.1
        assert np.abs(np.fft.rfft(wave)).argmax() * track.rate / len(wave) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (-90, False), (0, True), (90, True)])
def test_rotation_stays_a_tag(tmp_path, scene, degrees, mirrored):
    stored = np.rot90(scene[:, ::-1] if mirrored else scene, -degrees // 90)
    source = make_clip(
        tmp_path / "in.mp4", [stored] * 2, prepare=lambda _, s: s.set_display_rotation(degrees, mirrored)
    )
    assert np.abs(pixels_of(source) - scene).mean() < 2
    (before, _), (after, _) = frames_of(source), frames_of(result := enhanced(source))
    assert bytes(after.side_data["DISPLAYMATRIX"]) == bytes(before.side_data["DISPLAYMATRIX"])
    assert (after.width, after.height) == (before.width, before.height)
    assert np.abs(pixels_of(result) - Enhancer().enhance(next(read_video(source))[1])).mean() < 3

    both = enhanced(source, side_by_side=True)
    assert frames_of(both)[0].rotation == 0
    assert np.abs(bgr_of(both)[:, 10:, :96] - scene[10:]).mean() < 3


def test_metadata_and_the_shape_of_pixels_are_kept(tmp_path, scene):
    def prepare(container, stream):
        container.metadata.update(creation_time="2024-05-01T10:00:00.000000Z", title="珊瑚礁")
        stream.codec_context.sample_aspect_ratio = Fraction(16, 15)

    with av.open(str(enhanced(make_clip(tmp_path / "in.mov", [scene] * 2, prepare=prepare)))) as container:
        assert (
            container.metadata["creation_time"].startswith("2024-05-01T10") and container.metadata["title"] == "珊瑚礁"
        )
        assert container.streams[0].sample_aspect_ratio == Fraction(16, 15)


@pytest.mark.parametrize(("height", "width"), [(33, 47), (1, 1), (64, 9)])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p"])
def test_odd_sides_gain_a_pixel(tmp_path, scene, height, width, pixels):
    source = make_clip(tmp_path / "in.mkv", [scene[:height, :width]] * 2, codec="ffv1", pixels=pixels)
    result = pixels_of(enhanced(source, strength=0))
    assert result.shape[1:3] == (height + height % 2, width + width % 2)
    assert np.abs(result[:, :height, :width] - scene[:height, :width]).mean() < 3


def test_joined_recordings_of_two_sizes_play_on(tmp_path, scene):
    parts = [make_clip(tmp_path / "a.ts", [frame] * 50).read_bytes() for frame in (scene, scene[:32, :48])]
    (source := tmp_path / "in.ts").write_bytes(b"".join(parts))
    frames = frames_of(enhance(source, tmp_path / "out.mp4", Job()).output)
    assert len(frames) >= 99 and len({(frame.width, frame.height) for frame in frames}) == 1
    assert frames[-1].time == pytest.approx(4, abs=0.15)


@pytest.fixture
def busy(scene):
    return [cv2.add(scene, np.random.default_rng(seed).integers(0, 30, scene.shape, np.uint8)) for seed in range(40)]


@pytest.mark.parametrize(
    ("name", "options"),
    [("in.mp4", {"movflags": "faststart"}), ("in.mp4", {"movflags": "frag_keyframe"}), ("in.mkv", {}), ("in.avi", {})],
)
def test_a_cut_file_yields_its_intact_frames_and_says_so(tmp_path, busy, name, options):
    source = make_clip(tmp_path / name, busy, options=options, time_base=Fraction(1, 25))
    broken = packets_of(source, video=0)[22]
    source.write_bytes(source.read_bytes()[: broken.pos + broken.size // 2])
    result, problems = enhance(source, tmp_path / "out.mp4", Job())
    assert len(frames_of(result)) == 22
    assert f"{name} is cut short" in problems[0]
    complaints = []
    assert len(list(shots(source, complain=complaints.append))) == 22
    assert "cut short" in complaints[0]


def test_damage_in_the_middle_costs_only_its_frames(tmp_path, busy):
    source = make_clip(tmp_path / "in.mp4", busy)
    broken, data = packets_of(source, video=0)[21], bytearray(source.read_bytes())
    data[broken.pos : broken.pos + broken.size] = b"\xff" * broken.size
    source.write_bytes(data)
    result, (problem,) = enhance(source, tmp_path / "out.mp4", Job())
    times = [round(frame.time * 25) for frame in frames_of(result)]
    assert set(range(40)) - set(range(20, 25)) < set(times) < set(range(40))
    assert "damaged frames" in problem


def test_a_clip_trimmed_without_re_encoding_is_not_damaged(tmp_path, busy):
    source = make_clip(tmp_path / "in.mp4", busy[:10], list(range(-120, 280, 40)))  # three frames before the start
    assert [frame.time for frame in frames_of(enhanced(source))] == [frame.time for frame in frames_of(source)]
    assert len(frames_of(source)) == 7


def test_a_recording_that_was_never_closed_is_explained(tmp_path, busy):
    source = make_clip(tmp_path / "in.mp4", busy)
    source.write_bytes(source.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"in\.mp4 cannot be read as a video: its index is missing"):
        enhanced(source)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.txt", b"dive log\n" * 500, "holds no video"),
        ("IMG_1.HEIC", b"\0\0\0\x18ftypheic" + bytes(99), "convert it to JPEG"),
        ("IMG_1.NEF", b"MM\0*" + bytes(99), "convert it to JPEG"),
        ("huge.y4m", b"YUV4MPEG2 W9000 H9000 F25:1\nFRAME\n", "past the limit"),
    ],
)
def test_what_is_not_a_usable_video_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        enhanced(tmp_path / name)


def test_the_name_must_be_a_video_s(tmp_path, scene):
    with pytest.raises(InputError, match=r"must end in \.mp4"):
        enhanced(make_clip(tmp_path / "in.mp4", [scene]), name="out.jpg")


@pytest.mark.parametrize("name", ["reef_720p.mp4", "dark_1080p.mp4"])
def test_real_footage_is_not_taken_for_damaged(data, name):
    assert sum(1 for _ in read_video(data / "video" / name, strict=True)) == {"r": 273, "d": 32}[name[0]]
