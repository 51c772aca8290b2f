"""Bayesian network classifiers, whose columns depend on each other within a class. Each gives log P(class, columns).

`nodes` turns columns into discrete features, a search chooses a `Structure` over them with a `LeaveOneOutScorer`, and
the structure says which tables to count and how to smooth them.
"""
