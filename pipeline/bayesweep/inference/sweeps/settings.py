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

# The sample of rows behind influence and its figures

SAMPLE_ROWS = 20_000  # bounds time and memory; noise then moves an index by about 0.01
HELD_SAMPLE_ROWS = 400_000  # where a figure keeps only the rows near some values
MOST_VALUES = 4 * 10**6  # rows times statistics, held at once: 32 MB
SHARED_DRAWS = 4096  # that a sample spans where all points have the same Sobol draws
MARGINAL_VALUES = 2**15  # quantiles that stand for a prior

# The emulator

MOST_DEGREE = 30  # in one parameter; a step then leaves about 2% of its variance
MOST_LEVELS = 200  # of words or of a grid's axis, for each to get its own effect
HEAVY_TAIL = 0.002  # the share of a parameter's own variance that its polynomials may miss
MOST_TERMS = 400
ROWS_PER_TERM = 4  # with fewer, least squares is unstable
MOST_ROUNDS = 12
MOST_PARENTS = 120  # terms that a round extends, which is most of its cost
FIRST_LEVEL = 5.0  # the squared z-score that a line in the only parameter needs
KEPT_LEVEL = 5.0  # and that a term must keep beside the later ones
LEAST_SHARE = 2e-6  # of the variance, that is worth a term
EXACT_ENOUGH = 2e-4  # a share of the variance that no reader would notice
RIDGE = 1e-10  # for terms that coincide on the rows
MOST_CELLS = 600  # of a grid in which each point gets its own mean

# Intervals of influence

FOLDS = 20
BIN_ROWS = (100, 20, 4)  # along a parameter, over which the residuals' means are taken
CLEAR_EFFECT = 3.5  # the z-score at which those means add to its indices
LEFT_PER_FALL = 2.0  # holds if misfit falls at least as fast as rows ** -0.3
LEAST_MISFIT = 0.01  # always allowed for, if so much is unexplained
NEIGHBOUR_DIMENSIONS = (2, 3, 6)  # in more, the nearest row is not near

# When influence gives no number

FEWEST_ROWS = 8
MOST_PARAMETERS = 100
WIDEST_INTERVAL = 0.25
FEWEST_TELLING = 30  # rows that a statistic's variance effectively rests on
MOST_MISSING = 0.005  # share of rows without a value that is left out whatever its cause
SURE_GAIN = 40.0  # a sum of squared z-scores that chance does not reach
ASSOCIATION_BINS = 6  # of each imported parameter, in the test of their independence
FALSE_ALARM = 1e-4  # of that test

# Figures and tables of effects

EFFECT_BINS = 20
MAP_BINS = 16
TRAJECTORY_BINS = 3  # low, middle and high: more bands hide each other
ROWS_PER_BIN = 10
HELD_SHARE = 0.05  # of a prior, around the value at which it is held
FEWEST_HELD_ROWS = 2000  # that are kept in all, however many parameters are held
PAIRED_PARAMETERS = 5  # the most influential, among which pairs are mapped
LEAST_INTERACTION = 0.02  # the share that a pair explains beyond its members, to get a map

# What `run` computes unasked. `Run.influence` gives any other.

PUBLISHED_STATISTICS = 36  # of all models together, counting each element of an array
PUBLISHED_ELEMENTS = 12  # of one array, evenly spaced
