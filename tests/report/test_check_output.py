"""The checks as a user meets them: in the terminal, on the page, in files and in figures."""

from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesweep
from bayesweep import plots
from reductions import evidence_text

MODELS = """
import bayesweep

@bayesweep.vectorized(block=1000)
def pair(rng, size, mean):
    x = rng.normal(mean, 1, size)
    return {"x": x, "y": x + rng.normal(0, 0.2, size), "z": rng.normal(size=size)}
"""
STUDY = r"""
seed: 1
draws: 3000
models:
  =wide $\x$:
    simulator: models.py:pair
    parameters: {mean: {prior: uniform, low: -4, high: 4}}
  <b>fixed</b>:
    simulator: models.py:pair
    parameters: {mean: 0}
observed: {x: 1, y: -1, z: 0}
joint: [x, y]
"""
WIDE = r"=wide $\x$"


@pytest.fixture(scope="module")
def misfit(tmp_path_factory, client):
    """Each observed value is ordinary, but no model gives x and y so far apart."""
    home = tmp_path_factory.mktemp("misfit")
    (home / "models.py").write_text(MODELS)
    (home / "study.yaml").write_text(STUDY)
    return bayesweep.run(home / "study.yaml", home / "run", client=client)


def test_the_run_stores_its_joint_rows(misfit):
    rows = pd.read_csv(misfit.path / "bayes_factors.csv").query("estimator == 'joint'")
    assert rows.statistic.tolist() == ["x, y"] * 2
    assert rows.bayes_factor.isna().all()
    assert rows.note.str.contains("atypical of every model").all()
    stored = xr.open_zarr(misfit.path / "evidence.zarr").sel(statistic="x, y", estimator="joint")
    assert stored.bayes_factor_high.max() == np.inf


def test_the_page_warns_in_its_finding_and_shows_each_check(misfit, text_of):
    text = text_of(misfit.path / "report.html")
    assert text.index("No model fits the observed values taken") < text.index("Caveats")
    for said in (
        "<b>fixed</b>: p < 0.001 jointly, atypical.",
        "a classifier names the model behind",
        f"The widest swings come from {WIDE}.mean",
        "beyond the nearest datasets, so there is no posterior",
        "at the parameters that suit the observed values best",
    ):
        assert said in text


def test_joint_follows_the_study_unless_told_otherwise(misfit):
    def weighed(**options):
        factors = misfit.compare({"x": 1, "y": 1, "z": 0}, **options).bayes_factors
        return set(factors.statistic[factors.estimator == "joint"])

    assert weighed() == {"x, y"}
    assert weighed(joint=False) == weighed(statistics="z") == set()
    assert weighed(joint=True, statistics=["y", "z"]) == {"y, z"}


def test_the_terminal_pays_only_for_what_it_prints(misfit):
    evidence = misfit.compare({"x": 9, "y": 0}, joint=False)
    brief = " ".join(evidence_text(evidence).split())
    assert brief.startswith("Caution: No model fits “x”")
    assert not {"recovery", "sensitivity", "posteriors"} & vars(evidence).keys()
    assert "a classifier names" not in brief
    full = " ".join(evidence_text(evidence, checks=True).split())
    assert all(
        said in full for said in ("a classifier names", "fifth of its prior", "no posterior")
    )
    ordinary = misfit.compare({"x": 1, "y": 1}, joint=False)
    assert f"{WIDE}: mean " in " ".join(evidence_text(ordinary, checks=True).split())


@pytest.mark.slow
def test_compare_writes_every_table(misfit, project):
    project.write("seen.csv", "name,x,y,z\n@one,1,1.1,0\ntwo,-1,-1,0.5\n")
    options = "--observed", "seen.csv", "--statistics", "x,z", "--joint", "--out", "out"
    printed = project.cli("compare", misfit.path, *options, "--details").out
    assert "Jointly: x, z" in printed
    assert "atypical for 0 of 2 observed datasets" in printed
    tables = {path.stem: pd.read_csv(path) for path in (project.path / "out").glob("*.csv")}
    assert len(tables) == 11
    assert [name for name, table in tables.items() if table.empty] == ["log_evidence"]
    assert tables["posteriors"].observed.tolist() == ["'@one", "two"]
    assert tables["posteriors"]["mean"].tolist() == pytest.approx([1, -1], abs=0.35)
    assert tables["confusion"].share.sum() == pytest.approx(2)
    saved = xr.open_datatree(project.path / "out/posteriors.zarr", consolidated=False)
    draws = saved[quote(WIDE, safe="")].posterior["mean"]
    assert draws.sizes == {"chain": 4, "draw": 1000, "observed": 2}
    assert draws.observed.to_numpy().tolist() == ["@one", "two"]
    means = draws.mean(["chain", "draw"]).to_numpy()
    assert means == pytest.approx(tables["posteriors"]["mean"], abs=0.01)


def test_figures(misfit):
    evidence = misfit.compare({"x": 1, "y": 1}, joint=False)
    (axes,) = plots.posteriors(evidence).axes
    heights, edges, _ = axes.patches[1].get_data()
    assert heights @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(1, abs=0.35)
    shown = [text.get_text() for text in plots.recovery(evidence).axes[0].texts]
    assert shown == [f"{share:.0%}" for share in evidence.recovery.confusion.to_numpy().flat]
    with pytest.raises(bayesweep.InputError, match="no dataset is named 'other'"):
        plots.posteriors(evidence, "other")
    for plot in (plots.posteriors, plots.recovery):
        with pytest.raises(bayesweep.InputError, match="need"):
            plot(misfit.compare(models="<b>fixed</b>"))
