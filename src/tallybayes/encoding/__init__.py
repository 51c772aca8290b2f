"""From a table's columns to what terms read: blocks of numbers, discrete codes, and words."""
