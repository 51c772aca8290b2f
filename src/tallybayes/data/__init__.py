"""From the tables and files that users bring to checked blocks of numbers and codes."""
