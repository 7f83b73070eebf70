"""Start the enhancer node."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

DEFAULTS = PathJoinSubstitution([FindPackageShare("uie_ros"), "config", "enhance.yaml"])
TOPICS = {"input": "camera/image_raw", "output": "camera/enhanced", "degradation": "camera/degradation"}
TOPICS |= {f"{eye}_{name}": topic.replace("camera", eye) for eye in ("left", "right") for name, topic in TOPICS.items()}
OVERRIDES = {
    "model": (str, "A shipped model or a file"),
    "clarity": (float, "From 0, which corrects colour only, to 2, which shows all that can be shown"),
    "stereo": (bool, "Enhance left_input and right_input with one correction"),
}


def enhancer(context: LaunchContext) -> list[Node]:
    overrides = [
        {name: ParameterValue(LaunchConfiguration(name), value_type=kind)}
        for name, (kind, _) in OVERRIDES.items()
        if LaunchConfiguration(name).perform(context)
    ]
    node = Node(
        package="uie_ros",
        executable="uie",
        name="enhancer",
        namespace=LaunchConfiguration("namespace"),
        arguments=["node"],
        # Not among `parameters`, where launch_ros passes over a missing file.
        ros_arguments=["--params-file", DEFAULTS, "--params-file", LaunchConfiguration("params_file")],
        parameters=overrides,
        remappings=[(topic, LaunchConfiguration(name)) for name, topic in TOPICS.items()],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=f"{meaning}; overrides params_file")
                for name, (_, meaning) in OVERRIDES.items()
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
