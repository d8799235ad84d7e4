"""The settings of a population's fit. docs/methods.md describes the method."""

import math

from bayesweep.adaptive.trialwise.settings import MOST_AIMED, aimed_effective

# When it is done
# ---------------
# The standard error that the people's rows may leave in the log evidence. Beyond about 60 people
# it grows, so that the rows of each person do not.
AIMED_ERROR, AIMED_ERROR_OF_ONE = 0.05, 0.0065
# The last step judges the same rows again, and is not to be repeated for a chance difference.
LAST_ALLOWANCE = 1.2
# The variance that they may leave at one draw of the hyperparameters, in a finished fit and in one
# that has reached its cap. Beyond that the estimate has heavy tails.
AIMED_ROUGHNESS, MOST_ROUGHNESS = 0.5, 2.0
# The effective rows of each person, likewise.
AIMED_EFFECTIVE, FEWEST_EFFECTIVE = 100, 30
# The effective draws of the hyperparameters, for a model and for the same without an effect.
AIMED_DRAWS, AIMED_NULL_DRAWS, FEWEST_DRAWS = 1500, 400, 50
# A person gets no more rows than the first number for precision alone, and never more than the
# second. The copies of their rows have the same caps, times the third.
AMPLE_ROWS, MOST_ROWS, COPIES_PER_ROW = 30_000, 100_000, 1000
MOST_STEPS = 14  # each of which adds a round

# Rounds
# ------
# The relative variance of a good proposal's weights, with an exact likelihood and a noisy one.
USUAL_VARIANCE, USUAL_NOISY_VARIANCE = 0.4, 1.5
MARGIN = 1.25  # on the rows that seem needed, to spare another round
# A round has this many rows, or up to the second number for each effective row so far.
FEWEST_ROWS, FEWEST_NOISY_ROWS, ROWS_PER_EFFECTIVE = 1000, 500, 15
# The share of the weight to which a proposal is fitted that comes from models without an effect.
NULL_SHARE = 0.25
# The share of a proposal that covers the whole population, in case the person has a mode there.
POPULATION_SHARE = 0.04
MOST_FITTED = 2000  # rows that a person's mixture is fitted to

# Small spreads
# -------------
# Rows are too sparse for a spread near 0. So the population is widened to this many of a person's
# own posterior sds, over the fourth root of the people, and the widening is then undone. The error
# of that is of the fourth order, and so does not grow with the people.
BANDWIDTH = 0.6
MOST_HALVINGS = 5  # of that width, while a wider one gives another evidence
# A likelihood is steep where it takes this share off the variance of the widened population, as a
# jump does. If someone's is at the second share of the probes, the error may be of the first order.
STEEP, STEEP_SHARE = 0.45, 0.02
# There the evidence may change by so much with a wider floor. A peak that is only an artefact of
# the floor changes it by 0.35.
MOST_STEEP_WIDENING = 0.12
# Near a jump the error falls more slowly than the floor, so its extrapolation is taken this often.
STEEP_SAFETY = 1.6
WHOLE_FLOOR = 1e-9  # for a whole number, which only keeps the arithmetic finite
# Rounds also aim this many of a person's sds around a whole number, to give its neighbours rows.
WHOLE_REACH = 2.5

# The hyperparameters
# -------------------
# A mixture is fitted to this many effective draws for each dimension and two more. A sample has at
# least the second number for each of those, and the third bounds its growth.
FITTED_DRAWS, DRAWS_PER_FITTED, MOST_GROWTH = 20, 5, 12
MOST_SAMPLES = 40
EXPLORED_PEOPLE, EXPLORED_ROWS = 12, 400  # that are searched for modes, before the others join
# Until the last step a person has only so many rows, or the second number for each person and
# parameter. Those samples only say where to aim.
SEARCH_ROWS, SEARCH_ROWS_PER_SCORE = 1500, 2
# The draws at which the rows are judged: while they are added, at the end, and without an effect.
PROBES, LAST_PROBES, NULL_PROBES = 64, 256, 32
GROUPS = 10  # of a person's rows, for the jackknife. It divides the size of every round
MOST_PEOPLES_DRAWS, MOST_PER_PROBE = 2**20, 4  # of scores within the population
FEWEST_PER_TASK, MOST_TASKS = 4, 64  # people are shared out alike, whatever the workers

# Refusals
# --------
MOST_MARGIN = 1.0  # that the widening, or the filters' bias, may add to each side of the interval
MOST_CLIPPED = 0.05  # people who are expected beyond the largest score of an endless prior


def aimed_error(people: int, copies: int) -> float:
    """Return the standard error to aim at. It is up to 2.8 times larger for a costly likelihood."""
    exact = max(AIMED_ERROR, AIMED_ERROR_OF_ONE * math.sqrt(people))
    return exact * math.sqrt(MOST_AIMED / aimed_effective(copies))
