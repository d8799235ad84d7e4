"""The tuning values of the joint classifier. docs/methods.md describes the method."""

# How the work is shared out.

# Many observed datasets share this many rows in their widest windows, which bounds the time.
ROWS_IN_ALL, ROWS_IN_EACH = 3_000_000, 5000
# The most factors that are refined on all the stored rows, as each costs a pass over the store.
MOST_REFINED = 10
# A sample of more than this share of the store leaves little to gain by such a pass.
SMALL_PART = 0.5
# Designs are pooled from this many on. Fewer do not show how much designs differ.
FEWEST_POOLED = 5
# A model with fewer datasets than this is not fitted, as a z-score would mean little.
FEWEST_DATASETS = 20
# The datasets of each model that a scale's quantiles come from. More would hardly move them.
SCALE_ROWS = 5000

# Which statistics are used.

# A difference counts at a z-score that chance gives once in 5,000 tries. A statistic has many.
RELEVANT_Z = 3.7
# The most values of each model that those tests hold, and the rows that they whiten by. Both only
# bound memory and time.
MOST_VALUES, WHITENED_ROWS = 2**21, 20_000
# Products of three statistics grow as the cube. With more, only squares are multiplied by a third.
MOST_CROSSED = 16
# Beyond this normal score the models' tails are compared too, since moments can miss them.
UNUSUAL = 2.5
# A tail starts this many scores short of the observed one, so that it holds some datasets, and
# counts at this z-score.
TAIL_START, TAIL_Z = 0.3, 3.0

# The windows around the observed values.

# The narrowest holds this many rows for each term, and this many in all, to keep its fit stable.
ROWS_PER_TERM, FEWEST_IN_WINDOW = 8, 300
# Each is this many times the last, so that a few span every size.
GROWTH = 2.5
# Rows times terms squared, in the widest: about a second.
MOST_WORK = 6e8
# Two windows may differ by this many standard errors before that counts as bias.
CHANCE_Z = 2.5
# Where contrasts fit badly overall, a closer look keeps one dataset in so many, and at least so
# many, which is enough to fit them again.
ZOOM, FEWEST_ZOOMED = 5, 3000

# The logistic regression in one window.

# The precisions of normal priors on the intercept and the other terms. They keep a fit finite when
# the models do not overlap, and are too weak to matter when they do.
INTERCEPT_PRECISION, TERM_PRECISION = 1e-3, 0.05
# The principal axes whose products are all terms. Their number grows as the square.
LEADING = 8
# An optional term is added at a z-score that chance gives once in a thousand tries, up to this
# many of each kind.
TERM_Z, MOST_ADDED = 3.3, 10

# When there is only a bound.

# With fewer datasets of either model that score like the observed one, the fit extrapolates.
FEWEST_ALIKE = 5
# Above this standard error of the log factor, the interval spans more than a hundredfold.
MOST_ERROR = 1.2
# A bound is counted among at most this many of the nearest datasets, which keeps it local.
NEAR_ROWS = 25_000
