"""Two threads for one node, so that a slow parameter change holds up no frame.

rclpy's MultiThreadedExecutor would do, but hands every message to a pool and can spin while a callback runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node


class _Part(SingleThreadedExecutor):
    """Serves some of a node's callback groups. `add_node` would take the node away from the other part."""

    def __init__(self, node: Node, serves: Callable[[CallbackGroup], bool]) -> None:
        super().__init__()
        self._node, self._serves = node, serves

    def get_nodes(self) -> list[Node]:
        return [self._node]

    def can_execute(self, entity: Any) -> bool:
        return self._serves(entity.callback_group) and super().can_execute(entity)


def spin_apart(node: Node, group: CallbackGroup, stops: Sequence[int]) -> None:
    """Serve `group` on a thread of its own and the rest on this one, until there are `stops` or either fails."""
    ended = False

    def spin(executor: _Part) -> None:
        nonlocal ended
        try:
            while not stops and not ended:
                executor.spin_once(0.2)
        finally:
            ended = True

    with ThreadPoolExecutor(1, "receive") as pool:
        apart = pool.submit(spin, _Part(node, lambda other: other is group))
        spin(_Part(node, lambda other: other is not group))
        apart.result()
