"""From scores to metrics, and from metrics to verdicts. Nothing here imports torch."""
