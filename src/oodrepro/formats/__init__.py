"""Weights and verifiers on disk. Measurements are in `oodrepro.measurements`."""
