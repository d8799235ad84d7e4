"""The settings of the analysis of sweeps. docs/methods.md describes the method."""

# What is analysed

MOST_POINTS = 2000  # a larger grid is analysed on a random sample, which bounds the time
MOST_AXES = 6  # already 15 pairs to read
MOST_WORDS = 30  # of one axis, since each word is a column
MOST_COLUMNS = 400  # of interactions, which leaves five of the most points for each

# Spline columns for one axis

SMOOTH_COLUMNS = 5  # in its additive effect: enough for a wave
CROSSED_COLUMNS = 3  # in an interaction, where two axes' columns multiply
MAIN_EFFECT_COLUMNS = 30  # under the test of interactions, lest a main effect's misfit pass for one

# What is left for the residual

FEWEST_RESIDUAL_DF = 3  # fewer say too little about the noise to test against
MOST_TERM_SHARE = 0.65  # columns for each dataset, beyond which main effects get fewer
INTERACTION_RESIDUAL_SHARE = 0.25  # of the datasets, below which interactions get fewer columns

# Rounding error

ROUNDING_VARIANCE = 1e-20  # a share of the variance this small is no residual
ALIASED_SINGULAR_VALUE = 1e-9  # one this far below the greatest means that columns coincide
