"""The simplest trialwise model, as the text of a user's file."""

# Indented like the tests' own models, which are added to it.
COINS = """
    import numpy as np
    import bayesweep

    @bayesweep.trialwise
    class Biased:
        def __init__(self, rng, size, p):
            self.size, self.p = size, p

    class Simulated(Biased):
        def respond(self, rng):
            return {"y": rng.random(self.size) < self.p}

    class Stated(Biased):
        def likelihood(self, rng, y):
            return np.where(y, self.p, 1 - self.p)

    class Coin(Simulated, Stated):
        pass
"""
UNIT = {"prior": "uniform", "low": 0, "high": 1}
