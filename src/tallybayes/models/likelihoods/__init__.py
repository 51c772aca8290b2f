"""One file for each way to model some columns within a class."""
