"""A sweep over prior draws, saved as NetCDF. Serial is its fastest mode for so cheap a function."""

import sys
import time

import numpy as np
import xyzpy

rng = np.random.default_rng(1)


def simulate(mu):
    return rng.normal(mu, 1, 10).mean()


count = int(sys.argv[1])
began = time.perf_counter()
results = xyzpy.Runner(simulate, "mean").run_combos({"mu": rng.normal(size=count)}, verbosity=0)
xyzpy.save_ds(results, "results.h5")
print(count / (time.perf_counter() - began))
