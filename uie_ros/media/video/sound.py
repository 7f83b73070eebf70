"""Carrying a sound track over to another file."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

import av
from av.container import OutputContainer

from uie_ros.media.video.clock import Clock

PLAYABLE = ("aac", "mp3")  # in every browser, and in MP4
BITS_PER_CHANNEL = 96_000  # a second
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 8: "7.1"}  # those that AAC has numbers for


class Sound:
    """Copies packets if browsers play their codec, and otherwise encodes them as AAC. Times are `origin` earlier."""

    def __init__(self, source: av.AudioStream, output: OutputContainer, origin: Fraction) -> None:
        self.damaged = 0
        self._source, self._output, self._origin = source, output, origin
        self._copies = source.codec_context.codec.canonical_name in PLAYABLE
        if self._copies:
            self._stream = output.add_stream_from_template(source)
            self._clock = Clock(Fraction(source.time_base or 1))
        else:
            rate = source.rate if source.rate in (av.Codec("aac", "w").audio_rates or ()) else 48_000
            self._stream = output.add_stream("aac", rate, layout=_LAYOUTS.get(source.channels, "stereo"))
            self._stream.bit_rate = BITS_PER_CHANNEL * self._stream.channels
            self._clock = Clock(Fraction(1, rate))
            self._resampler, self._shape = av.AudioResampler(), ("", "", 0)
        self._stream.metadata.update(source.metadata)

    def write(self, packet: av.Packet) -> None:
        if packet.pts is not None:
            packet.pts -= round(self._origin / packet.time_base)
        if self._copies:
            packet.stream = self._stream
            self._mux([packet])
            return
        try:
            frames = self._source.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            return
        for frame in frames:
            if (shape := (frame.format.name, frame.layout.name, frame.rate)) != self._shape:
                self._encode(None)
                self._resampler, self._shape = av.AudioResampler("fltp", self._stream.layout, self._stream.rate), shape
            self._encode(frame)

    def finish(self) -> None:
        if not self._copies:
            self._encode(None)
            self._mux(self._stream.encode())

    def _encode(self, frame: av.AudioFrame | None) -> None:
        for converted in self._resampler.resample(frame):
            self._mux(self._stream.encode(converted))

    def _mux(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            packet.pts = packet.dts = self._clock(packet.pts, packet.duration or 1)
            self._output.mux(packet)
