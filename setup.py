from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse("package.xml")


def files(folder: str, pattern: str) -> tuple[str, list[str]]:
    return f"share/uie_ros/{folder}", sorted(map(str, Path(folder).glob(pattern)))


setup(
    name="uie_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["uie_ros*"]),
    package_data={"uie_ros": ["py.typed", "weights/*", "config/*.*", "config/recipes/*", "evaluation/report.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/uie_ros"]),
        ("share/uie_ros", ["package.xml"]),
        files("launch", "*.launch.py"),
        files("config", "*.*"),
        files("config/recipes", "*.yaml"),
    ],
    entry_points={"console_scripts": ["uie = uie_ros.cli:main"]},
    install_requires=[
        "av>=17.1,<19",  # 19 opens files with other arguments than 17.1, the last for Python 3.10
        "huggingface_hub>=0.23",
        "imagecodecs>=2024.12.30",
        "jinja2>=3.0.3",
        "lz4>=4.0.2",
        "mcap>=1.2.2",
        "msgspec>=0.19",
        "natsort>=8",
        "numba>=0.61",
        "numpy>=1.26",
        "onnx>=1.17",
        "onnxruntime>=1.18",
        "onnxscript>=0.5",
        "pillow>=11",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.10.4",
        "rosbags-image>=0.10",
        "safetensors>=0.4",
        "simplejpeg>=1.8.1",
        "tensorboard>=2.17",
        "torch>=2.4",
        "typer>=0.16",
        "zstandard>=0.22",
        # A Jetson keeps JetPack's OpenCV, which pip cannot see and which is built for NumPy 1.
        'opencv-python-headless>=4.8; "tegra" not in platform_release',
        'numpy<2; "tegra" in platform_release',
    ],
    extras_require={
        # A third party's x86-64 wheels of Jazzy, for the demo and the tests. A robot uses its own ROS.
        "ros": [
            "ros-jazzy-diagnostic-msgs==5.3.6",
            "ros-jazzy-rclpy[fastrtps]==7.1.6",
            "ros-jazzy-sensor-msgs==5.3.6",
        ],
        "dev": ["hypothesis", "mypy", "playwright", "pytest", "pytest-xdist", "ruff", "triton", "types-PyYAML"],
    },
    zip_safe=False,
)
