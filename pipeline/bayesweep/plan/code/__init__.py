"""Finds the functions and programs that a study names, and gives each an identity."""
