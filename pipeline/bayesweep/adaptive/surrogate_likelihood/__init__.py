"""A surrogate for the likelihood of several statistics, fitted to simulations.

It is a product of one conditional density for each statistic. fitting.py chooses the rounds and
makes the refits, likelihood.py multiplies the conditionals, and conditional.py estimates one of
them. See docs/methods.md.
"""
