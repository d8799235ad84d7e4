"""Runs of imported models, alone and beside simulated ones."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesweep
from bayesweep import InputError
from bayesweep.data import imported, large_table
from bayesweep.store import commit_buffer
from bayesweep.store.writer import Writer
from projects import Project, assert_same_store

MODELS = """
    import bayesweep

    @bayesweep.vectorized
    def normal(rng, mu):
        return {"x": rng.normal(mu)}

    def summary(data):
        return {"x": data["x"].mean()}
"""
STUDY = """
    draws: 20_000
    observed: {x: 0.5}
    models:
      free: {imported: {file: table.csv, where: model == 'free', parameters: [mu]}}
      fixed: {imported: {file: table.csv, where: model == 'fixed'}, weight: 3}
"""
SIMULATED = {"simulator": "models.py:normal", "parameters": {"mu": stats.norm(0, 2)}}
FREE, FIXED = 20_000, 9000


def write(project):
    """Sorted by the parameter, which no estimate may notice."""
    rng = np.random.default_rng(0)
    mu = np.r_[np.sort(rng.normal(0, 2, FREE)), np.full(FIXED, np.nan)]
    model = ["free"] * FREE + ["fixed"] * FIXED
    table = pd.DataFrame({"model": model, "mu": mu, "x": rng.normal(np.nan_to_num(mu))})
    table.to_csv(project.path / "table.csv", na_rep="NA")
    project.write("models.py", MODELS)
    project.write("study.yaml", STUDY)
    return table


def study(project, **changes):
    return bayesweep.Study.load(project.path / "study.yaml", changes)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("imported"))
    project.table = write(project)
    project.run = bayesweep.run(study(project), project.path / "run", report=False)
    return project


def test_the_store_holds_the_tables_rows(home):
    stored = home.run.table("free")
    np.testing.assert_array_equal(stored[["mu", "x"]], home.table[["mu", "x"]][:FREE])
    assert home.run.status()["done"] == FREE + FIXED


def test_factors_posteriors_and_checks(home):
    evidence, exact = home.run.compare(), stats.norm(0, 5**0.5).pdf(0.5) / stats.norm.pdf(0.5)
    factor = evidence.bayes_factors.iloc[0]
    assert factor.low < exact < factor.high < 1.2 * exact
    assert evidence.model_probabilities.probability[0] == pytest.approx(exact / (exact + 3), 0.1)
    mu = evidence.posterior("free").posterior.mu
    assert (mu.mean(), mu.std()) == pytest.approx((0.4, 0.8**0.5), abs=0.15)
    fifths = evidence.sensitivity.stop.unique()[:4]
    assert fifths == pytest.approx(stats.norm(0, 2).ppf([0.2, 0.4, 0.6, 0.8]), abs=0.1)


@pytest.mark.slow
def test_a_simulated_model_joins_a_folder_that_has_left_its_table_behind(home, project, client):
    folder = shutil.copytree(home.run.path, project.path / "moved")
    project.write("moved/models.py", MODELS)
    grown = bayesweep.Study.load(folder, {"models.same": SIMULATED, "draws": 20_000})
    run = bayesweep.run(grown, folder, client=client)
    factor = run.compare(models=["free", "same"]).bayes_factors.iloc[0]
    assert factor.low < 1 < factor.high < 1.15
    page = (folder / "report.html").read_text()
    for part in ("We imported 29,000 datasets", "We simulated 20,000", "rows where model == "):
        assert part in page
    assert "Row 3 of same" in project.cli("replay", folder, "same", 3).out
    assert "free is imported" in project.cli("replay", folder, "free", 3, expect=2).err
    assert "free: 20,000 datasets to import" in project.cli("check", folder).out


def test_an_interrupted_import_gives_no_factor_and_resumes(home, project, monkeypatch):
    commit, commits = Writer.commit, []

    def dying(self, batches):
        commits.append(batches)
        if len(commits) == 3:
            raise KeyboardInterrupt
        return commit(self, batches)

    monkeypatch.setattr(large_table, "BLOCK_BYTES", 2**17)
    monkeypatch.setattr(commit_buffer, "MAX_HELD_BYTES", 1)
    monkeypatch.setattr(Writer, "commit", dying)
    with pytest.raises(KeyboardInterrupt):
        bayesweep.run(study(home), "run", report=False)
    stopped = bayesweep.open_run("run")
    assert 0 < stopped.status()["done"] < FREE
    assert stopped.compare().likelihoods.likelihood.isna().all()

    monkeypatch.delattr(imported, "survey")  # the run remembers what its first pass found
    bayesweep.run(study(home), "run", report=False)
    assert commits[3][0].start == commits[1][-1].stop
    assert_same_store("run", home.run.path)


def test_a_damaged_chunk_is_imported_again(home, project):
    folder = shutil.copytree(home.run.path, project.path / "run")
    (folder / "simulations.zarr/statistics/c.1.0.0").write_bytes(b"damaged")
    bayesweep.run(folder, report=False)
    assert_same_store(folder, home.run.path)


def test_another_table_needs_another_run(home, project):
    project.write("other.csv", "model,mu,x\nfree,1,2\n")
    changed = study(home, **{"models.free.imported.file": "other.csv"})
    with pytest.raises(InputError, match=r"models\.free\.imported, file content: was"):
        bayesweep.run(changed, home.run.path)


@pytest.mark.parametrize("key", ["free.mu", "*.mu"])
def test_reweighting_says_that_it_needs_a_prior(home, key):
    with pytest.raises(InputError, match="free is imported, so the prior"):
        home.run.compare(priors={key: stats.norm(0, 1)})


@pytest.mark.parametrize(
    ("changes", "options", "said"),
    [
        ({}, {"until": 1.1}, "--until needs a simulator .* free is imported"),
        ({"summary": "models.py:summary"}, {}, "summary: needs simulators, but 'free' is imported"),
        ({"models.free.simulator": "models.py:normal"}, {}, "simulator: is not for an imported"),
        ({"models.free.where": "mu > 0"}, {}, "Put it under `imported`"),
        ({"models.free.constraint": "mu > 0"}, {}, "no simulator or prior"),
        ({"models.free.imported": None}, {}, "simulator: is required"),
        ({"models.free.imported.parameter": ["mu"]}, {}, "Did you mean 'parameters'"),
        ({"match": ["mu"], "observed.mu": 1}, {}, "'fixed' must list 'mu'"),
        ({"observed": {"y": 1}}, {}, "no model gives a statistic named 'y'"),
    ],
)
def test_refusals_leave_nothing_behind(home, project, changes, options, said):
    with pytest.raises(InputError, match=said):
        bayesweep.run(study(home, **changes), "run", **options)
    assert not (project.path / "run").exists()


def test_a_statistic_that_one_table_lacks_gets_a_caution(project, capsys):
    project.write("table.csv", "m,x,y\n1,1,NA\n1,2,NA\n2,1,1\n2,2,2\n")
    models = {f"m{k}": {"imported": {"file": "table.csv", "where": f"m == {k}"}} for k in (1, 2)}
    bayesweep.run(bayesweep.Study(models=models, observed={"x": 1, "y": 1}), "run", report=False)
    assert "the rows of m1 in table.csv have no statistic y" in capsys.readouterr().err
