"""The one error that reading a model file raises."""


class ModelFileError(ValueError):
    """The file is not a whole model that this release can read."""
