"""The models in which columns depend on each other within a class."""
