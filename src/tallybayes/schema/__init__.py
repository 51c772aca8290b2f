"""What each column of a model is: inferred at the first fit, and applied to every later table."""
