"""Image sets: the catalogue, downloads, readers and splits."""
