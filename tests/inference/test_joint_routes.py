"""Which of rounds and the prior's draws gives a joint factor."""

import math
from itertools import permutations

import numpy as np
import pytest

from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.estimators.joint_routes import narrower_of
from bayesweep.inference.overall import overall_table
from bayesweep.inference.tables import factor_table

EVEN = Estimate(1.0, 1.0, 1.0)


def about(value, reach):
    return Estimate.from_logs(value, value - reach, value + reach)


def refused(code=Code.TOO_FEW_ROWS, high=math.inf):
    return Estimate.refused(Note.reason(code), log_high=high)


def routes(rounds, prior):
    def comparison(estimates, **kind):
        by_model = dict(zip("abc", map(Likelihood, estimates), strict=False))
        return Comparison("ann", "x, y", "joint", "density", by_model, **kind)

    return comparison(rounds, is_log_evidence=True), comparison(prior, is_relative=True)


def test_the_narrower_factor_is_given_and_each_evidence_keeps_its_width():
    found = narrower_of(*routes([about(-20, 1), about(-22, 1)], [EVEN, about(-1.6, 0.3)]))
    assert found.is_log_evidence and found.ratio("a", "b").logs == pytest.approx((1.6, 1.3, 1.9))
    assert found.by_model["a"].estimate.logs == pytest.approx((-20.2, -21.2, -19.2))
    assert found.by_model["b"].estimate.logs == pytest.approx((-21.8, -22.8, -20.8))
    assert Note.remark(Code.PRIOR_SAYS_MORE) in factor_table([found]).notes[0]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (about(-22, 0.2), about(-1.9, 0.5)),  # wider
        (about(-22, 0.2), about(-4, 0.1)),  # narrower, but at odds with the rounds
        (about(-22, 0.2), Estimate.at_most(0.14)),
        (refused(Code.UNREACHED, -30), about(-4, 0.1)),
        (refused(Code.CONTRADICTED), about(-4, 0.1)),
        (refused(Code.EXACT_IN_SOME), about(-4, 0.1)),
    ],
)
def test_the_prior_does_not_overrule_rounds_that_know_better(own, other):
    rounds, prior = routes([about(-20, 0.2), own], [EVEN, other])
    assert narrower_of(rounds, prior) is rounds


@pytest.mark.parametrize("first", [about(-20, 0.4), refused()])
def test_the_prior_gives_a_number_where_rounds_give_none(first):
    found = narrower_of(*routes([first, refused()], [EVEN, about(-2, 0.3)]))
    assert found.ratio("a", "b").logs == pytest.approx((2, 1.7, 2.3))
    assert Note.remark(Code.TOO_FEW_ROWS) in factor_table([found]).notes[0]
    total = overall_table([found, found]).iloc[0]
    assert total.low < 3.5 and 4.5 < total.high < 6
    assert found.is_log_evidence != first.is_bound
    if found.is_log_evidence:
        assert found.by_model["b"].estimate.logs == pytest.approx((-22, -22.5, -21.5))


def test_the_tighter_bound_is_given():
    rounds = [about(-20, 0.5), refused(Code.UNREACHED, -23)]
    for high, least in (1e-3, math.log(1e3)), (0.5, 2.5):
        found = narrower_of(*routes(rounds, [EVEN, Estimate.at_most(high)]))
        assert found.ratio("a", "b").logs[1:] == pytest.approx((least, math.inf))


def test_factors_of_three_models_agree_with_each_other_and_with_the_evidence():
    rng = np.random.default_rng(0)
    for _ in range(200):
        noisy = [about(rng.normal(0, each / 2), each) for each in rng.uniform(0.1, 2, 5)]
        rounds, prior = routes(noisy[:3], [EVEN, *noisy[3:]])
        found = narrower_of(rounds, prior)
        for pair in permutations("abc", 2):
            top, bottom = (found.by_model[each].estimate.log_value for each in pair)
            value, low, high = found.ratio(*pair).logs
            assert value == pytest.approx(top - bottom) and low < value < high
            assert high - low < np.ptp(rounds.ratio(*pair).logs) + 1e-9
