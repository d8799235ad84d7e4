"""The tuning values of the predictions. docs/methods.md describes the method."""

# Sessions that a model plays: enough for their central 95%, and for a p below 0.01.
PLAYS = 200
# The plays are set beside the participant over this many stretches of trials.
STRETCHES = 12

# A batch of a hidden state has this many filters. All the paths of one may share a single
# ancestor, so it is their number that bounds the error of a smoothed mean.
FILTERS = 256
# Batches are added until this share of the means have a standard error this small, in sds. The
# last batch gets there however the paths coalesce.
PRECISE_SHARE, STANDARD_ERROR, MOST_BATCHES = 0.99, 0.035, 4
# The values that a batch keeps for each trial and quantity, and for all of them together (32 MB).
MOST_KEPT, KEPT_IN_ALL = 2048, 2**22
# Trials times copies in one object, whose whole history is held.
HISTORY = 2**22

# A filter has at least this many copies, and about so many effective ones at its hardest trial.
FEWEST_COPIES, EFFECTIVE_COPIES = 64, 40
# Its bias falls as 1 / copies. So the copies grow by this factor until a mean no longer moves by
# more than this many sds, beyond so many standard errors, or a batch would take so many steps. The
# bias that is left is a third of the last move.
GROWTH, MOST_SHIFT, SHIFT_ERRORS, MOST_STEPS = 4, 0.2, 4, 2**29
# A filter that has no copy left for some response ignores it. So many of them may do so.
MOST_LOST = 0.05

# Draws of the parameters at which a noisy likelihood is found for each trial. A score of held-out
# trials sums their errors, and so gets more.
NOISY_DRAWS, HELD_OUT_DRAWS = 128, 512
# Beyond this variance, the log of one trial's estimated chance is not even roughly unbiased.
MOST_NOISE = 0.5
# A held-out trial's chance must rest on this many effective draws to be more than a bound.
FEWEST_EFFECTIVE = 10
# A fit's copies suit the fitted trials. Held-out ones may lead a hidden state far away, in steps
# that each look easy. Two filters then disagree by more than their steps' noise explains. Copies
# grow, at most so many times over, until that excess variance of the summed logs is this small.
MOST_GROWTH, AIMED_EXCESS = 64, 0.03
NOISE_ALLOWANCE = 1.5  # times the steps' noise, as a state that lasts always adds some
MOST_EXCESS = 0.1  # beyond it, the score is a bound and those trials have no states

# Words beyond this many get no share of their own.
MOST_WORDS = 50
