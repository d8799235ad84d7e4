"""Numba kernels that simulate LANES datasets side by side.

Every lane is on the same trial of the same participant, so the innermost loop is always over
lanes, has no branch that cannot become a mask, and compiles to vector instructions. The kernels
use only operations that IEEE 754 rounds exactly, so every CPU gives the same bits.
"""
