"""From ordinary simulators and `adaptive` to joint evidence and posteriors."""

import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import betaln

import bayesweep
from bayesweep import InputError
from coins import UNIT
from projects import Project

MODELS = """
    import os

    import numpy as np
    import bayesweep

    def one(rng, mu, n):
        if os.environ.get("FAULTY") and rng.random() < 0.02:
            raise ValueError("no luck")
        return {"x": rng.normal(mu, n**-0.5), "y": rng.normal(mu), "own": 1.0}

    @bayesweep.vectorized(block=64)
    def many(rng, mu, n):
        return {"y": rng.normal(mu), "x": rng.normal(mu, n**-0.5)}

    def coin(rng, trials, p):
        return {"y": rng.random(len(trials)) < p}

    def heads(table):
        return {"heads": table.y.sum()}

    def rounded(rng, mu, n):
        return {"x": rng.normal(mu), "y": max(rng.normal(mu), 5.0)}
"""
STUDY = """
    draws: 200
    adaptive: 2000
    match: [n]
    observed: people.csv
    models:
      near:
        simulator: models.py:one
        parameters: {mu: {prior: normal, mean: 0, sd: 1}, n: {grid: [4, 16]}}
      far:
        simulator: models.py:many
        parameters: {mu: {prior: normal, mean: 5, sd: 1}, n: {grid: [4, 16]}}
"""
PEOPLE = {"ann": (4, 5.5, 5.0), "bob": (16, 0.5, 0.2)}


def write(project, people=PEOPLE):
    project.write("models.py", MODELS)
    rows = [",".join(map(str, [name, *values])) for name, values in people.items()]
    project.write("people.csv", "\n".join(["name,n,x,y", *rows]))
    return project.write("study.yaml", STUDY)


def exact(person, mean, sd=1.0):
    n, *values = PEOPLE[person]
    return stats.multivariate_normal.logpdf(values, [mean] * 2, sd**2 + np.diag([1 / n, 1]))


def assert_near(row, truth):
    reach = row.high - row.log_evidence
    assert reach < 1 and abs(row.log_evidence - truth) < 1.5 * reach, (row, truth)


def rows_of(folder):
    return xr.open_zarr(f"{folder}/adaptive.zarr", chunks=None).load()


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("joint-rounds"))
    return bayesweep.run(write(project), project.path / "run", client=client, report=False)


@pytest.fixture
def run(project, client):
    write(project)

    def run(changes=None, **options):
        study = bayesweep.Study.load("study.yaml", changes)
        return bayesweep.run(study, "run", client=client, report=False, **options)

    return run


def test_evidence_and_posteriors_are_the_exact_ones(finished):
    evidence = finished.compare()
    table = pd.read_csv(finished.path / "log_evidence.csv")
    assert (
        len(table) == 4 and set(table.estimator) == {"joint"} and set(table.statistic) == {"x, y"}
    )
    for row in table.itertuples():
        assert_near(row, exact(row.observed, {"near": 0, "far": 5}[row.model]))
    factors = evidence.bayes_factors.query("estimator == 'joint' and observed == 'ann'")
    assert factors.bayes_factor.max() > 1e4  # which 200 draws from the priors could only bound
    posterior = evidence.posterior("near", "ann").posterior
    assert list(posterior.data_vars) == ["mu"]
    assert float(posterior.mu.mean()) == pytest.approx((4 * 5.5 + 5) / 6, abs=0.12)
    assert float(posterior.mu.std()) == pytest.approx(6**-0.5, rel=0.2)


def test_another_prior_reweights_the_fit_or_is_refused(finished):
    def with_prior(mean, sd):
        prior = {"near.mu": {"prior": "normal", "mean": mean, "sd": sd}}
        table = finished.compare(priors=prior).log_evidence
        return next(table.query("model == 'near' and observed == 'bob'").itertuples())

    assert_near(with_prior(0.5, 0.3), exact("bob", 0.5, 0.3))
    assert math.isnan(with_prior(-3, 0.01).log_evidence)


def test_other_values_fall_back_on_the_prior_and_say_so(finished):
    other = finished.compare({"n": 4, "x": 2.5, "y": 2.5})
    assert other.log_evidence.empty
    assert other.bayes_factors.query("estimator == 'joint'").note.str.contains("prior's").all()
    assert len(finished.compare({"n": 16, "x": 0.5, "y": 0.2}).log_evidence) == 2
    assert finished.compare(joint=False).log_evidence.empty


def test_status_export_and_replay(finished, project):
    assert finished.status()["models"]["far"] == {"done": 4400, "failed": 0, "pending": 0}
    assert finished.export("rows.csv") == 8800
    table, rows = pd.read_csv("rows.csv"), rows_of(finished.path)
    own = table.query("observed == 'bob' and model == 'far'")
    assert set(own.n) == {16} and own.x.tail(200).median() < 2 < own.x.head(200).median()
    assert np.allclose(own.y, rows.statistics.sel(model="far", observed="bob", statistic="y"))
    assert np.logaddexp.reduce(own.log_weight) == pytest.approx(exact("bob", 5), abs=0.5)
    said = project.cli("replay", finished.path, "near", 1234, "--observed", "bob").out
    assert "These equal the stored values." in said  # of a simulator without blocks


@pytest.mark.slow
def test_rounds_do_not_widen_a_factor_that_the_prior_draws_know_well(run, project):
    write(project, {"bob": PEOPLE["bob"]})
    changes = {"draws": 20_000, "adaptive": 750, "models.far.parameters.mu.mean": 1}
    evidence = run(changes | {"models.near.simulator": "models.py:many"}).compare()
    factor = evidence.bayes_factors.query("estimator == 'joint' and model == 'near'").iloc[0]
    assert factor.low < math.exp(exact("bob", 0) - exact("bob", 1)) < factor.high < 1.3 * factor.low
    assert "prior's draws" in factor.note
    for row, mean in zip(evidence.log_evidence.itertuples(), (0, 1), strict=True):
        assert_near(row, exact("bob", mean))


@pytest.mark.slow
def test_the_report_describes_the_rounds(finished):
    assert "chain of regressions" in finished.report().read_text()


@pytest.mark.slow
def test_a_few_failed_rows_widen_the_interval_until_they_are_tried_again(run, project, monkeypatch):
    write(project, {"bob": PEOPLE["bob"]})
    monkeypatch.setenv("FAULTY", "1")
    faulty = run()
    assert 20 < faulty.status()["failed"] < 100
    row = next(faulty.compare().log_evidence.itertuples())
    assert "failed rows of near" in row.note
    assert row.high - row.log_evidence > row.log_evidence - row.low + 0.01
    monkeypatch.delenv("FAULTY")
    assert run(retry_failed=True).status()["state"] == "complete"


@pytest.mark.slow
def test_each_participant_has_rounds_on_their_own_design(run, project):
    project.write("trials.csv", "who,y\n" + "a,1\n" * 9 + "a,0\n" + "b,0\n" * 4)
    study = {
        "draws": 20,
        "adaptive": 1000,
        "summary": "models.py:heads",
        "data": {"file": "trials.csv", "by": "who", "responses": ["y"]},
        "models": {"coin": {"simulator": "models.py:coin", "parameters": {"p": UNIT}}},
    }
    found = run(study | {"observed": None, "match": []}).compare().log_evidence
    for row, trials in zip(found.itertuples(), (10, 4), strict=True):
        assert_near(row, betaln(1, trials + 1))


@pytest.mark.slow
def test_a_point_mass_is_not_set_against_a_density(run, project):
    write(project, {"ann": PEOPLE["ann"]})
    found = run({"adaptive": 1000, "models.far.simulator": "models.py:rounded"}).compare()
    assert found.log_evidence.log_evidence.isna().all()
    assert found.log_evidence.note.str.contains("give it a resolution").any()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"adaptive": None, "models.far.adaptive": 1000}, "must be given for every model"),
        ({"adaptive": 749}, "must be at least 750"),
        ({"observed": None}, "needs `observed` or `data`"),
        ({"observed": {"n": 5, "x": 1}}, "near is not simulated at n = 5"),
        (
            {"models.far.parameters.n": {"prior": "integers", "low": 1, "high": 20}},
            "needs 'n' as a grid or constant",
        ),
    ],
)
def test_what_cannot_have_rounds_is_refused(run, changes, said):
    with pytest.raises(InputError, match=said):
        run(changes)
