"""The settings of one statistic's probability or density. docs/methods.md describes the method.

benchmarks/interval_coverage.py measures them.
"""

import numpy as np

# The pilot sample that chooses the bins (passes.py)

PILOT_ROWS = 2**15  # several for each of a few thousand bins
PILOT_VALUES = 2**21  # rows × statistics, so that a model with many statistics fits in memory
DESIGN_PILOT_FACTOR = 8  # how much longer the pilot is when designs must share it

# What counts as a match (targets.py, nearby.py)

FEW = 30  # datasets; a count of fewer is good to no better than a third
WIDE_LATTICE_STEPS = 200  # values that spread further borrow strength from their neighbours
# Distinct values kept on each side: enough to see that a twentieth of answers are heaped.
KEPT_VALUES = 256
NEAREST_VALUES = 32  # of those, the ones that say whether values repeat at the observed one
BLOCK_VALUES = 16  # so few neighbours that the ratio of two models is about constant over them
HEAPING_PERIODS = (2, 3, 5, 7, 10, 12, 50)  # heaps at a multiple of one of these show in it too
COUNTING_P = 0.005  # low, since the fit is then given up for a count with a much wider interval

# The window of a density (local_density.py, local_fit.py)

HALF_WIDTHS = 1.35 ** np.arange(24)  # to try, in units of the narrowest: up to a thousandfold
FEWEST_PER_SIDE = 12  # datasets on one side of the narrowest window, to support a quartic
# A simple fraction has a gap on each side, whose weight it holds. A window must span both.
FEWEST_PER_LUMPY_SIDE = 4 * FEWEST_PER_SIDE
TESTED_TERMS = 7  # a quadratic is tested against degree 6, beyond the quartic that is fitted
WINDOW_CELLS = 32  # several for each of the tested terms
# P-values. A window is accepted only if it fits well, and a refuted one rules out all wider ones.
ACCEPTED_P, REFUTED_P = 0.1, 1e-4
SHARP_PEAK_P = 0.02  # at which a peak gets a narrower window, since a cusp biases a quartic

# The interval of a density (local_density.py, local_fit.py, plain_counts.py)

# Widens the error, as a window that ends where the shape changes takes in a little of that change.
SELECTION_FACTOR = 1.15
STEP_SEARCH_WIDTHS = (2.5, 6.0)  # a step that a window is too narrow to show appears in these
STEP_CHI_SQUARE = 9.0  # 3 standard errors, at which a step is taken seriously
COUNT_SIZES = 2 ** np.arange(2, KEPT_VALUES.bit_length())  # distinct values in each plain count
COUNT_DEVIANCE = 10.0  # a sound fit meets it in one of its plain counts about once in 100
MOST_LOG_ERROR = 0.8  # with a greater standard error the normal interval fails, so it is a bound
MOST_UNRESOLVED_RATIO = 25.0  # of an interval's ends, beyond which its middle means nothing
