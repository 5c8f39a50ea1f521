"""Weights and guards on disk. Measurements are in `oodrepro.measurements`."""
