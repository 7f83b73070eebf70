"""`uie enhance` on a video, against decoding and re-encoding it alone; and its memory at ten times the length.

    python benchmarks/video.py [VIDEO ...]

Without a video it uses the simulated dive. The baseline hands each decoded frame straight to an encoder with the same
settings, and drops the sound. Times leave out the start of Python and PyTorch, which is printed apart.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from uie_ros.media.video import write_video
from uie_ros.media.video.writer import new_video, x264_settings
from uie_ros.offline.job import Job
from uie_ros.offline.run import enhance
from uie_ros.simulation.dive import RATE, dive

RUNS = 3
FRAMES = 300  # a shorter video is repeated
# Linux's own figure for the process: `getrusage` would count what the parent held when it forked.
REPORT_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1]))"


def transcode(source: Path, target: Path) -> None:
    with av.open(str(source)) as video, new_video(target) as output:
        old = video.streams.video[0]
        settings = x264_settings(old.width, old.height, old.guessed_rate)
        new = output.add_stream(
            "libx264", old.guessed_rate, settings, width=old.width, height=old.height, time_base=old.time_base
        )
        old.thread_type, new.thread_type = "AUTO", "FRAME"
        for frame in video.decode(old):
            frame.pict_type = 0  # or the encoder would repeat the input's choices, and save itself the search
            output.mux(new.encode(frame))
        output.mux(new.encode())


def repeated(source: Path, target: Path, times: int) -> Path:
    """The same packets, several times over."""
    with av.open(str(source)) as video, av.open(str(target), "w") as output:
        old = video.streams.video[0]
        new = output.add_stream_from_template(old, opaque=True)
        ends = [packet.pts + packet.duration for packet in video.demux(old) if packet.size]
        length = max(ends) - min(ends) + round(1 / (old.guessed_rate * old.time_base))
        for lap in range(times):
            video.seek(0)
            for packet in video.demux(old):
                if packet.size:
                    shift = lap * length
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, new
                    output.mux(packet)
    return target


def whole_process(source: Path, target: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MiB."""
    code, start = f"{REPORT_PEAK}; import uie_ros.__main__", time.perf_counter()
    command = [sys.executable, "-c", code, "enhance", source, "-o", target, "--overwrite"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, int(printed.splitlines()[1].split()[0]) / 1024


def measure(source: Path, folder: Path) -> None:
    with av.open(str(source)) as video:
        stream = video.streams.video[0]
        laps = max(round(FRAMES / stream.frames), 1)
        frames = laps * stream.frames
        print(f"{source.name}: {stream.name} {stream.pix_fmt} {stream.width}x{stream.height}, {frames} frames")
    clip, target = repeated(source, folder / "clip.mp4", laps), folder / "result.mp4"
    works = (lambda: transcode(clip, target)), (lambda: enhance(clip, target, Job(overwrite=True)))
    walls, cpus = [[], []], [[], []]
    for _ in range(RUNS):
        for work, wall, cpu in zip(works, walls, cpus, strict=True):
            start = time.perf_counter(), time.process_time()
            work()
            wall.append(time.perf_counter() - start[0])
            cpu.append(time.process_time() - start[1])
    for name, runs in (("elapsed", walls), ("processor", cpus)):
        alone, enhanced = (1000 * min(seconds) / frames for seconds in runs)
        print(f"  {name:<9}  alone {alone:5.1f} ms a frame, enhanced {enhanced:5.1f} ms: {enhanced / alone:.2f}x")
    seconds, short = whole_process(clip, target)
    _, long = whole_process(repeated(source, folder / "long.mp4", 10 * laps), target)
    print(f"  starting the command adds {seconds - min(walls[1]):.1f} s")
    print(f"  memory     {short:.0f} MiB, and {long:.0f} MiB at ten times the length")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sources = [Path(name) for name in sys.argv[1:]]
        if not sources:
            sources = [Path(scratch, "simulated.mp4")]
            write_video(sources[0], ((number / RATE, frame) for number, frame in enumerate(dive(60))))
        for source in sources:
            measure(source, Path(scratch))


if __name__ == "__main__":
    main()
