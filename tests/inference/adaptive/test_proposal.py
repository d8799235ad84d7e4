import json

import numpy as np
import pytest
from adaptive_coverage import CASES, grid, run

from bayesweep.adaptive.trialwise.schedule import Round
from bayesweep.study.proposal import Proposal


def fitted(dimensions, points):
    return run(grid(points, 2, dimensions), 0, 2000)[0][-1]


@pytest.mark.parametrize(("dimensions", "points"), [(0, 1), (0, 7), (1, 1), (3, 7)])
def test_a_stored_round_draws_the_same_rows(dimensions, points):
    for made in (
        fitted(dimensions, points),
        Round(50, Proposal.prior(dimensions, points), 9, True),
    ):
        read = Round.from_json(json.loads(json.dumps(made.to_json(), allow_nan=False)))
        assert read == made
        draws = [each.proposal.draw(np.random.default_rng(0), 50) for each in (made, read)]
        assert [part.shape for part in draws[0]] == [(50, dimensions), (50,), (50,)]
        assert all(map(np.array_equal, *draws))


@pytest.mark.parametrize("dimensions", [0, 2])
def test_weighted_draws_are_the_prior(dimensions):
    scores, point, log_ratio = fitted(dimensions, 7).proposal.draw(
        np.random.default_rng(0), 200_000
    )
    weights = np.exp(log_ratio) / len(point)
    assert np.bincount(point, weights) == pytest.approx([1 / 7] * 7, abs=0.01)
    assert weights @ scores == pytest.approx([0] * dimensions, abs=0.03)
    assert weights @ scores**2 == pytest.approx([1] * dimensions, abs=0.04)
    assert 0 < log_ratio.max() <= np.log(10) + 1e-9


def test_scores_stay_where_priors_have_quantiles():
    _, rows, _ = run(CASES["5 sd into the prior's tail"](), 0)
    assert np.abs(rows.scores).max() == 8
