"""Run by a test in a network namespace of its own, where it can throttle the loopback device."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from rig import Rig, image

from uie_ros.nodes.profile import PROFILE_VARIABLE, use_profile

THROTTLE = "tc qdisc add dev lo root tbf rate 100kbit burst 128k limit 500m"  # minutes for one frame

if __name__ == "__main__":
    subprocess.run("ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo", shell=True, check=True)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"  # as on a vehicle; nothing can leave the namespace
    remote = {name: value for name, value in os.environ.items() if name != PROFILE_VARIABLE}
    use_profile()
    rig = Rig(Path(sys.argv[1]))
    try:
        rig.start()
        rig.watch()
        camera = rig.camera()
        with rig.other_viewer(camera, remote | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}):
            subprocess.run(THROTTLE.split(), check=True)
            for second in range(1, 21):  # more than any socket's buffer holds
                rig.exchange(camera, image(np.zeros((720, 1280, 3), np.uint8), second))
            subprocess.run(["tc", "qdisc", "del", "dev", "lo", "root"], check=True)
    finally:
        rig.close()
