"""Likelihoods for raw text."""
