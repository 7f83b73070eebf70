"""The ways to take a frame through a model on this machine, and the choice between them."""
