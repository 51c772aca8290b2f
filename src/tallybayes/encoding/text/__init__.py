"""From documents to numbered words."""
