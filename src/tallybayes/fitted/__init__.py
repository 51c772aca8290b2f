"""A fitted model as one value, and its file. Nothing here needs scikit-learn."""
