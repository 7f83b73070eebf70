"""`uie train`: recipes, data, simulated scenes, losses and the loop."""
