"""Compiled loops that several packages share, and the array layouts that they read.

Kernels check no bounds: their callers validate what goes in. One that a single package uses lives there, in a file
named *_kernels.py.
"""
