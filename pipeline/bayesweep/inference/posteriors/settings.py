"""The tuning values of posteriors from the prior's rows. docs/methods.md describes the method."""

# Which rows and datasets are used.

# Only the first so many observed datasets get posteriors in the table, and a test of their best
# fit. All those share this many rows. Both bound the time.
MOST_OBSERVED = 100
ROWS_IN_ALL, ROWS_IN_EACH = 3_000_000, 10_000
# With fewer rows than this, no regression is worth fitting.
FEWEST_ROWS = 100
# Enough rows for the quantiles of a scale, or a prior's histogram.
SCALE_ROWS = 5000
# A parameter with no more values than this keeps those that its rows have, and is not adjusted.
FEW_VALUES = 20

# Narrowing the rows down to the nearest.

# Each step keeps one row in so many, so that summaries are learned again ever more locally.
NARROWING = 3
# The rows that are left are this many times the square root of all, so that more rows give both
# nearer ones and more. The limits keep quantiles steady, and memory small.
KEPT_PER_ROOT, FEWEST_KEPT, MOST_KEPT = 6, 200, 20_000
# The rows for each term that are aimed at, and below which terms are dropped against overfitting.
ROWS_PER_TERM, FEWEST_PER_TERM = 20, 8
# A regression that only serves to narrow the rows down needs no more than this many.
MOST_FITTED = 6000
# A statistic is used at a z-score that chance gives once in 40,000 tries, as each has many.
INFORMATIVE_Z = 4.2
# The statistics whose products with the others are tried. Each costs a pass over all of them.
MOST_PARTNERS = 20
# The model of the spread scales a residual by at most this, so that it cannot make outliers.
MOST_STRETCH = 3.0

# Calibration.

# The nearest rows, whose own parameters test it. Further ones say less of the observed values.
CHECKED = 200
# The p-value below which a posterior is withheld. It is low, as every parameter is tested.
MISCALIBRATED = 0.001

# Adjustment at the edge of a prior.

# In sds from a row: where the prior is asked, before each edge is placed by this many halvings.
PROBES = (-10, -6, -4, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 6, 10)
HALVINGS = 8
# The tries to draw an allowed start. As many more then reach further, each by this factor.
TRIES, WIDENING = 30, 1.1
# The sweeps of a Gibbs sampler, which mend the starts that had to reach further.
MOST_SWEEPS = 25
# The precision of a normal prior on a slope of the mean. It keeps the fit finite.
RIDGE = 1e-3

# The best fit.

# Its neighbourhood has at least 500 rows, which allow a p-value of 0.002, and so many for a term.
FEWEST_NEIGHBOURS, NEIGHBOURS_PER_TERM = 500, 10
# With more parameters than this, no rows are near each other.
MOST_PARAMETERS = 50
# The search starts at the most crowded of so many posterior draws, and so needs few steps of Gauss
# and Newton, each with the rows around the last.
CANDIDATES, NEWTON_STEPS = 200, 4
# Without noise, a regression on the parameters leaves a small share of a statistic's variance,
# which shrinks with the neighbourhood, or else leaves only rounding.
NOISELESS, SHRINKAGE, ROUNDING = 1e-2, 0.25, 1e-16
