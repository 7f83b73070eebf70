"""What the perception nodes compute, on uint8 BGR frames. Nothing here imports ROS or PyTorch."""
