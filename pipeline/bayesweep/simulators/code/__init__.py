"""The identity of users' code, and how it travels to a worker."""
