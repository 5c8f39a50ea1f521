"""The typed settings. Defaults are the readings of the papers; presets scale them down."""
