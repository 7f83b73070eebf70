"""The networks, and the files that hold their weights. Pictures are (batch, height, width, 3) RGB in 0..1."""
