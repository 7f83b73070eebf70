"""Recorded QoS profiles. Jazzy writes policies as words and reads numbers too; Humble reads only numbers."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml

from uie_ros.media.bags.model import QOS, Topic

POLICIES = {  # in the order of rmw's numbers
    "history": ("system_default", "keep_last", "keep_all", "unknown"),
    "reliability": ("system_default", "reliable", "best_effort", "unknown", "best_available"),
    "durability": ("system_default", "transient_local", "volatile", "unknown", "best_available"),
    "liveliness": ("system_default", "automatic", "manual_by_node", "manual_by_topic", "unknown", "best_available"),
}


@lru_cache(1024)
def _parse(text: str) -> list[dict[str, Any]]:
    with suppress(yaml.YAMLError, TypeError, ValueError):
        return [dict(profile) for profile in yaml.safe_load(text)]
    return []


def _number(policy: str, value: Any) -> Any:
    words = POLICIES.get(policy, ())
    return words.index(value) if value in words else value


def numbered(topic: Topic) -> Topic:
    """`topic`, with any words in its QoS replaced by their numbers."""
    offers = _parse(topic.fact(QOS))
    numbers = [{policy: _number(policy, value) for policy, value in offer.items()} for offer in offers]
    if numbers == offers:
        return topic
    return topic._replace(facts=tuple((dict(topic.facts) | {QOS: yaml.safe_dump(numbers, sort_keys=False)}).items()))


def is_latched(topic: Topic) -> bool:
    kept = _number("durability", "transient_local")
    return topic.fact("latching") == "1" or any(offer.get("durability") == kept for offer in _parse(topic.fact(QOS)))


def reliable(depth: int) -> str:
    """What rosbag2 records of a publisher that chose nothing but its `depth`."""
    words = {"history": "keep_last", "reliability": "reliable", "durability": "volatile", "liveliness": "automatic"}
    offer = {policy: _number(policy, word) for policy, word in words.items()}
    for limit in ("deadline", "lifespan", "liveliness_lease_duration"):
        offer[limit] = dict(zip(("sec", "nsec"), divmod(2**63 - 1, 10**9), strict=True))
    return yaml.safe_dump([offer | {"depth": depth, "avoid_ros_namespace_conventions": False}])
