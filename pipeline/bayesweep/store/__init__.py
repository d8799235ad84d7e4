"""The run folder: Zarr arrays, lock and receipts."""
