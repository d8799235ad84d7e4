"""Importance sampling in rounds that close in on one posterior. See docs/methods.md."""
