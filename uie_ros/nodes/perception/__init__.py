"""The perception nodes. Each is a thin shell around its namesake in `uie_ros.perception`."""
