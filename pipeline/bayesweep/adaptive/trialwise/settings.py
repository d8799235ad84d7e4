"""The settings of a trialwise model's fit. docs/methods.md describes the method."""

# When a fit is done
# ------------------
# It asks for effective rows worth this many copies, within these limits. So the log evidence of an
# exact likelihood has a standard error of at most 0.02, and that of the costliest one 0.06.
EFFECTIVE_COPIES, FEWEST_AIMED, MOST_AIMED = 16_000, 250, 2000
# Its first round has this many rows for each effective one, up to a limit.
FIRST_ROWS_PER_EFFECTIVE, MOST_FIRST_ROWS = 4, 4000
# No exact row may be worth more than this many of the effective rows: 0.15% of the weight.
HEAVIEST_ROW = 3
# Its tails are resolved when one row would be worth this many effective ones in no more than the
# same number of effective rows' share of the explored posterior: 0.5% for an exact likelihood.
UNCOVERED_ROWS = 10
# The cap on a fit's work: on the rows that its explorations try, on those that its rounds store,
# and on the copies of either.
MOST_EXPLORED, MOST_ROWS, MOST_TOTAL_COPIES = 3_000_000, 200_000, 10**8

# Copies
# ------
# With fewer, the noise cannot be judged. With more, a row takes about a tenth of a second.
FEWEST_COPIES, MOST_COPIES = 16, 10_000
# The log likelihood's variance that gives least error for the time (Tran et al. 2013), and the one
# at which Markov chains still move.
AIMED_VARIANCE, EXPLORING_VARIANCE = 1.0, 2.0
# Where the estimate is biased, the variance and the bias of its log that are aimed at.
BIASED_VARIANCE, LEAST_BIAS = 0.125, 0.02
# Noise that was measured with few copies is rough, so copies grow by at most this factor at once.
COPIES_GROWTH = 6
# Rows may be noisier than they report. So copies double where chains stick at lucky estimates, and
# have fewer effective particles each than the first number. They triple after rounds with a smaller
# effective share than the second.
STUCK_SHARE, POOR_SHARE = 0.1, 0.03

# Explorations
# ------------
# The first two have this many chains for each parameter and two more. A cheap likelihood is paid
# for by the call, so with fewer copies than the second number they have up to four times as many.
CHAINS, CHEAP_COPIES = 25, 32
# One begins with this many draws from the prior for each chain, and with this many for each grid
# point, which misses one point in 3,000.
FIRST_DRAWS, DRAWS_PER_POINT = 4, 8
# The power rises as far as leaves this share of the effective particles, counting at most one for
# each chain.
EFFECTIVE_SHARE = 0.5
# At each power, the chains move until this share of them have left their start behind, or for
# this many moves and one more for each parameter.
RENEWED_SHARE, MOST_MOVES = 0.6, 6
# The shares of moves that draw afresh from the mixture, and that swap or negate parameters. The
# rest are steps within one of its components, at first of this many sds.
FRESH_SHARE, MIRROR_SHARE, FIRST_STEP_SIZE = 0.6, 0.1, 0.5
# A particle is uncovered if the mixture would weigh it this many times the usual. Such particles,
# and those of small components, get up to the second number times their share of the chains.
UNCOVERED_WEIGHT, MOST_FAVOUR = 5, 30
# At the power 1, steps repeat until as little is uncovered as a finished fit allows, or this many
# times. Each reaches further into the neck of a funnel or the thin end of a ridge.
MOST_REPEATS = 20
# An exploration that has ended keeps this many particles for each chain, up to a limit.
KEPT_PER_CHAIN, MOST_KEPT = 3, 6000
# A particle is new to another exploration if that one's mixture would weigh it this many times the
# usual. Two explorations agree if neither has more than this share of new particles.
NEW_WEIGHT, MOST_NEW = 200, 0.03

# Mixtures
# --------
# The prior keeps this share, so that no weight exceeds 20 times its likelihood (Hesterberg 1995).
PRIOR_SHARE = 0.05
# One component covers all the others, at this many times their joint sd, for what they miss.
WIDE_SHARE, WIDE_SCALE = 0.05, 1.5
# Each component spreads at least this share over all grid points, for those not yet favoured.
LEAST_SPREAD = 0.2
# Components with this many particles are split, up to so many times after the first few.
SMALLEST_SPLIT, MOST_SPLITS = 20, 5
# Akaike's criterion charges 1 for a parameter, but a chain's particles are not independent.
PARAMETER_COST = 2
EM_STEPS = 4  # of expectation-maximisation after each split
# Each parameter may be warped towards a normal, by straight lines through its quantiles. That is
# done if it fits better than this many splits do.
RIVAL_SPLITS = 2
# With more particles × parameters², one component must do. This bounds time and memory.
MOST_PRODUCTS = 2**23

# Rounds
# ------
# Rounds hold multiples of this many rows. It is also all that an exact likelihood without
# parameters gets.
ROW_STEP = 50
# The rows of an exact likelihood that are found at once. Such a model is paid for by the call.
BLOCK_ROWS = 4000
# The latest rounds that count. They hold most of the rows, and a bad early one is outgrown.
COUNTED_ROUNDS = 3

# Evidence
# --------
# The chance that each end of an interval is wrong, and the same where rounds check each other.
TAIL, CHECKING_TAIL = 0.025, 0.002
# Above this Pareto shape a mean converges too slowly to trust (Vehtari et al. 2024).
HEAVY_SHAPE = 0.7
# Effective rows that a number needs, and that it needs if the tail is heavy.
FEWEST_EFFECTIVE, AMPLE_EFFECTIVE = 20, 30
# The share of the explored posterior that may lie where no row is to be expected.
MOST_UNREACHED = 0.2
# The share of rows that may fail, and what they may be worth beside the evidence that was found.
MOST_FAILED, MOST_LOST = 0.05, 0.5
# This many failed rows side by side are a failing region, rather than chance.
FAILING_REGION = 4
# The share of the posterior that may lie where scores are clipped.
MOST_CLIPPED = 0.001
# The same where a trial's chance is too small for a float.
MOST_UNDERFLOWING = 0.01
# A filter's bias widens the interval by this many times its estimate, up to a limit.
BIAS_MARGIN, MOST_BIAS = 1.5, 0.5
# With a noisier filter the bias no longer falls as 1 / copies, and cannot be estimated.
MOST_BIASED_VARIANCE = 1.5


def aimed_effective(copies: int) -> int:
    """Return the effective rows at which a fit is precise enough, if each row has these copies."""
    return min(max(EFFECTIVE_COPIES // copies, FEWEST_AIMED), MOST_AIMED)
