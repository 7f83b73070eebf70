"""Feed the node 1080p at 30 Hz, with faults mixed in, and print as JSON how it held up.

python -m benchmarks.soak 30      minutes of frames for the node; the run takes about a tenth longer

The camera is a process that lives for `--life` seconds of frames. Every third is best effort, and every fourth is
killed rather than stopped. Each starts sending once DDS has matched it, and sends malformed frames, other sizes and a
backward stamp. For two seconds of each life it feeds a do-nothing relay instead, so that the two never share the cores.
Latency is from camera to viewer, of 1080p frames. Memory is the node's resident set, read each second: after a warm-up
of a sixth of the run, the median of the first fifth is compared with that of the last.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Vector3Stamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image

from uie_ros.media.messages import IMAGE, deserialise_image, make_header, serialise_image, type_store
from uie_ros.nodes.process import tune_for_frames
from uie_ros.nodes.profile import use_profile
from uie_ros.nodes.transport import DEGRADATION, INPUT, OUTPUT, frame_qos

RATE, SIZE, OTHER_SIZES = 30, (1920, 1080), [(1280, 720), (641, 479)]
RELAY_FRAMES, MALFORMED_EVERY, RESIZED_FRAMES = 60, 97, 10
FAULTS = [{"encoding": "32FC1"}, {"height": 4000}, {"step": 1}, {"width": 0}, {"encoding": "nv12"}]
WARM_UP = 1 / 6  # of the run
PATIENCE = 180  # seconds in which the node must start


def start(name: str, namespace: str) -> Node:
    tune_for_frames()
    rclpy.init(args=[])
    return rclpy.create_node(name, namespace=namespace)


def spin(node: Node) -> None:
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


def relay(namespace: str) -> None:
    node = start("relay", namespace)
    publisher = node.create_publisher(Image, "relay/out", frame_qos())
    node.create_subscription(Image, "relay/in", lambda frame: publisher.publish(frame), frame_qos(), raw=True)
    spin(node)


def camera(namespace: str, life: str, count: str) -> None:
    """Print how many frames of each kind were sent, and wait to be ended."""
    node, frames = start("camera", namespace), int(count)
    reliability = ReliabilityPolicy.BEST_EFFORT if int(life) % 3 == 2 else ReliabilityPolicy.RELIABLE
    publishers = {"node": node.create_publisher(Image, INPUT, frame_qos(reliability))}
    publishers["relay"] = node.create_publisher(Image, "relay/in", frame_qos())
    water = np.random.default_rng(int(life)).normal((130, 110, 40), 15, (27, 48, 3)).clip(0, 255).astype(np.uint8)
    scenes = {size: cv2.resize(water, (size[0], size[1] + 64)) for size in (SIZE, *OTHER_SIZES)}
    blank = deserialise_image(serialise_image(make_header(1, "bad"), scenes[SIZE][: SIZE[1]]))
    malformed = [bytes(type_store().serialize_cdr(replace(blank, **fault), IMAGE)) for fault in FAULTS]
    deadline = time.monotonic() + PATIENCE
    while not all(publisher.get_subscription_count() for publisher in publishers.values()):
        if time.monotonic() > deadline:
            sys.exit("the camera found no subscriber")
        time.sleep(0.01)
    plan = [("node", number) for number in range(frames)]
    plan[frames // 2 : frames // 2] = [("relay", number) for number in range(RELAY_FRAMES)]
    sent: Counter[str] = Counter()
    due, epoch = time.monotonic(), time.time_ns()
    for target, number in plan:
        due = max(due + 1 / RATE, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
        if target == "node" and number % MALFORMED_EVERY == MALFORMED_EVERY - 1:
            publishers[target].publish(malformed[(int(life) + sent["malformed"]) % len(malformed)])
            sent["malformed"] += 1
            continue
        resized = (number - frames // 4) // RESIZED_FRAMES
        size = OTHER_SIZES[resized] if target == "node" and 0 <= resized < len(OTHER_SIZES) else SIZE
        stamp = epoch + number * 10**9 // RATE - 60 * 10**9 * (number > frames * 3 // 4)
        top = abs(number % 128 - 64)
        header = make_header(stamp, repr(time.monotonic()))
        publishers[target].publish(serialise_image(header, scenes[size][top : top + size[1]]))
        sent[target] += 1
    time.sleep(0.2)
    print(json.dumps(sent), flush=True)
    with suppress(KeyboardInterrupt):
        sys.stdin.read()
    node.destroy_node()


def memory_mb(process: subprocess.Popen[str]) -> dict[str, float]:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return {key: int(size) * 1024 / 1e6 for key, size in re.findall(r"(VmRSS|RssAnon):\s+(\d+)", status)}


def kill(process: subprocess.Popen[str]) -> None:
    """And remove the shared-memory segment that only this process held a lock on, which Fast DDS would leave."""
    held = [link.resolve() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    process.kill()
    process.wait()
    for lock in held:
        if re.fullmatch(r"/dev/shm/fastrtps_[0-9a-f]+_el", str(lock)):
            lock.unlink(missing_ok=True)
            lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)


def soak(minutes: float, life: float) -> dict[str, object]:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    transport, namespace = use_profile(), f"/soak_{uuid.uuid4().hex[:8]}"
    received: dict[str, dict[str, float | None]] = {"node": {}, "relay": {}}
    reports: list[dict[str, str]] = []
    sent: Counter[str] = Counter()
    memory, lives = [], max(round(minutes * 60 / life), 2)

    def view(target: str, serialised: bytes) -> None:
        now, image = time.monotonic(), deserialise_image(serialised)
        when = image.header.frame_id
        received[target][when] = (now - float(when)) * 1e3 if (image.width, image.height) == SIZE else None

    def note(report: DiagnosticArray) -> None:
        reports.append({item.key: item.value for item in report.status[0].values})
        with suppress(OSError):
            memory.append(memory_mb(enhancer))

    def launch(*arguments: object, **options: int) -> subprocess.Popen[str]:
        process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options))
        stack.callback(process.send_signal, signal.SIGINT)
        return process

    with ExitStack() as stack:
        remaps = ["-r", f"__ns:={namespace}", "-r", "/diagnostics:=diagnostics"]
        enhancer = launch("-m", "uie_ros", "node", "--ros-args", *remaps, stdout=sys.stderr.fileno())
        launch("-m", "benchmarks.soak", "relay", namespace)
        viewer = start("viewer", namespace)
        viewer.create_subscription(Image, OUTPUT, lambda frame: view("node", frame), frame_qos(), raw=True)
        viewer.create_subscription(Image, "relay/out", lambda frame: view("relay", frame), frame_qos(), raw=True)
        viewer.create_subscription(Vector3Stamped, DEGRADATION, lambda _: None, 10, raw=True)
        viewer.create_subscription(DiagnosticArray, "diagnostics", note, 10)
        spinner = threading.Thread(target=spin, args=[viewer])
        spinner.start()
        stack.callback(spinner.join)
        stack.callback(rclpy.try_shutdown)
        while not reports and enhancer.poll() is None:
            time.sleep(0.1)
        for number in range(lives):
            if enhancer.poll() is not None:
                break
            arguments = "-m", "benchmarks.soak", "camera", namespace, number, round(life * RATE)
            with launch(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                sent.update(json.loads(process.stdout.readline() or "{}"))
                if number % 4 == 1 and process.poll() is None:
                    kill(process)
            progress = f"{len(received['node'])} of {sent['node']} frames, {memory[-1:]}"
            print(f"life {number + 1} of {lives}: {progress}", file=sys.stderr)
        warm = memory[int(len(memory) * WARM_UP) :]
        time.sleep(1.5)
        crashed = enhancer.poll() is not None

    result: dict[str, object] = {"crashed": crashed, "exit_status": enhancer.returncode, "transport": transport}
    if crashed:
        return result | {"seconds": len(reports)}
    latency = {name: [value for value in seen.values() if value is not None] for name, seen in received.items()}
    span = max(len(warm) // 5, 1)
    for key, name in (("VmRSS", "resident"), ("RssAnon", "private")):
        first, last = (np.median([sample[key] for sample in part]) for part in (warm[:span], warm[-span:]))
        result[f"{name}_mb"] = {"after_warm_up": round(first, 1), "at_end": round(last, 1)}
        result[f"{name}_growth_percent"] = round(100 * (last / first - 1), 2)
    for name, values in latency.items():
        result[f"{name}_latency_ms"] = {f"p{rank}": round(np.percentile(values, rank), 2) for rank in (50, 95, 99)}
    return result | {
        "median_above_relay_ms": round(np.median(latency["node"]) - np.median(latency["relay"]), 2),
        "minutes_of_frames": round((sent["node"] + sent["malformed"]) / RATE / 60, 2),
        "camera_restarts": lives - 1,
        "good_frames": sent["node"],
        "delivered_percent": round(100 * len(received["node"]) / sent["node"], 3),
        "relay_delivered_percent": round(100 * len(received["relay"]) / sent["relay"], 3),
        "malformed_frames": sent["malformed"],
        "node_counted": {key: int(reports[-1][key]) for key in ("bad_frames", "skipped_frames", "model_failures")},
    }


if __name__ == "__main__":
    if role := {"camera": camera, "relay": relay}.get("".join(sys.argv[1:2])):
        role(*sys.argv[2:])
    else:
        parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("minutes", type=float)
        parser.add_argument("--life", type=float, default=30, help="seconds of frames from each camera process")
        print(json.dumps(soak(**vars(parser.parse_args())), indent=2))
