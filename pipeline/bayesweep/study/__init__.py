"""What to simulate: the study file, priors, grids and random streams."""
