"""One reader for each family of layouts."""
