"""A lender's scorecard: a few bins for each column, their weights of evidence, and a weight for each column."""
