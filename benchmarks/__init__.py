"""Ours against the usual way, side by side: `python -m benchmarks`."""
