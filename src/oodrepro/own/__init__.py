"""A user's own images, model or detector."""
