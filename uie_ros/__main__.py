"""`python -m uie_ros` is `uie`."""

from uie_ros.cli import main

main()
