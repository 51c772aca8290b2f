"""Models in which columns depend on each other within a class. Each gives log P(class, columns)."""
