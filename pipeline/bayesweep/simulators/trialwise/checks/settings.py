"""The settings of the checks of trialwise models. docs/methods.md describes the checks.

They decide whether a run is stopped, and no stored number. benchmarks/vetting.py measures them.
"""

import numpy as np

# Dry runs (dry_run.py)

# Rows of parameters, and copies of each. So many independent copies do not all give one response.
DRY_RUN_ROWS, DRY_RUN_COPIES = 4, 32
# A slow model is tried on its first trials: for this much of its own time, but on at least so many.
DRY_RUN_SECONDS, DRY_RUN_FEWEST_TRIALS = 0.1, 12

# Independence of the copies (independence.py)

# In each period of trials, two objects drift apart for the first few. One is then handed the
# other's state, and the rest of the period shows whether that was all of it.
HANDOVER_PERIOD, HANDOVER_TRIAL = 5, 2
RANK_TEST_COPIES = 512  # where runs cannot share random numbers, and so are compared in law
RANK_TEST_STANDARD_ERRORS = 6.0  # high, since every trial is tested. An alarm must pass it twice

# Empty cells (empty_cells.py)

NAN_LASTING_TRIALS = 5  # a NaN that is gone by then may have been kept only to be tested for

# Codes and units (codes.py)

RESPONDING_ROWS = 128  # of the prior, enough to show which values `respond` can give
# Simulated responses of all rows and trials together, and of one row. They bound the time.
SIMULATED_RESPONSES, MOST_RESPONSES_PER_ROW = 20_000, 40
FOREIGN_CODE_SHARE = 0.1  # of responses that the other side never has. Fewer may be just rare
OTHER_UNITS_RATIO = 30  # a ratio of sizes beyond a poor fit, such as that of minutes to seconds
MISSING_CODE_DISTANCE = 10  # times the range of a column's other values, as -999 lies from them
COMPLETE_CODE_COUNT = 5  # if every value came this often, there are hardly any others

# Which trials are totalled (trials.py)

# By whether a total takes an integral, which is slow, and whether the check is thorough.
TOTALLED_TRIALS = {(False, False): 2, (False, True): 16, (True, False): 1, (True, True): 6}
# A code this rare may stand for no response, so its first trial is totalled too, for so many codes.
RARE_CODE_SHARE, MOST_RARE_CODES = 0.1, 8
UNMATCHED_CHANCE = 0.1  # a hundred simulated responses would not all miss one this likely
# In log likelihood. A density this near to its chances of whole numbers may serve as them.
LEVEL_DENSITY_TOLERANCE = 0.1

# A likelihood's total (normalisation.py)

TOTAL_EXCESS = 0.005  # allows for chances that are kept away from zero, and a series cut short
TOTAL_SHORTFALL = 0.05  # a simulator that moves in small steps only comes close to its density
TOTAL_ERROR_MARGIN = 3  # times the error of integration, which is itself only an estimate
TOTAL_STANDARD_ERRORS = 6  # high, since a study has many participants and trials
# Responses of each copy, for codes and for amounts, whose range takes more to show.
TOTAL_SIMULATIONS = 4, 16
SIMULATED_ATOMS = 3  # the commonest values of `respond` may be point masses that no one gave

# Agreement of `respond` and `likelihood` (agreement.py)

# Of so many draws from the prior, those that fit best are tested, as they give the most matches.
AGREEMENT_CANDIDATES, AGREEMENT_ROWS = 32, 2
# Copies in a filter. An alarm must recur with so many times more, which shrinks a filter's bias.
AGREEMENT_COPIES, CONFIRMING_FACTOR = 400, 6
AGREEMENT_PILOTS, AGREEMENT_REPEATS = 4, 12  # filters that choose the contrast, and that test it
# Student's t with 11 degrees of freedom passes 5 once in 5,000, and an alarm must pass it twice.
AGREEMENT_STANDARD_ERRORS = 5.0
# Shares of a chance by which the two may differ. In bins, a simulator's small steps of time show.
AGREEMENT_SLACK, BINNED_AGREEMENT_SLACK = 0.01, 0.15
BINS_PER_SD = 4  # where the study gives no resolution: wide enough to get matches
FEWEST_MATCHES = 10  # in a filter. With fewer, its picture of a hidden state is too rough
# A slow model is tested on its first trials: for this long in the pilot, but on at least so many.
PILOT_SECONDS, PILOT_FEWEST_TRIALS = 0.1, 4

# Nearness of the responses (nearness.py)

# The best likelihood over that of a guess within the data's range, below which a response is
# unlikely, and far. A poor model stays above the first, and only an outlier falls below the second.
NEARNESS_LOG_LIMITS = np.log([1e-3, 1e-12])
FEWEST_FOR_OWN_RANGE = 10  # responses. Fewer say little of their spread, so the table's is used
SEARCH_WIDEST_SCORE = 5.0  # sds. The prior has less than a millionth of its mass beyond
SEARCH_START_SDS = np.linspace(1, 3, 8)  # of the first populations, so that some reach the tails
SEARCH_POPULATION, SEARCH_GENERATIONS = 256, 100  # of differential evolution; they bound its time
