"""`fit`, `verify`, `evaluate` and `Verifier`: the product on a user's own images and model."""
