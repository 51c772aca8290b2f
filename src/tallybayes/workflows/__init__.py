"""Whole jobs, from a table or a file to a result that prints. Each command is one of these calls."""
