"""`uie enhance`: photos, videos and bags, from files to files."""
