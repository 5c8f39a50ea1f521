"""One training loop for every network, and one objective per file."""
