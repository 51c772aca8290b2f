"""The model file. Nothing here needs scikit-learn."""
