"""Train a model, as `uie train` does."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage

REQUIRED = {"data": "A bag, video, folder, or folder with raw/ and reference/", "output": "A new folder for the model"}
OPTIONAL = {
    "steps": "Replaces the recipe's number of steps",
    "start": "A shipped model or a file, to train further",
    "seed": "Replaces the recipe's seed",
    "topic": "The camera's topic in a bag; by default, all cameras",
    "clear": "Unrelated clear pictures, for the mambara recipes",
    "device": "auto, cpu, cuda or cuda:N",
}


def trainer(context: LaunchContext) -> list[ExecuteProcess]:
    values = {name: LaunchConfiguration(name).perform(context) for name in (*REQUIRED, *OPTIONAL, "resume")}
    resume = ["--resume"] if values.pop("resume") == "true" else []
    options = [f"--{name}={value}" for name, value in values.items() if value]
    command = [ExecutableInPackage("uie", "uie_ros"), "train", LaunchConfiguration("recipe"), *options, *resume]
    return [ExecuteProcess(cmd=command, name="train", output="screen")]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("recipe", default_value="adapt", description="A shipped recipe or a YAML file"),
            *(DeclareLaunchArgument(name, description=text) for name, text in REQUIRED.items()),
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in OPTIONAL.items()),
            DeclareLaunchArgument(
                "resume", default_value="false", choices=["true", "false"], description="Go on from the checkpoint"
            ),
            OpaqueFunction(function=trainer),
        ]
    )
