"""The largest picture, known without importing the kernels so that a file's header can be refused at once."""

from uie_ros.errors import InputError

MAX_PIXELS = 8192 * 8192


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")
