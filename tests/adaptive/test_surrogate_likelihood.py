"""The fitted likelihood of several statistics, against evidence that is known."""

import math
from dataclasses import replace

import numpy as np
import pytest
from joint_rounds_cases import HELD_OUT, TUNED, Case, run
from scipy import stats

from bayesweep.adaptive.surrogate_likelihood.columns import column_of, without_heaps
from bayesweep.adaptive.surrogate_likelihood.evidence import joint_evidence
from bayesweep.estimates.notes import Code, Note


def found(case, rows=3000, seed=0):
    fit, notes, observed = run(case, seed, rows)
    return joint_evidence(fit, notes), notes, observed


@pytest.mark.parametrize(
    "name",
    [
        "a mean in the prior's tail",
        "statistics that determine each other",
        "a count, a point mass and undefined values",
        "ten geometric counts",
    ],
)
def test_the_evidence_is_the_exact_one(name):
    evidence, _, observed = found(TUNED[name])
    reach = evidence.log_high - evidence.log_value
    assert reach < 1.2 and abs(evidence.log_value - TUNED[name].truth(observed)) < 1.5 * reach


@pytest.mark.parametrize("name", ["four proportions", "an outbreak that may die out"])
def test_the_fewest_rows_give_a_usable_number(name):
    evidence, _, observed = found(HELD_OUT[name], 750)
    assert evidence.log_low < HELD_OUT[name].truth(observed) < evidence.log_high
    assert evidence.log_width < 2


def test_only_a_heap_far_from_the_observed_value_is_set_apart():
    rng = np.random.default_rng(0)
    means = np.where(rng.random(2000) < 0.3, 0.5, rng.uniform(50, 150, 2000))
    counts = rng.poisson(means).astype(float)

    def set_apart(values, observed):
        return np.isnan(without_heaps(column_of("x", values, observed, None)).values)

    assert (set_apart(counts, 120) == (means < 1)).all()
    assert (set_apart(-counts, -120) == (means < 1)).all()
    assert not set_apart(counts, 1).any()
    assert not set_apart(rng.exponential(size=2000), 2.0).any()


def test_refits_that_disagree_give_a_bound():
    case = TUNED["statistics that determine each other"]
    fit, notes, observed = run(case, 0, 750)
    fit["likelihood"] += np.resize([1.2, -1.2], (len(fit["likelihood"]), 1))
    evidence = joint_evidence(fit, notes)
    assert evidence.is_bound and evidence.has_reason(Code.REFITS_DISAGREE)
    assert 3 < evidence.log_high - case.truth(observed) < 10


def test_a_statistic_that_follows_from_others_is_left_out_unless_it_contradicts_them():
    case = TUNED["statistics that determine each other"]
    evidence, notes, _ = found(replace(case, observed=(0.3, 1.44, 1.2, 3.0)), 1500)
    assert notes["weighed"] == ["x0", "x1"] and not evidence.reason
    for observed, name in ((0.3, 1.44, 1.2, 4.0), "x3"), ((0.3, 1.44, 0.9, 3.0), "x2"):
        reason = found(replace(case, observed=observed), 1500)[0].reason
        assert reason == Note.reason(Code.CONTRADICTED, statistic=name)


def test_a_model_that_fits_badly_gets_a_bound_that_holds_for_heavy_tails():
    def simulate(rng, z):
        return np.column_stack([rng.normal(z[:, 0]), rng.standard_t(5, len(z))])

    evidence = found(Case(1, simulate, None, (0.5, 15.0)))[0]
    assert evidence.is_bound and evidence.reason == Note.reason(Code.UNREACHED, statistic="x1")
    assert stats.norm.logpdf(0.5, 0, 2**0.5) + stats.t.logpdf(15, 5) < evidence.log_high < -4


def test_a_dependence_that_no_single_statistic_shows_is_found():
    def simulate(rng, _):
        coins = rng.integers(0, 2, (len(_), 2))
        return np.column_stack([coins, coins.sum(axis=1) % 2])

    evidence = found(Case(0, simulate, None, (1, 0, 1)))[0]
    assert evidence.log_value == pytest.approx(math.log(0.25), abs=0.15)


def test_a_rounded_proportion_is_taken_as_the_nearest_step_and_not_as_a_gap():
    def simulate(rng, z):
        return rng.binomial(182, stats.norm.cdf(z)) / 182

    evidence = found(Case(1, simulate, None, (0.308,)))[0]
    assert evidence.log_value == pytest.approx(-math.log(183), abs=0.25)


def test_favoured_counts_are_not_smoothed_over():
    def simulate(rng, _):
        counts = rng.integers(0, 100, (len(_), 1))
        return np.where(rng.random(counts.shape) < 0.5, counts // 10 * 10, counts)

    for count, chance in (50, 0.055), (51, 0.005):
        evidence = found(Case(0, simulate, None, (count,)), 8000)[0]
        assert evidence.log_value == pytest.approx(math.log(chance), abs=0.45)


@pytest.mark.parametrize(
    ("simulate", "observed", "code"),
    [
        (lambda rng, z: rng.poisson(np.exp(z)), (1.5,), Code.NOT_WHOLE),
        (lambda rng, z: z * np.nan, (1.5,), Code.UNDEFINED),
        (lambda rng, z: rng.normal(z, 0.1), (12.0,), Code.UNREACHED),
        (lambda rng, z: np.sin(z), (0.5,), Code.NOISELESS),
    ],
)
def test_what_cannot_be_trusted_gets_no_number(simulate, observed, code):
    evidence = found(Case(1, simulate, None, observed))[0]
    assert math.isnan(evidence.log_value) and evidence.has_reason(code)
