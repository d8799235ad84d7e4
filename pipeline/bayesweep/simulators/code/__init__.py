"""How users' code travels to a worker, and which files it opens there."""
