"""Play a bag through the enhancer node, on simulated time. The arguments of enhance.launch.py apply too."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node, SetParameter
from launch_ros.substitutions import FindPackageShare

ENHANCE = PathJoinSubstitution([FindPackageShare("uie_ros"), "launch", "enhance.launch.py"])


def generate_launch_description() -> LaunchDescription:
    player = Node(
        package="uie_ros",
        executable="uie",
        name="replay",
        namespace=LaunchConfiguration("namespace"),
        arguments=[
            "replay",
            LaunchConfiguration("bag"),
            ["--topic=", LaunchConfiguration("topic")],
            ["--rate=", LaunchConfiguration("rate")],
            ["--record=", LaunchConfiguration("record")],
        ],
        additional_env={"UIE_LOOP": LaunchConfiguration("loop"), "UIE_ALL_TOPICS": LaunchConfiguration("all_topics")},
        remappings=[
            ("camera/image_raw", LaunchConfiguration("input")),
            ("camera/enhanced", LaunchConfiguration("output")),
            ("camera/degradation", LaunchConfiguration("degradation")),
        ],
        sigterm_timeout="600",  # a long recording takes a while to reach the disk
        output="screen",
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A ROS 1 bag, a rosbag2 folder, or one of its files"),
            DeclareLaunchArgument("topic", default_value="", description="The bag's camera; by default the first"),
            DeclareLaunchArgument("rate", default_value="1.0", description="1 is the speed at which it was recorded"),
            DeclareLaunchArgument("loop", default_value="false", description="Play until Ctrl-C"),
            DeclareLaunchArgument("all_topics", default_value="false", description="Play commands and the rest too"),
            DeclareLaunchArgument("record", default_value="", description="A new bag for the node's input and results"),
            RegisterEventHandler(OnProcessExit(on_exit=[Shutdown(reason="the player or the enhancer has ended")])),
            SetParameter("use_sim_time", True),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(ENHANCE)),
            player,
        ]
    )
