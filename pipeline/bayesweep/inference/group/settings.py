"""The tuning values of random-effects model selection. docs/methods.md describes the method."""

# The posterior of the frequencies.

# Enough particles to fit a proposal.
PILOT = 512
# The most particles give a probability a standard error of about 0.003. Each costs more in a large
# group, so particles times participants are held to CELLS, down to the fewest.
FEWEST_PARTICLES, MOST_PARTICLES, CELLS = 2**13, 2**15, 2**22
# Each step of tempering keeps this share of the effective particles. More would take more steps.
KEPT = 0.4
# The most sweeps of moves after a step. Fewer serve when most particles are fresh.
MOST_SWEEPS = 8
# A proposal's concentration over the particles', so that it covers their tails.
WIDER = 0.8

# Reruns on the extremes of the evidence, which give the intervals.

# A rerun's particles. Their own error, of up to 0.03, is added to its end of an interval.
RERUN_PARTICLES = 1024
# Beyond this many participants times models a rerun makes do with half as many, to save time.
LARGE_GROUP = 5000
# The way between two extremes is cut into parts, as a probability of equality peaks in between.
PARTS = 8
# In logs: a model this far behind or ahead is ruled out or certain, so open ends stop there.
FAR = 30.0
