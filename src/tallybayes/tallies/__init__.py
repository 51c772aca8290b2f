"""Raw statistics of labelled rows. They hold no smoothing, and they add."""
