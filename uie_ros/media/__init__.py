"""Frames in and out of ROS messages and video files. Nothing here needs ROS."""
