"""A posterior from prior draws that presses against the edge of its prior."""

import joint_edges as benchmark
import numpy as np
import pytest
from scipy import stats

from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.priors import parse_prior
from reductions import reduce_evidence


def test_draws_that_would_cross_a_constraint_are_not_lost(store):
    rng, unit = np.random.default_rng(0), parse_prior({"prior": "uniform", "low": 0, "high": 1})
    early, late = times = np.sort(rng.random((2, 20_000)), axis=0)
    a, b = rng.normal(times, 0.05)
    rows = store(m={"a": a, "b": b, "parameters": {"early": early, "late": late}})
    prior = JointPrior({"early": unit, "late": unit}, "early < late")
    request = ComparisonRequest([Observed("o", {"a": 0.52, "b": 0.48})], priors={"m": prior})
    draws = reduce_evidence(rows, request).posterior("m").posterior
    gap, sd = draws.late - draws.early, 0.05 * 2**0.5
    exact = stats.truncnorm(0.04 / sd, np.inf, -0.04, sd)
    assert gap.min() > 0
    assert gap.median() == pytest.approx(exact.median(), abs=exact.std() / 4)


@pytest.mark.parametrize("name", ["a < b", "a < b, vague", "a corner", "a disc", "high: a"])
def test_a_posterior_at_an_edge_is_the_exact_one(name):
    (mean, sd, _, high), ours = benchmark.trial(benchmark.EDGES[name], 50_000, 0, 200_000)
    assert ours[0] == pytest.approx(mean, abs=0.3 * sd)
    assert ours[3] == pytest.approx(high, rel=0.2)
