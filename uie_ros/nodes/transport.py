"""Getting large frames through DDS: their QoS, and a subscription that suits whichever camera is there."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy

from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSPolicyKind as Policy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions, _declare_qos_parameters
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from uie_ros.errors import InputError
from uie_ros.media.messages import COMPRESSED, IMAGE

INPUT, OUTPUT, DEGRADATION = "camera/image_raw", "camera/enhanced", "camera/degradation"
HISTORY = 5  # frames that DDS holds while it resends lost fragments
DEEPEST = 1000


def frame_qos(reliability: ReliabilityPolicy = ReliabilityPolicy.RELIABLE) -> QoSProfile:
    return QoSProfile(depth=HISTORY, reliability=reliability)


def overridden_qos(node: Node, entity: type, topic: str) -> tuple[QoSProfile, bool]:
    """`frame_qos` under the standard `qos_overrides` parameters, and whether these fix the reliability.

    They are declared here, once, rather than with each subscription: a declared reliability could never change again.
    """
    role, qos = entity.__name__.lower(), frame_qos()
    prefix, policies = f"qos_overrides.{topic}.{role}", [Policy.HISTORY, Policy.DEPTH, Policy.DURABILITY]
    fixed = entity is Publisher or f"{prefix}.reliability" in node._parameter_overrides
    try:
        _declare_qos_parameters(entity, node, topic, qos, QoSOverridingOptions(policies + [Policy.RELIABILITY] * fixed))
    except (RuntimeError, ParameterException) as error:
        raise InputError(f"{prefix}: {error}") from error
    if not 0 <= qos.depth <= DEEPEST:
        raise InputError(f"{prefix}.depth must be from 0 to {DEEPEST}, not {qos.depth}")
    return qos, fixed


def advertise(node: Node, kind: type, topic: str) -> Publisher:
    return node.create_publisher(kind, topic, overridden_qos(node, Publisher, node.resolve_topic_name(topic))[0])


def compressed(node: Node, topic: str) -> str:
    """Where image_transport puts a topic's compressed frames: under its name as remapped."""
    return node.resolve_topic_name(f"{node.resolve_topic_name(topic)}/compressed")


def every(node: Node, seconds: float, callback: Callable[[], None], group: CallbackGroup | None = None) -> None:
    """A timer that also runs while simulated time stands still."""
    node.create_timer(seconds, callback, group, Clock(clock_type=ClockType.STEADY_TIME))


class CameraSubscription:
    """Passes serialised images, of type `kind`, to `callback`, from one topic at a time.

    It reads reliably while every publisher offers that, otherwise best effort: best effort loses most large frames,
    but a reliable reader gets nothing at all from a best-effort camera. `form` is "raw", "compressed", or "auto" for
    raw frames where there are any.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        callback: Callable[[bytes], None],
        form: str = "raw",
        group: CallbackGroup | None = None,
    ) -> None:
        self._node, self._topic, self._callback, self._group = node, topic, callback, group
        self.base, below = node.resolve_topic_name(topic), compressed(node, topic)
        raw, packed = [(self.base, IMAGE)], [(below, COMPRESSED), (self.base, COMPRESSED)]
        self.sources = {"raw": raw, "compressed": packed, "auto": raw + packed}[form]
        self._overrides = {name: overridden_qos(node, Subscription, name) for name in dict(self.sources)}
        self.name, self.kind = self.sources[0]
        self.publishers, self.qos = 0, self._overrides[self.name][0]
        self._subscription = None
        self._follow()
        every(node, 0.1, self._follow, group)

    def _choose(self) -> tuple[str, str, QoSProfile, int]:
        """The first source that has publishers; with none, the present one."""
        for name, kind in self.sources:
            infos = self._node.get_publishers_info_by_topic(name)
            if offers := [info.qos_profile.reliability for info in infos if info.topic_type == kind]:
                qos, fixed = self._overrides[name]
                if not fixed and ReliabilityPolicy.BEST_EFFORT in offers:
                    qos = copy(qos)
                    qos.reliability = ReliabilityPolicy.BEST_EFFORT
                return name, kind, qos, len(offers)
        return self.name, self.kind, self.qos, 0

    def _follow(self) -> None:
        name, kind, qos, self.publishers = self._choose()
        if self._subscription is not None:
            if (name, kind, qos.reliability) == (self.name, self.kind, self.qos.reliability):
                return
            self._node.destroy_subscription(self._subscription)
            self._node.get_logger().info(f"now reading {name} ({kind}) as {qos.reliability.name.lower()}")
        self.name, self.kind, self.qos = name, kind, qos
        self._subscription = self._node.create_subscription(
            Image if kind == IMAGE else CompressedImage,
            self._topic if name == self.base else name,  # a resolved name would be remapped a second time
            self._callback,
            qos,
            callback_group=self._group,
            raw=True,
        )
