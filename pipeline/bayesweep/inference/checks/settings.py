"""The tuning values of the checks. docs/methods.md describes them."""

# Fit.

# A simulator has no noise if so many datasets only repeat another. One with noise seldom gives so
# many.
REPEATS = 100

# A statistic is checked if so many of a model's 200 plays have it, which allows a p below 0.01.
FEWEST_PLAYS = 100

# Recovery.

# Each model needs this many datasets, half to train on and half to hold out. No more than the
# second number are trained on, which bounds the time.
FEWEST_ROWS, MOST_ROWS = 40, 25_000
# Calibration is judged in tenths of the predicted probability, as is usual.
BINS = 10
# Enough datasets for the classifier's scales and whitening.
SCALE_ROWS = 10_000
# The datasets whose terms are made at once, which bounds memory.
BLOCK_ROWS = 2000
# It uses the statistics that differ most between the models, since each adds terms.
MOST_STATISTICS = 40
# Its hinges are limited by the time that they cost, and by the rows that keep them from
# overfitting.
MOST_HINGES, ROWS_PER_HINGE = 150, 100
# The precision of a normal prior on the coefficients, which keeps them finite where models
# separate.
RIDGE = 10.0
# The optimiser's steps. The terms are uncorrelated, so it needs few.
STEPS = 150

# Sensitivity.

# A prior is cut into parts of equal probability. More would leave each too few rows.
PARTS = 5
# A part with fewer effective rows of a trialwise fit gets a bound.
FEWEST_IN_PART = 20
# Only the first so many observed datasets get it, as each adds a table that someone must read.
MOST_OBSERVED = 5
