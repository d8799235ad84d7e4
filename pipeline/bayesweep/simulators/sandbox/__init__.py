"""The watched process in which a simulator runs."""
