"""Enhancing a video as the node would its frames, with its times, sound and tags."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.format import Flags

from uie_ros.media.comparison import side_by_side
from uie_ros.media.video.colours import UNTAGGED, Colours, is_yuv
from uie_ros.media.video.reader import Reader
from uie_ros.media.video.sound import Sound
from uie_ros.media.video.writer import Encoder, new_video
from uie_ros.offline.job import Job


def enhance_video(source: Path, target: Path, job: Job) -> list[str]:
    """Returns a line for each kind of damage."""
    with Reader(source) as video, new_video(target) as output:
        tracks = [track for track in video.container.streams.audio if track.codec_context and track.rate]
        _note_what_is_left_out(video, tracks, job)
        first, items = _first_frame(video.read(tracks))
        enhancer, origin, total = job.new_enhancer(), _origin(video), video.expected_frames

        output.metadata.update(video.container.metadata)
        encoder = _encoder(video, first, output, job)
        sounds = {track.index: Sound(track, output, origin) for track in tracks}
        start, done = round(origin / video.time_base), itertools.count(1)
        for item in items:
            if isinstance(item, av.Packet):
                sounds[item.stream.index].write(item)
                continue
            raw, time = video.bgr(item), (item.pts or 0) - start
            enhanced = enhancer.enhance_deep(raw, float(time * video.time_base))
            encoder.write(side_by_side(raw, enhanced) if job.side_by_side else enhanced, time, item.duration)
            job.progress(next(done), total)
        encoder.finish()
        for sound in sounds.values():
            sound.finish()
    damaged = sum(sound.damaged for sound in sounds.values())
    return video.problems + ([f"{source}: left out {damaged} damaged packets of sound"] if damaged else [])


def _first_frame(
    items: Iterator[av.VideoFrame | av.Packet],
) -> tuple[av.VideoFrame, Iterator[av.VideoFrame | av.Packet]]:
    """Only a frame tells the size, tags and rotation, which the output needs before anything is written to it."""
    early = []
    while isinstance(item := next(items), av.Packet):
        early.append(item)
    return item, itertools.chain(early, [item], items)


def _origin(video: Reader) -> Fraction:
    """Times are kept, but a broadcast stream's clock starts anywhere."""
    arbitrary = Flags.ts_discont in Flags(video.container.format.flags)
    return Fraction(video.container.start_time or 0, av.time_base) if arbitrary else Fraction(0)


def _encoder(video: Reader, first: av.VideoFrame, output: av.container.OutputContainer, job: Job) -> Encoder:
    """Stores frames as the input does, except that a comparison is upright, so that its halves are left and right."""
    colours, bgr, aspect = Colours.of(first), video.bgr(first), video.stream.sample_aspect_ratio
    bits, orientation = 10 if job.ten_bit else 8, 1 if job.side_by_side else video.orientation
    if job.side_by_side:
        bgr, aspect = np.hstack([bgr, bgr]), 1 / aspect if aspect and video.orientation >= 5 else aspect
    encoder = Encoder(output, bgr, video.time_base, video.rate, colours, orientation=orientation, bits=bits)
    stream = encoder.stream
    if not job.side_by_side:
        stream.set_display_matrix(video.display_matrix)
        if first.colorspace == UNTAGGED and is_yuv(first):  # players then guess as they did for the input
            stream.codec_context.colorspace = UNTAGGED
    if aspect:
        stream.codec_context.sample_aspect_ratio = aspect
    stale = ("encoder", "duration", "bps", "number_of_", "_statistics")
    stream.metadata.update({k: v for k, v in video.stream.metadata.items() if not k.lower().startswith(stale)})
    return encoder


def _note_what_is_left_out(video: Reader, tracks: list[av.AudioStream], job: Job) -> None:
    for stream in video.container.streams:
        if stream is not video.stream and stream not in tracks and "timecode" not in stream.metadata:
            job.note(f"{video.path}: its {stream.type} track, number {stream.index}, is not carried over")
