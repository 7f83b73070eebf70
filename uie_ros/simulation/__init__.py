"""A physical water model, and a dive rendered through it."""
