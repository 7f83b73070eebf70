"""Start the enhancer node."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

DEFAULTS = PathJoinSubstitution([FindPackageShare("uie_ros"), "config", "enhance.yaml"])
TOPICS = {"input": "camera/image_raw", "output": "camera/enhanced", "degradation": "camera/degradation"}


def enhancer(context: LaunchContext) -> list[Node]:
    model = LaunchConfiguration("model").perform(context)
    node = Node(
        package="uie_ros",
        executable="uie",
        name="enhancer",
        namespace=LaunchConfiguration("namespace"),
        arguments=["node"],
        # Not among `parameters`, where launch_ros passes over a missing file.
        ros_arguments=["--params-file", DEFAULTS, "--params-file", LaunchConfiguration("params_file")],
        parameters=[{"model": ParameterValue(model, value_type=str)}] if model else [],
        remappings=[(topic, LaunchConfiguration(name)) for name, topic in TOPICS.items()],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "model", default_value="", description="A shipped model or a file; overrides params_file"
            ),
            *(
                DeclareLaunchArgument(name, default_value=topic, description=f"The {name} topic")
                for name, topic in TOPICS.items()
            ),
            DeclareLaunchArgument("namespace", default_value="", description="Of the node and its relative topics"),
            DeclareLaunchArgument("params_file", default_value=DEFAULTS, description="The node's parameters, as YAML"),
            OpaqueFunction(function=enhancer),
        ]
    )
