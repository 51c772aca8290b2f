"""Compiled loops that several packages share, and the array layouts that they read.

Kernels check no bounds: their callers validate what goes in. One that a single package uses lives there, in a file
named *_kernels.py.

Arrays that belong together are passed as a NamedTuple, and unpacked before the loops. Numba takes about half a
microsecond to type one, so the kernels that each term calls to score a row take plain arrays.
"""
