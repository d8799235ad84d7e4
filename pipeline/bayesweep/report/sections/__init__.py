"""The sections of the page, one to a module."""
