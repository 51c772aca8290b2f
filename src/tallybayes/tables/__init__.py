"""Tables in memory, whichever library made them: cells, columns, labels and samples."""
