"""Users' models as a `Model`: from a hub, from a file, or plain torch."""
