"""Files as people save them: one module for each format, the parsing of text cells, and writing."""
