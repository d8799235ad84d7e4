"""The log evidence of five random problems, beside nautilus and dynesty.

    python benchmarks/beside_nested_sampling.py PYTHON

PYTHON has nautilus-sampler and dynesty. Each family of random_posteriors.py gives its first problem
from the seeds set aside that is exact and has two or three parameters. Start-up is not timed.
"""

import math
import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

from adaptive_coverage import FRESH, run
from random_posteriors import FAMILIES, random_case

from bayesweep.adaptive.trialwise.evidence import log_evidence

PEER = Path(__file__).with_name("peers") / "with_nested_sampling.py"
MOST_SECONDS = 180  # after which a peer is stopped, without a number


def suits(case):
    return case.noisy is None and 2 <= case.dimensions <= 3


def ours(case, seed):
    start = time.process_time()
    return log_evidence(*run(case, seed)).log_value, time.process_time() - start


def theirs(python, *arguments):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [python, "-W", "ignore", PEER, *map(str, arguments)]
    try:
        printed = subprocess.check_output(command, env=environment, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return math.nan, MOST_SECONDS
    return map(float, printed.split())


if __name__ == "__main__":
    print("| Problem | Parameters | bayesweep | nautilus | dynesty |")
    for family in FAMILIES:
        seed = next(each for each in count(FRESH) if suits(random_case(family, each)))
        case = random_case(family, seed)
        peers = (theirs(sys.argv[1], peer, family, seed) for peer in ("nautilus", "dynesty"))
        cells = (
            f"{abs(found - case.truth):.3f} in {seconds:.2f} s"
            for found, seconds in (ours(case, seed), *peers)
        )
        print(f"| {family} | {case.dimensions} | {' | '.join(cells)} |", flush=True)
