"""Train, attack, fit a detector and measure it. Nothing here knows a folder."""
