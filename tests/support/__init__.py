"""Test modules share these helpers, and never import each other."""
