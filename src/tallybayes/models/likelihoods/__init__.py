"""The distributions of columns within a class, one a file. Each says what to tally, and turns that into a term."""
