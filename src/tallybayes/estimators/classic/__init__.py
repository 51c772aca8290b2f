"""The five classic models, with scikit-learn's parameters and fitted attributes."""
