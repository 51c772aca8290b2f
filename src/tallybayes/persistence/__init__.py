"""The model file, its journal and its migrations. Nothing here needs scikit-learn."""
