"""The operators that the networks and the enhancer spend their time in."""
