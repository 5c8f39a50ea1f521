"""The papers' architectures, and the `Model` that every classifier is."""
