"""Small video files, made and read with FFmpeg's own conversions."""

from fractions import Fraction

import av
import numpy as np

EXACTLY = 0x10 | 0x2000 | 0x40000  # swscale's POINT, FULL_CHR_H_INT and ACCURATE_RND
# With B-frames, x265 gives a clip of one or two frames garbage for decoding times.
OPTIONS = {"libx264": {"crf": "8", "g": "5"}, "libx265": {"crf": "8", "x265-params": "log-level=none:bframes=0"}}


def make_clip(
    path,
    frames,
    times=None,
    *,
    codec="libx264",
    pixels="yuv420p",
    tags=(1, 1, 1, 1),
    time_base=Fraction(1, 1000),
    sound=None,
    options=None,
    prepare=lambda container, stream: None,
):
    """`tags` are the matrix, range, primaries and transfer curve. `sound` is a codec, a rate and a layout."""
    times = times or [round(number / 25 / time_base) for number in range(len(frames))]
    height, width, _ = frames[0].shape
    with av.open(str(path), "w", container_options=options or {}) as container:
        stream = container.add_stream(codec, 25, OPTIONS.get(codec), width=width, height=height, time_base=time_base)
        stream.pix_fmt, context = pixels, stream.codec_context
        context.colorspace, context.color_range, context.color_primaries, context.color_trc = tags
        track = sound and container.add_stream(sound[0], sound[1], layout=sound[2])
        prepare(container, stream)
        for time, bgr in zip(times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(bgr), "bgr24" if bgr.itemsize == 1 else "bgr48le")
            frame.colorspace = tags[0]
            frame = frame.reformat(format=pixels, dst_color_range=tags[1], interpolation=EXACTLY)
            frame.pts, frame.time_base = time, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if track:
            seconds = np.arange(round(float(times[-1] * time_base + 0.04) * track.rate)) / track.rate
            tone = np.tile(0.3 * np.sin(2 * np.pi * 440 * seconds), (track.channels, 1)).astype(np.float32)
            chunk = av.AudioFrame.from_ndarray(tone, "fltp", sound[2])
            chunk.rate, chunk.pts, chunk.time_base = track.rate, 0, Fraction(1, track.rate)
            container.mux(track.encode(chunk) + track.encode())
    return path


def frames_of(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def bgr_of(path):
    """As stored, in levels of 0..255 with their fractions."""
    return np.stack([frame.to_ndarray(format="bgr48le", interpolation=EXACTLY) / 256 for frame in frames_of(path)])


def tags_of(frame):
    return frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc


def packets_of(path, **stream):
    with av.open(str(path)) as container:
        return [packet for packet in container.demux(**stream) if packet.size]
