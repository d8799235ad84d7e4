"""How often the checks stop right models and pass wrong ones, and how well bins are weighed.

PYTHONPATH=tests python benchmarks/vetting.py [--seeds 201 202] [--families Race Ceiling]
"""

import argparse
from collections import Counter

import numpy as np
from model_families import FAMILIES, participant, prior_rows, variant

from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.request_handler import PRIOR_ROWS
from trial_models import mistake_in, responding

SIMULATIONS = 200_000
TIMES = 1.2, 0.8  # slips that multiply a likelihood. Only `respond` can show the second


def mistake(family, seed, bins=False, **changes):
    rng = np.random.default_rng(seed)
    trials, _ = participant(family, rng)
    estimator = LikelihoodEstimator(
        variant(family, **changes), trials, {}, family.bins if bins else {}
    )
    return mistake_in(estimator, rng, prior_rows(family, rng, PRIOR_ROWS), PRIOR_ROWS)


def binned_error(family, seed, **changes):
    """Return the log likelihood from `likelihood` less that from `respond`, and its error."""
    rng = np.random.default_rng(seed)
    trials, truth = participant(family, rng)
    estimator = LikelihoodEstimator(variant(family, **changes), trials, {}, family.bins)
    estimator.prepare(prior_rows(family, rng, PRIOR_ROWS), PRIOR_ROWS)
    stated = estimator.weigh(rng, truth, 1, 1, floor=False).log_likelihood[0]
    matcher = LikelihoodEstimator(responding(family), trials, {}, family.bins)
    matched = matcher.weigh(rng, truth, 1, SIMULATIONS, floor=False)
    return stated - matched.log_likelihood[0], np.sqrt(matched.noise[0] / SIMULATIONS)


def cases(family, seed):
    """Yield the kind of each case, its name, and what went wrong, if anything did."""
    for respond in (True, False) if family.respond else (False,):
        changes = {"respond": respond, "logs": seed % 2 == 1}
        for bins in (False, True) if family.bins else (False,):
            yield "Right models pass", (changes, bins), mistake(family, seed, bins, **changes)
        for times in TIMES[: 1 + respond]:
            is_stopped = mistake(family, seed, times=times, **changes)
            kind = f"Likelihoods times {times} are stopped, with{'' if respond else 'out'} respond"
            yield kind, changes, "" if is_stopped else "passed"
        if family.bins:
            error, spread = binned_error(family, seed, **changes)
            is_off = not abs(error) < 4 * spread + 0.02 and np.isfinite(spread + error)
            yield (
                "Bins agree with respond",
                changes,
                f"{error:.2f} ± {spread:.2f}" if is_off else "",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(201, 205))
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    given, tried, right = parser.parse_args(), Counter(), Counter()
    for name in given.families:
        for seed in given.seeds:
            with np.errstate(all="ignore"):
                for kind, case, fault in cases(FAMILIES[name], seed):
                    tried[kind] += 1
                    right[kind] += not fault
                    if fault:
                        print(f"{name}, seed {seed}, {case}. {kind}? {fault:.220}", flush=True)
    print(*(f"{kind}: {right[kind]} of {tried[kind]}" for kind in sorted(tried)), sep="\n")


if __name__ == "__main__":
    main()
