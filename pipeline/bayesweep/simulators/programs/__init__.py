"""Simulators outside Python: commands, and functions in R."""
