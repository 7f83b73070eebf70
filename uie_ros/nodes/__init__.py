"""Everything that needs ROS."""
