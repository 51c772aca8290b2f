"""From tallies to scorers: one file for each likelihood or structure."""
