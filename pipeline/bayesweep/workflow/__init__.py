"""One module for each use of a study or a run."""
