"""One contract, and one method per file."""
