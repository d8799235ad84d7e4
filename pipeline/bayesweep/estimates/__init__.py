"""The values and the arithmetic that every method of estimation shares."""
