"""Start the enhancer, and perception nodes on its output. The arguments of enhance.launch.py apply too."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

ENHANCE = PathJoinSubstitution([FindPackageShare("uie_ros"), "launch", "enhance.launch.py"])
DEFAULTS = PathJoinSubstitution([FindPackageShare("uie_ros"), "config", "perception.yaml"])
KINDS = ("sift", "canny", "segmentation")


def perception(context: LaunchContext, topic: str, suffix: str) -> list[Node]:
    model = LaunchConfiguration("yolo_model").perform(context)
    switches = {kind: LaunchConfiguration(kind) for kind in KINDS}
    switches["yolo"] = LaunchConfiguration("yolo").perform(context) or str(bool(model))
    return [
        Node(
            package="uie_ros",
            executable="uie",
            name=kind + suffix,
            namespace=LaunchConfiguration("namespace"),
            arguments=["perceive", kind],
            # Not among `parameters`, where launch_ros passes over a missing file.
            ros_arguments=["--params-file", LaunchConfiguration("perception_params_file")],
            parameters=[{"model": ParameterValue(model, value_type=str)}] if model and kind == "yolo" else [],
            remappings=[("camera/enhanced", LaunchConfiguration(topic))],
            condition=IfCondition(switch),
            output="screen",
        )
        for kind, switch in switches.items()
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(DeclareLaunchArgument(kind, default_value="true", description=f"Run {kind}") for kind in KINDS),
            DeclareLaunchArgument("yolo", default_value="", description="Run yolo; by default, if yolo_model is given"),
            DeclareLaunchArgument("yolo_model", default_value="", description="A YOLO detector's ONNX file"),
            DeclareLaunchArgument("raw", default_value="false", description="Also run each on the camera's frames"),
            DeclareLaunchArgument("enhancer", default_value="true", description="False if one is running already"),
            DeclareLaunchArgument("input", default_value="camera/image_raw", description="The camera's topic"),
            DeclareLaunchArgument("output", default_value="camera/enhanced", description="The enhanced topic"),
            DeclareLaunchArgument("namespace", default_value="", description="Of the nodes and their relative topics"),
            DeclareLaunchArgument(
                "perception_params_file", default_value=DEFAULTS, description="The perception nodes' parameters"
            ),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(ENHANCE), condition=IfCondition(LaunchConfiguration("enhancer"))
            ),
            OpaqueFunction(function=perception, args=["output", ""]),
            OpaqueFunction(
                function=perception, args=["input", "_raw"], condition=IfCondition(LaunchConfiguration("raw"))
            ),
        ]
    )
