import json

import numpy as np
import pytest
from adaptive_coverage import edge, grid, normals, run

from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round
from bayesweep.study.warp import unwarp, warp


def fitted(dimensions, points):
    return run(grid(points, 2, dimensions), 0, 2000)[0][-1]


@pytest.mark.parametrize(("dimensions", "points"), [(0, 1), (0, 7), (1, 1), (3, 7)])
def test_a_stored_round_draws_the_same_rows(dimensions, points):
    for made in (
        fitted(dimensions, points),
        Round(50, Proposal.prior(dimensions, points), 9, 50),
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
    assert 0 < log_ratio.max() <= np.log(20) + 1e-9


def test_a_warped_proposal_is_stored_whole_and_still_weighs_to_the_prior():
    made = run(edge(4, 5), 0, 50).rounds[0]
    read = Round.from_json(json.loads(json.dumps(made.to_json())))
    assert read == made and read.proposal.knots is not None
    scores, point, log_ratio = read.proposal.draw(np.random.default_rng(0), 400_000)
    weights = np.exp(log_ratio) / len(point)
    assert weights.sum() == pytest.approx(1, abs=0.02)
    assert weights @ (scores > 1) == pytest.approx([0.1587] * 4, abs=0.006)


@pytest.mark.parametrize("seed", range(5))
def test_a_warp_is_undone_and_has_its_jacobian(seed):
    rng = np.random.default_rng(seed)
    knots, scores = rng.exponential(size=(3, 9)).cumsum(axis=1) - 4, rng.normal(0, 5, (200, 3))
    warped, log_jacobian = warp(scores, knots)
    assert unwarp(warped, knots) == pytest.approx(scores)
    slopes = (warp(scores + 1e-7, knots)[0] - warped) / 1e-7
    assert np.log(slopes).sum(axis=1) == pytest.approx(log_jacobian, abs=1e-5)


def test_scores_stay_where_priors_have_quantiles():
    assert np.abs(run(normals((1, [8.0], [0.2])), 0, 500).rows.scores).max() == 8
