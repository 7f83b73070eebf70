"""Scoring footage and models: `uie evaluate`."""
