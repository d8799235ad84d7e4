"""The settings of the surrogate likelihood. docs/methods.md describes the method.

Most of them decide stored proposals or the surrogate's arrays, so a change gives other numbers.
benchmarks/joint_rounds.py and joint_contrasts.py measure them.
"""

import math

import numpy as np

# Rounds (fitting.py)

ROUND_MULTIPLE = 250  # a round's rows are a multiple of this, so that no round is tiny
# The first round's size, as a share of a full pilot's, so that even 750 rows close in twice.
FIRST_SHARE = 1 / 3
TEMPERED_SHARE = 0.15  # weights are tempered until they are worth this share of a small round
SETTLED_POWER = 0.7  # weights that need no lower power show that the proposal has settled
# A round's size, as a share of the rows so far. Even pilots grow, so that a search that never
# settles ends in few rounds.
PILOT_GROWTH, SETTLED_GROWTH = 0.15, 0.6
PROPOSAL_ROWS, PROPOSAL_ROUNDS = 10_000, 5  # the latest, which are enough for a proposal

# The final fit (fitting.py, likelihood.py)

# Each refit has a random half of the rows, the statistics in another order, and windows so many
# times as wide, so that their spread shows the errors of all three.
REFIT_WIDTHS = (1.0, 0.6, 1.6, 0.7, 1.4, 0.8, 1.25, 1.1)
CHECKED_REFITS = 3  # are checked for residuals that are no noise, which only some orders show
MOST_REFIT_ROWS = 20_000  # of one region in one refit, which bounds time and memory
# Draws at which the surrogate is integrated. They cost no simulations, but are stored.
FEWEST_DRAWS, MOST_DRAWS = 10_000, 40_000
PROPOSAL_DRAWS = 300  # the effective draws that their proposal is fitted to, enough for a mixture
NEGLIGIBLE_SHARE = 0.002  # a region with less of the posterior is fitted only once, to save time
FEWEST_HITS = 5  # a window that fewer rows would hit is beyond what the rows can bear out
CHANCE_LIKENESS = 4.0  # over the root of the rows: two standard errors of neighbours' correlation
MOST_UNREACHED = 4  # statistics that are set aside to bound the evidence. Each costs a fit
MOST_WORD_INPUTS = 20  # words of one parameter that each get an input, which bounds the time
FEWEST_DEFINED_ROWS = 30  # in a region. Fewer fit no regression, so its likelihood is taken as 0

# The evidence, and when there is none (evidence.py)

# A number needs real rows as dense as so many posterior draws, over this share of the posterior.
FEWEST_ROWS, COVERED = 30, 0.9
FEWEST_EFFECTIVE_DRAWS = 50  # of those at which the likelihood is integrated
RAREST_HITS = 2  # rows that the emptiest window must expect, on average over the posterior
WIDEST_SPREAD = 1.0  # the sd of the refits' log evidence; beyond it they also share large errors
BOUND_REACHES = 2  # so the estimate is then only an upper bound, so many half-intervals higher
LEAST_REACH = 0.05  # of an interval, for the small errors that refits share even when they agree
MOST_LIKENESS = 0.3  # of neighbours' residuals: this share of the noise is then no noise at all
MOST_LOST = 0.5  # what failed rows may add to the evidence
MOST_CLIPPED = 0.001  # the share of the posterior that may lie where scores are clipped

# Regions (regions.py)

OUTSIDE_CORE = 2e-4  # the core holds all but this share of a normal component
SHELL_REACH = 9.0  # in squared distance, so the inner shell reaches 3 times as far as the core
# Rows that a part of the core needs for its regressions, in all and for each input.
FEWEST_REGION_ROWS, REGION_ROWS_PER_INPUT = 800, 50
SHELL_ROW_SHARE = 0.2  # of those. Shells hold little of the posterior, and need less
# Splitting costs precision. So parts need this many times the rows, unless the posterior is so
# unlike a normal that one around it has this many times the volume of a component.
SPLIT_ROW_FACTOR, NON_NORMAL_VOLUME = 6, 5.0

# The kind of each statistic (columns.py)

JUDGED_ROWS = 3000  # the latest, which lie nearest to the observed values
# If so many rows nearest to the observed value have fewer distinct values, they make no density.
NEAREST_ROWS, FEWEST_DISTINCT = 100, 20
# A heap spans this share of the way from the end of the values to the observed one. It holds this
# share of the rows at least, and so many times those in the next such span.
HEAP_WIDTH, HEAP_SHARE, HEAP_HEIGHT = 0.05, 0.02, 5
# A statistic is a function of others if a polynomial in them leaves this share of its spread, and
# what it leaves is this correlated in neighbouring rows.
DETERMINED_RESIDUAL, NOISELESS_CORRELATION = 0.05, 0.8
# The share of a value that is rounding and no noise: if it was printed or a float32, and otherwise.
COARSE_ROUNDING, FINE_ROUNDING = 3e-6, 1e-10

# Stepwise regressions (stepwise.py)

# What a term must take off the deviance. Chance gives that to 1 candidate in 600, and products
# are so many that each further factor must earn more.
TERM_PENALTY, FACTOR_PENALTY = 10.0, 3.0
# The best of all pairs of inputs must earn more still. Pairs are many, so few rows judge them.
PAIR_PENALTY, PAIR_ROWS = 25.0, 2000
MOST_FACTORS, ROWS_PER_TERM, MOST_TERMS = 4, 20, 60  # against overfitting, and to bound the time
SHORTLIST = 16  # candidates that are judged exactly in one pass, as that is the costly step
INPUT_LIMIT = 6.0  # sds, beyond which an input is held still, lest one row decide a product
NEWTON_STEPS = 12  # at most; a logistic fit starts from a good offset, and needs few

# A statistic's mean, sd and noise (location_scale.py, noise.py)

LINEAR_REACH = 6.0  # median distances from the observed value; outliers beyond count by their log
LEAST_COUNT_SD = 0.3  # in steps, lest rows with a certain count take all the weight
ROUNDING_SD = 1e-7  # an sd this small beside the spread is only rounding
FINE_STEPS_PER_SD = 3  # on a coarser lattice, rounding makes neighbours' residuals alike
NORMAL_REACH = 3.5  # sds, beyond which a normal is given heavy tails, lest it promise too little
NON_NORMAL_CHI_SQUARE = 25.0  # Jarque and Bera's (1980), on 2 degrees, that calls for a mixture
# A mixture is fitted to a histogram, so that its cost does not grow with the rows: the reach in
# sds, the bins, and the steps of EM.
NOISE_REACH, NOISE_BINS, EM_STEPS = 12.0, 480, 40
NARROWEST_NOISE = 0.05  # a component's sd: one bin, lest it collapse on a value

# Windows and the logistic correction (window.py, conditional.py)

UNEVEN_CHI_SQUARE = 18.0  # on 3 degrees of freedom, which chance passes once in 2,000 times
LEAST_WINDOW_SHIFT = 0.5  # sds; below this, rows hit the observed value itself often enough
MOST_HALVINGS = 8  # of a window among continuous values, after which it holds few rows
# Shares of the rows nearest to the earlier observed values. Each may get a correction of its own.
NEAREST_SHARES = 0.3, 0.1, 0.03
# The centres and widths, in sds, of inputs that let the correction reshape the noise.
BUMPS = (-2.0, 0.7), (-1.0, 0.5), (0.0, 0.5), (0.0, 0.15), (1.0, 0.5), (2.0, 0.7)

# Spline regressions (splines.py)

SPLINE_PENALTY = 15.0  # the χ² that a term must earn; chance gives that to 1 candidate in 10,000
SPLINE_MOST_TERMS, SPLINE_ROWS_PER_TERM = 60, 15  # against overfitting, and to bound the time
CROSSED_PREDICTORS, CURVED_PREDICTORS = 4, 4  # only the strongest get products, and splines
KNOT_QUANTILES = 0.5 + np.sin(np.linspace(-1.5, 1.5, 21)) / 2  # closer in the sparse tails
REWEIGHTINGS = 3  # of a robust fit, each of which selects the terms anew

# Contrasts (contrasts.py)

# Datasets that show which statistics to replace. With fewer than the second number, none is.
CONTRAST_ROWS, FEWEST_CONTRAST_ROWS = 3000, 200
# The last fit of a mean takes more datasets, as its errors blur the contrast.
MOST_MEAN_ROWS, MOST_MEAN_VALUES = 50_000, 200_000
# A statistic gets the slow fit only if a quadratic in the others leaves less of its variance.
TRIED_VARIANCE = 0.15
# It is replaced if the two models that gain most have this mean log gain, and each at least the
# second. A wider ridge, or one model's alone, shows without a contrast.
RIDGE_GAIN, SHARED_GAIN = math.log(8), 0.2
LEAST_PREDICTOR_GAIN = 0.03  # a predictor that takes less off the log residuals serves few datasets
# Predictors of one statistic, and statistics whose products are all tried. They bound the time.
MOST_PREDICTORS, MOST_CROSSED = 24, 14
ROUNDING_RESIDUAL = 1e-6  # of a statistic's spread: residuals this small are no noise
FAR_RESIDUAL = 10  # typical residuals, beyond which an observed one is not noise
MISFIT_CORRELATION = 0.15  # of neighbours' residuals, that shows misfit; chance gives about 0.03
