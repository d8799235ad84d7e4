"""Pending rows become Dask tasks, and their results become commits."""
