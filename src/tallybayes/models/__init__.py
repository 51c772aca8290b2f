"""The models, which turn tallies into scorers. Each likelihood or structure has a file of its own."""
