"""Reading and writing files as people save them, with one module for each format."""
