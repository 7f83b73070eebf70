"""`uie bench`: how long each stage takes on this machine, beside what would be run instead."""
