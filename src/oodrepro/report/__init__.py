"""Tables, figures and summaries, rendered from the measurements alone."""
