"""Our Fast DDS profile, without which large frames are lost. This module needs no ROS."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from uie_ros.files import CONFIG

PROFILE = CONFIG / "fastdds.xml"
PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
SHARED_MEMORY_NEEDED = 128 << 20  # the profile's segment, and as much again left for others


def use_profile() -> str:
    """Select our profile for this process and its children, unless the user has chosen. Call before `rclpy.init`.

    Returns what was decided, for the log.
    """
    if "fastrtps" not in (middleware := os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        return f"{middleware}'s own settings"
    for variable in (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"):
        if variable in os.environ:
            return f"{variable}={os.environ[variable]}"
    if Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return "DEFAULT_FASTRTPS_PROFILES.xml in the working folder"
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        return "Fast DDS defaults: our profile's UDP would defeat ROS_LOCALHOST_ONLY"
    if not Path("/dev/shm").is_dir() or shutil.disk_usage("/dev/shm").free < SHARED_MEMORY_NEEDED:
        return f"Fast DDS defaults: our profile needs {SHARED_MEMORY_NEEDED >> 20} MiB free in /dev/shm"
    os.environ[PROFILE_VARIABLE] = str(PROFILE.resolve())
    return f"{PROFILE_VARIABLE}={PROFILE.resolve()} (set this for the camera too)"
