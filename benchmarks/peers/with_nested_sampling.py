"""Prints a nested sampler's log evidence for one random problem, and its CPU seconds.

    python with_nested_sampling.py nautilus|dynesty FAMILY SEED

Both have their default settings. dynesty cannot call a likelihood on many rows at once.
"""

import sys
import time
from pathlib import Path

import dynesty
import nautilus
import numpy as np
from scipy.special import ndtri

sys.path.append(str(Path(__file__).parents[1]))
from random_posteriors import random_case

peer, family, seed = sys.argv[1], sys.argv[2], int(sys.argv[3])
case, start = random_case(family, seed), time.process_time()
if peer == "nautilus":
    sampler = nautilus.Sampler(
        ndtri, lambda x: case.exact(x, None), case.dimensions, vectorized=True, seed=seed
    )
    # Its manual advises discarding the exploration, for an unbiased evidence.
    sampler.run(discard_exploration=True)
    found = sampler.log_z
else:
    sampler = dynesty.NestedSampler(
        lambda x: case.exact(x[None], None)[0],
        ndtri,
        case.dimensions,
        rstate=np.random.default_rng(seed),
    )
    sampler.run_nested(print_progress=False)
    found = sampler.results.logz[-1]
print(found, time.process_time() - start)
