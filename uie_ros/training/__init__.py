"""`uie train`: recipes, data, the three methods, and the loop around them."""
