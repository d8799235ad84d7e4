"""One process that stores nothing."""

import sys
import time

import numpy as np

rng, count = np.random.default_rng(1), int(sys.argv[1])
began = time.perf_counter()
for _ in range(count):
    rng.normal(rng.normal(), 1, 10).mean()
print(count / (time.perf_counter() - began))
