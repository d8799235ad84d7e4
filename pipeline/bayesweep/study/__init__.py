"""What to simulate: the study file, priors, grids, seeding and observed values."""
