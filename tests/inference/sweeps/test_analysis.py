import math

import numpy as np
import pandas as pd
import pytest

from bayesweep.inference.sweeps.analysis import analyse
from bayesweep.inference.sweeps.grid import Sweep, varied_axes
from bayesweep.inference.sweeps.settings import MOST_POINTS
from bayesweep.study.points import Points

EVEN = np.linspace(0, 1, 12).tolist()


def grid(table=None, keep=None, **axes):
    points = Points.crossing(table or {}, axes)
    frame = pd.DataFrame({name: axis.array()[axis.codes] for name, axis in points.axes.items()})
    kept = np.ones(len(frame), bool) if keep is None else frame.eval(keep).to_numpy()
    return varied_axes(points.selected(kept)), frame[kept].reset_index(drop=True)


def sweep_of(axes, values):
    """`values` are shaped (draws, points)."""
    draws, points = values.shape
    sd = values.std(axis=0, ddof=1) if draws > 1 else np.full(points, np.nan)
    return Sweep(axes, np.full(points, draws), values.mean(axis=0), sd)


def noisy(axes, mean, draws=1, sd=1.0, seed=0):
    noise = np.random.default_rng(seed).normal(size=(draws, len(mean)))
    return sweep_of(axes, np.asarray(mean) + np.asarray(sd) * noise)


def terms(model):
    return {term.name: term for term in model.terms}


def test_the_anova_of_points_is_that_of_statsmodels_on_every_row():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    axes, at = grid(a=EVEN[:5], b=EVEN[:6], rule=["x", "y", "z"], keep="a <= b")
    mean = (2 * at.a + at.b * (at.rule == "y")).to_numpy()
    values = mean + np.random.default_rng(1).normal(size=(4, len(at)))
    rows = pd.concat([at] * 4, ignore_index=True).assign(y=values.ravel())
    fit = ols("y ~ (a + b + rule) ** 2", rows).fit()
    expected = anova_lm(fit, typ=2)
    linear = analyse(sweep_of(axes, values)).linear
    assert len(linear.terms) == 6
    assert (linear.explained, linear.residual_df) == pytest.approx((fit.rsquared, fit.df_resid))
    for term in linear.terms:
        row = expected.loc[term.name.replace(" × ", ":")]
        assert (term.test.df, term.test.f) == pytest.approx((row["df"], row["F"]))
        assert term.test.p >= row["PR(>F)"] * (1 - 1e-9)
    slopes = ols("y ~ a + b + rule", rows).fit().params
    assert [terms(linear)[name].slope for name in "ab"] == pytest.approx(
        slopes[["a", "b"]].tolist()
    )


def test_planted_effects_are_found_with_their_shapes():
    axes, at = grid(a=EVEN, b=EVEN)
    found = analyse(noisy(axes, np.sin(6 * at.a) + 3 * at.b, sd=0.1))
    additive = terms(found.additive)
    assert additive["a, beyond a line"].test.p < 1e-9 < 0.01 < additive["b, beyond a line"].test.p
    assert terms(found.linear)["b"].slope == pytest.approx(3, abs=0.1)
    wave = np.sin(6 * np.array(EVEN))
    assert found.smooths[0].effect == pytest.approx(wave - wave.mean(), abs=0.1)
    assert found.smooths[0].error.mean() == pytest.approx(0.1 * math.sqrt(5 / 144), rel=0.25)


def test_an_interaction_that_no_product_shows_is_found():
    axes, at = grid(a=EVEN, b=EVEN)
    found = analyse(noisy(axes, np.cos(6.3 * at.a) * np.cos(6.3 * at.b), sd=0.25))
    assert terms(found.linear)["a × b"].test.p > 0.01
    assert found.interaction.terms[0].test.p < 1e-3


@pytest.mark.parametrize("runs", [100, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("draws", "keep", "mean", "sd"),
    [
        (1, None, "0 * a", "1 + 0 * a"),
        (1, "a <= b", "30 * exp(-25 * a) + 9 * (b > 0.5)", "1 + 0 * a"),  # no spline fits these
        (1, None, "0 * a", "exp(1.4 * a * b)"),
        (5, "a <= b", "0 * a", "exp(3 * a * b)"),
    ],
    ids=["noise", "steep main effects", "unequal variances", "unequal variances, repeated"],
)
def test_an_absent_interaction_is_found_about_one_time_in_twenty(draws, keep, mean, sd, runs):
    axes, at = grid(a=EVEN, b=EVEN, keep=keep)
    means, sds = at.eval(mean), at.eval(sd)
    found = [analyse(noisy(axes, means, draws, sds, seed)) for seed in range(runs)]
    rate = np.mean([each.interaction.terms[0].test.p < 0.05 for each in found])
    print(f"false positives: {rate:.1%}")
    assert rate < 0.05 + 3 * math.sqrt(0.05 * 0.95 / runs)
    if mean == "0 * a":
        others = [
            t.test.p < 0.05 for each in found for t in each.linear.terms + each.additive.terms
        ]
        assert 0.01 < np.mean(others) < 0.05 + 3 * math.sqrt(0.05 * 0.95 / runs)


@pytest.mark.slow
def test_single_draws_of_very_unequal_spread_err_as_often_as_the_manual_says():
    axes, at = grid(a=EVEN, b=EVEN)
    found = [analyse(noisy(axes, 0 * at.a, 1, np.exp(3 * at.a * at.b), s)) for s in range(1000)]
    rate = np.mean([each.interaction.terms[0].test.p < 0.05 for each in found])
    print(f"false positives: {rate:.1%}")
    assert rate == pytest.approx(0.10, abs=0.03)


def test_a_geometric_axis_is_analysed_in_logs():
    axes, at = grid(rate=[1, 10, 100, 1000], even=[1, 2, 3, 4, 5])
    linear = analyse(noisy(axes, 2 * np.log10(at.rate), sd=0.01)).linear
    assert list(terms(linear))[:2] == ["even", "log10(rate)"]
    assert terms(linear)["log10(rate)"].slope == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    axes, at = grid(a=EVEN, b=EVEN)
    plain = noisy(axes, at.a * at.b)
    moved = Sweep(axes, plain.count, plain.mean * scale + offset, plain.sd)
    first, second = (analyse(each).interaction.terms[0].test for each in (plain, moved))
    assert second == pytest.approx(first, rel=1e-4)


def test_no_p_value_is_given_where_no_test_can_be_made():
    axes, at = grid(a=EVEN, b=EVEN)
    assert "constant" in analyse(noisy(axes, 0.1 + 0 * at.a, 3, sd=0)).obstacle
    assert "too few" in analyse(noisy(axes, np.nan * at.a)).obstacle
    small, corners = grid(a=[0, 1], b=[0, 1])
    cases = {
        "exact": noisy(axes, at.a + 2 * at.b, sd=0),
        "same value": noisy(axes, np.exp(at.a * at.b), 3, sd=0),
        "too few": noisy(small, corners.a),
    }
    for reason, sweep in cases.items():
        found = analyse(sweep)
        for model in (found.linear, found.additive, found.interaction):
            assert reason in model.untested
            assert all(math.isnan(term.test.p) for term in model.terms)


def test_columns_of_a_table_that_move_together_get_no_effects_of_their_own():
    axes, at = grid(table={"a": EVEN, "b": [2 * each for each in EVEN]})
    found = analyse(noisy(axes, 5 * at.a, 4))
    for name in "ab":
        term = terms(found.linear)[name]
        assert term.test.df == 0 and math.isnan(term.slope)
    assert found.smooths == []


def test_a_large_grid_is_sampled():
    axes, at = grid(a=list(range(300)), b=list(range(300)))
    found = analyse(noisy(axes, at.a / 100))
    assert found.sampled == MOST_POINTS
    assert terms(found.linear)["a"].slope == pytest.approx(0.01, rel=0.1)
