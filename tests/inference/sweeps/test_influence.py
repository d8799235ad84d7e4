"""Sobol indices and figures of sweeps, from real runs."""

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep import InputError, plots
from bayesweep.store import by_point

UNIT = {"prior": "uniform", "low": 0, "high": 1}
NORMAL = {"prior": "normal", "mean": 0, "sd": 1}
MODELS = """
    import numpy as np
    import bayesweep

    @bayesweep.vectorized(block=1000)
    def ishigami(rng, a, b, c):
        a, b, c = (np.pi * (2 * each - 1) for each in (a, b, c))
        y = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
        return {"y": y, "fade": np.c_[a, a + b, b], "same": 0 * a}

    @bayesweep.vectorized(block=1000)
    def mixed(rng, size, x, rule, spread=1):
        y = x + np.where(rule == "up", 1, -1) + rng.normal(0, spread, size)
        gap = np.where(x > 1, np.nan, y)
        lost = np.where(rng.random(size) < 0.2, np.nan, y)
        return {"y": y, "gap": gap, "lost": lost, "wild": np.exp(4 * y)}

    @bayesweep.vectorized(block=1000)
    def hidden(rng, a, b, c):
        return {"triple": (a - 0.5) * (b - 0.5) * (c - 0.5), "ripple": np.sin(300 * a * b)}

    @bayesweep.vectorized(block=1000)
    def rough(rng, size, a, whole, skewed):
        noise = rng.normal(size=size)
        wave, parity = np.sin(200 * np.pi * a) * 2**0.5, 2 * (whole % 2)
        means = {"wave": wave, "parity": parity, "line": skewed}
        return {name: each + noise for name, each in means.items()} | {"step": a > 0.98}

    def product(rng, a, b, c=0, noise=0):
        return {"y": a * b + 100 * c + rng.normal(0, noise)}
"""
THREE = dict.fromkeys("abc", UNIT)
MIXED = {"x": NORMAL, "rule": {"grid": ["up", "down"]}}


@pytest.fixture
def sweep(project, client):
    project.write("models.py", MODELS)

    def sweep(function, parameters, draws=2000, model=(), report=False, **keys):
        own = {"simulator": f"models.py:{function}", "parameters": parameters, **dict(model)}
        study = bayesweep.Study(models={"m": own}, draws=draws, **keys)
        return bayesweep.run(study, "run", client=client, report=report)

    return sweep


def assert_indices(table, first, total, within):
    for name, exact in ("first_order", first), ("total", total):
        assert table[name].tolist() == pytest.approx(exact, abs=within)
        assert (table[f"{name}_low"] - within / 3 <= exact).all()
        assert (table[f"{name}_high"] + within / 3 >= exact).all()


def test_ishigamis_indices_are_written_and_an_array_has_its_own(sweep):
    run = sweep("ishigami", THREE, sampling="sobol")
    table = run.influence("m")
    y = table[table.statistic == "y"]
    assert y.parameter.tolist() == ["a", "b", "c", "unexplained"]
    assert_indices(y, [0.3139, 0.4424, 0, 0], [0.5576, 0.4424, 0.2437, 0], 0.002)
    of_a = table[table.statistic.str.startswith("fade") & (table.parameter == "a")]
    assert of_a.total.tolist() == pytest.approx([1, 0.5, 0], abs=0.002)
    assert set(table[table.statistic == "same"].note) == {"it is constant"}
    written = pd.read_csv("run/influence.csv").query("model == 'm' and statistic == 'y'")
    assert written.total.tolist() == pytest.approx(y.total.tolist())
    line = plots.influence(run, "m", "fade").axes[0].lines[0]
    assert sorted(line.get_ydata()) == pytest.approx([0, 0.5, 1], abs=0.002)


@pytest.mark.parametrize("sampling", ["random", "sobol"])
def test_words_noise_and_missing_values(sweep, sampling):
    spread = {"prior": "uniform", "low": 0, "high": 3**0.5}
    run = sweep("mixed", MIXED | {"spread": spread}, sampling=sampling)
    table = dict([*run.influence("m").groupby("statistic")])
    assert table["y"].parameter.tolist() == ["rule", "spread", "x", "unexplained"]
    for name in "y", "lost":
        assert_indices(table[name], *[[1 / 3, 0, 1 / 3, 1 / 3]] * 2, 0.04)
    for name, why in ("gap", "depending on the parameters"), ("wild", "extreme rows"):
        assert table[name].total.isna().all() and why in table[name].note.iloc[0]


@pytest.mark.slow
def test_an_effect_of_three_together_is_found_and_one_too_fine_is_no_noise(sweep):
    table = dict([*sweep("hidden", THREE, 10_000).influence("m").groupby("statistic")])
    assert_indices(table["triple"], [0] * 4, [1, 1, 1, 0], 0.002)
    assert table["ripple"].total.isna().all() and "too few" in table["ripple"].note.iloc[0]


@pytest.mark.slow
def test_rough_effects_and_heavy_tails_are_not_taken_for_noise(sweep):
    whole = {"prior": "integers", "low": 1, "high": 200}
    skewed = {"prior": "lognormal", "meanlog": 0, "sdlog": 1}
    run = sweep("rough", {"a": UNIT, "whole": whole, "skewed": skewed}, 10_000)
    table, line = run.influence("m"), 1 - 1 / (np.e**2 - np.e + 1)
    exact = {"wave": [0.5, 0, 0, 0.5], "parity": [0, 0, 0.5, 0.5], "step": [1, 0, 0, 0]}
    for name, shares in (exact | {"line": [0, line, 0, 1 - line]}).items():
        assert_indices(table[table.statistic == name], shares, shares, 0.03)


def test_a_small_grid_with_repeats_has_exact_indices(sweep):
    table = sweep("product", {"a": {"grid": [0, 1, 2]}, "b": {"grid": [0, 2]}}, 2).influence("m")
    assert_indices(table, [2 / 7, 3 / 7, 0], [4 / 7, 5 / 7, 0], 1e-6)


@pytest.mark.parametrize(
    ("parameters", "model"),
    [
        ({"a": UNIT, "b": UNIT | {"high": "a"}}, {}),
        ({"a": UNIT, "b": UNIT}, {"constraint": "a < b"}),
        ({name: {"grid": [1, 2, 3]} for name in "ab"}, {"where": "a <= b"}),
    ],
)
def test_dependent_parameters_have_figures_but_no_indices(sweep, parameters, model):
    run = sweep("product", parameters, 100, model)
    table = run.influence("m")
    assert table.total.isna().all() and "a and b are dependent" in table.note[0]
    assert any(axes.images for axes in plots.sweep(run, "m", "y").axes)


@pytest.mark.parametrize("slope", [0, 0.5])
def test_an_imported_tables_parameters_are_tested_for_independence(project, client, slope):
    a, b = (
        np.sort(np.random.default_rng(0).normal(size=3000)),
        np.random.default_rng(1).normal(size=3000),
    )
    pd.DataFrame({"a": a, "b": b + slope * a, "y": 2 * a + b}).to_csv("rows.csv", index=False)
    study = bayesweep.Study(
        models={"m": {"imported": {"file": "rows.csv", "parameters": ["a", "b"]}}}
    )
    table = bayesweep.run(study, "run", client=client, report=False).influence("m")
    if slope:
        assert table.total.isna().all() and "dependent" in table.note[0]
    else:
        assert_indices(table, *[[0.8, 0.2, 0]] * 2, 0.02)


def test_the_user_chooses_axes_and_holds_the_rest(sweep):
    run = sweep("mixed", MIXED | {"spread": 0.5}, 5000)
    by_rule = run.sweep("m", "y", "rule", at={"x": 1}).loc["y"]
    assert by_rule["mean"].to_dict() == pytest.approx({"up": 2, "down": 0}, abs=0.1)
    assert (by_rule.q95 - by_rule.q05).tolist() == pytest.approx([1.66] * 2, abs=0.25)
    (line,) = plots.sweep(run, "m", "y", x="x", at={"rule": "down"}).axes[0].lines
    assert line.get_ydata() == pytest.approx(line.get_xdata() - 1, abs=0.2)
    for at, said in (
        ({"rule": "upp"}, "Did you mean 'up'"),
        ({"x": 50}, "lacks 50"),
        ({"z": 1}, "'z'"),
    ):
        with pytest.raises(InputError, match=said):
            plots.sweep(run, "m", "y", at=at)


def test_a_grids_figure_does_not_average_over_what_matters_most(sweep):
    many = {"grid": {"start": 0, "stop": 1, "num": 14}}
    run = sweep("product", {"a": many, "b": many, "c": {"grid": [*range(13)]}}, 1)
    axes = plots.sweep(run, "m", "y").axes[0]
    assert "c" in (axes.get_xlabel(), axes.get_ylabel())
    (line,) = plots.sweep(run, "m", "y", at={"a": 1, "c": 2}).axes[0].lines
    assert line.get_ydata() == pytest.approx(200 + line.get_xdata())


@pytest.mark.parametrize("held", [10**7, 70])
def test_a_grid_has_medians_and_quantiles(sweep, monkeypatch, held):
    monkeypatch.setattr(by_point, "MAX_SORTED_VALUES", held)
    run = sweep("mixed", {"x": {"grid": [0, 2, 1]}, "rule": "up"}, 50)
    for summary, level in ("median", 0.5), (0.9, 0.9):
        for name in "y", "lost", "gap":
            expected = run.table("m").groupby("x")[name].quantile(level)
            np.testing.assert_allclose(run.grid("m", summary)[name], expected)
    with pytest.raises(InputError, match="from 0 to 1"):
        run.grid("m", 95)


def test_a_table_of_points_may_carry_labels(sweep, project):
    project.write("points.csv", "scenario,a,b\nlow,1,1\nmiddle,2,1\nhigh,3,2\n")
    run = sweep("product", {}, 4, {"table": "points.csv"})
    assert run.table("m").groupby("scenario", observed=True).y.mean()["high"] == 6
    ticks = plots.sweep(run, "m", "y").axes[0].get_xticklabels()
    assert [each.get_text() for each in ticks] == ["low", "middle", "high"]
    assert run.influence("m").set_index("parameter").total["scenario"] == pytest.approx(1)


def test_a_misspelled_argument_is_no_label(sweep, project):
    project.write("points.csv", "nois,a,b\nlow,1,1\nhigh,3,2\n")
    with pytest.raises(InputError, match="Did you mean 'noise'"):
        sweep("product", {}, 4, {"table": "points.csv"})
