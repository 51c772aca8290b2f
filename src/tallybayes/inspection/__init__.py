"""Why a model answers as it does, and how well: explanations, importances and measurements."""
