"""From trialwise classes and a table to each participant's evidence and posterior."""

import math
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import betaln, logsumexp

import bayesweep
from bayesweep import InputError, plots
from coins import COINS, UNIT
from projects import Project

MODELS = """
    class Sticky(Simulated):
        "Repeats its last response with the chance `p`."

        last = 1

        def respond(self, rng):
            return {"y": (rng.random(self.size) < self.p) == self.last}

        def learn(self, rng, y):
            self.last = y.copy()

    class Worded(Coin):
        def __init__(self, rng, size, bias, tenths):
            super().__init__(rng, size, np.where(bias == "up", tenths, 10 - tenths) / 10)

    class Backwards(Coin):
        def respond(self, rng):
            return {"y": rng.random(self.size) > self.p}

    class Leaky(Simulated):
        def respond(self, rng, reward):
            return {"y": reward}

    class Lettered(Simulated):
        def respond(self, rng):
            return {"y": np.where(rng.random(self.size) < self.p, "a", "b")}

    class Counting(Simulated):
        def respond(self, rng):
            self.p = self.p * 0.9
            return super().respond(rng)

    class Listed(Sticky):
        def learn(self, rng, y):
            self.last = list(y ^ (rng.random(self.size) < 0.2))

    def pays(rng, y):
        return {"reward": y}
"""
STUDY = """
    adaptive: 900
    data: {file: trials.csv, by: person, responses: [y], outcomes: [reward]}
    models:
      known:
        simulator: models.py:Coin
        task: models.py:pays
        parameters: &unit {p: {prior: uniform, low: 0, high: 1}}
      sticky: {simulator: models.py:Sticky, task: fixed, parameters: *unit}
      fair: {simulator: models.py:Coin, parameters: {p: 0.5}}
"""
PEOPLE = {"007": "1111011111101111", "bob": "1111111100000000", "cy": "10.1001010"}


def write(project, people=PEOPLE):
    project.write("models.py", COINS + MODELS)
    rows = [f"{name},{y},{y}".replace(".", "") for name, ys in people.items() for y in ys]
    project.write("trials.csv", "\n".join(["person,y,reward", *rows]))
    return project.write("study.yaml", STUDY)


def counts(person, model):
    ys = PEOPLE[person].replace(".", "")
    hits = sum(a == b for a, b in zip(ys, f"1{ys}" if model == "sticky" else "1" * 99))  # noqa: B905
    return hits, len(ys) - hits


def exact(person, model):
    hits, misses = counts(person, model)
    return (hits + misses) * math.log(0.5) if model == "fair" else betaln(hits + 1, misses + 1)


def rows_of(folder):
    return xr.open_zarr(f"{folder}/adaptive.zarr", chunks=None).load()


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("trialwise"))
    return bayesweep.run(write(project), project.path / "run", client=client)


@pytest.fixture
def run(project, client):
    write(project)

    def run(changes=None, **options):
        study = bayesweep.Study.load("study.yaml", changes)
        return bayesweep.run(study, "run", client=client, report=False, **options)

    return run


def alone(cls, **parameters):
    parameters = parameters or {"p": UNIT}
    return {"models": {"m": {"simulator": f"models.py:{cls}", "parameters": parameters}}}


def test_evidence_is_near_the_exact_one_wherever_it_is_read(finished):
    written = pd.read_csv(finished.path / "log_evidence.csv", dtype={"observed": str})
    assert ",".join(written) == "observed,statistic,estimator,model,log_evidence,low,high,note"
    assert len(written) == 9 and set(written.statistic) == {"y"} and written.note.isna().all()
    right = np.array([exact(row.observed, row.model) for row in written.itertuples()])
    assert written.log_evidence.to_numpy() == pytest.approx(right, abs=0.12)
    assert ((written.low - 1e-9 <= right) & (right <= written.high + 1e-9)).sum() >= 8

    summed = np.exp(rows_of(finished.path).log_weight).sum("row").to_series()
    for row in written.itertuples():
        assert math.log(summed[row.model, row.observed]) == pytest.approx(row.log_evidence)
    assert len(pd.read_csv(finished.path / "group.csv")) == 3


def test_posteriors_are_the_conjugate_ones(finished):
    evidence = finished.compare()
    assert len(evidence.posteriors) == 6
    for row in evidence.posteriors.itertuples():
        right = stats.beta(*np.add(counts(row.observed, row.model), 1))
        assert abs(row.mean - right.mean()) < 0.2 * right.std()
        assert row.sd == pytest.approx(right.std(), rel=0.2)
    draws = evidence.posterior("known", "007", draws=1000).posterior.p
    assert draws.dims == ("chain", "draw") and draws.size == 1000
    assert stats.kstest(draws.values.ravel(), stats.beta(15, 3).cdf).statistic < 0.08


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["know", "bob"], "Did you mean 'known'"),
        (["known"], "name one of the 3"),
        (["known", 7], "no dataset is named 7"),
        (["fair", "bob"], "no parameter varies"),
        (["known", "bob", 0], "draws: must be"),
    ],
)
def test_a_posterior_that_is_not_there(finished, arguments, said):
    with pytest.raises(InputError, match=said):
        finished.compare().posterior(*arguments)


def test_another_prior_reweights_the_rows(finished):
    evidence = finished.compare(priors={"known.p": {"prior": "beta", "a": 4, "b": 2}})
    for row in evidence.log_evidence.query("model == 'known'").itertuples():
        hits, misses = counts(row.observed, "known")
        right = betaln(hits + 4, misses + 2) - betaln(4, 2)
        assert row.log_evidence == pytest.approx(right, abs=0.1)
    mean = evidence.posterior("known", "bob").posterior.p.mean()
    assert mean == pytest.approx(12 / 22, abs=0.02)


def test_the_report_and_figures_show_posteriors_and_predictions(finished):
    page = (finished.path / "report.html").read_text()
    for part in (
        "Parameters of sticky",
        "Predictions by trial",
        "importance sampling",
        "stretches",
    ):
        assert part in page
    assert "on the statistics alone" not in page
    evidence = finished.compare(models=["sticky"])
    expected, real = plots.predictions(evidence, "bob").axes[0].lines[:2]
    assert real.get_ydata().tolist() == [1] * 8 + [0] * 8
    assert expected.get_ydata() == pytest.approx([16 / 18] * 9 + [2 / 18] * 7, abs=0.06)
    assert len(plots.posteriors(evidence, "cy").axes) == 1


def test_status_export_and_check(finished, project):
    status = project.status(finished.path)
    assert status["state"] == "complete" and finished.export("rows.csv") == status["done"]
    assert len(finished.table("sticky")) == status["models"]["sticky"]["done"]
    checked = project.cli("check", finished.path).out
    assert "its likelihood is exact" in checked
    amount, unit = re.search(r"Disk: up to about ([\d.]+) (kB|MB)", checked).groups()
    stored = sum(each.stat().st_size for each in (finished.path / "rounds").rglob("*.npz"))
    assert stored < float(amount) * {"kB": 1e3, "MB": 1e6}[unit] < 5 * stored


@pytest.mark.slow
def test_until_spends_rows_only_where_intervals_are_wide(run):
    finished = run({"adaptive": 400}, until=1.07)
    factors, models = finished.compare().bayes_factors, finished.status()["models"]
    assert (factors.high / factors.bayes_factor).max() < 1.07
    assert models["fair"]["done"] == 3 * 400 < models["sticky"]["done"]


@pytest.mark.slow
def test_too_few_rows_give_advice_and_no_number(run):
    evidence = run(alone("Sticky") | {"adaptive": 15}).compare()
    assert evidence.log_evidence.log_evidence.isna().all() and evidence.posteriors.empty
    with pytest.raises(InputError, match="try `adaptive: 4000`"):
        evidence.posterior("m", "bob")


@pytest.mark.slow
def test_a_response_that_never_comes_is_named(run):
    changes = alone("Coin", p=1.0) | {"data.exclude": ["007", "cy"]}
    with pytest.raises(InputError, match=r"'bob', .*line 26: 'y' is 0, which no model can give"):
        run(changes)
    changes["models"] |= {"never": alone("Simulated", p=1.0)["models"]["m"]}
    changes["models"]["m"]["parameters"] = {"p": 0.5}
    row = run(changes).compare().log_evidence.set_index("model").loc["never"]
    assert math.isnan(row.log_evidence)
    assert "of bob at their trial 9" in row.note and "lapse rate" in row.note


@pytest.mark.slow
def test_words_on_a_grid_and_whole_numbers(run):
    tenths = {"prior": "integers", "low": 6, "high": 9}
    changes = alone("Worded", bias={"grid": ["up", "down"]}, tenths=tenths)
    evidence = run(changes | {"data.exclude": ["007", "bob"]}).compare()
    p = np.array([[6, 7, 8, 9], [4, 3, 2, 1]]) / 10
    logs = 4 * np.log(p) + 5 * np.log(1 - p)
    found = evidence.log_evidence.log_evidence.item()
    assert found == pytest.approx(logsumexp(logs) - math.log(8), abs=0.06)
    draws = evidence.posterior("m").posterior
    up = math.exp(logsumexp(logs[0]) - logsumexp(logs))
    assert float(draws.bias.sel(bias_dim_0="up").mean()) == pytest.approx(up, abs=0.05)
    assert draws.tenths.dtype.kind == "i"


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistakes",
    [
        {"Leaky": "an outcome"},
        {"Counting": "independent", "Listed": "cannot be resampled", "Lettered": "'a'"},
        {"Backwards": "`respond` and `likelihood`"},
    ],
    ids=["in the study", "in a class", "against the trials"],
)
def test_check_and_run_stop_at_each_models_mistake(project, client, mistakes):
    models = {cls: alone(cls)["models"]["m"] for cls in mistakes}
    study = bayesweep.Study.load(write(project), {"models": models})
    with pytest.raises(InputError) as refusal:
        bayesweep.run(study, "run", client=client)
    assert not (project.path / "run").exists()
    checked = project.cli("check", "study.yaml", "--set", f"models={models}", expect=2).err
    for said in str(refusal.value), checked.removeprefix("error: "):
        _, *parts = re.split(rf"(?m)(?:^|models\.)({'|'.join(mistakes)})[:.]", said)
        assert parts[::2] == list(mistakes)
        for words, message in zip(mistakes.values(), parts[1::2], strict=True):
            assert words in message


@pytest.mark.slow
def test_edited_code_is_refused_also_in_a_subclass_of_a_numbered_revision(run, project):
    project.edit(
        "models.py", "@bayesweep.trialwise", "@bayesweep.revision(1)\n@bayesweep.trialwise"
    )
    run(changes := alone("Coin") | {"adaptive": 50})
    project.edit("models.py", "np.where(y, self.p, 1 - self.p)", "np.where(y, self.p, 0.5)")
    with pytest.raises(InputError, match="its code was"):
        run(changes)


def test_compare_saves_every_result_without_rows_from_the_prior(finished, project):
    project.cli("compare", finished.path, "--checks", "--out", "out")
    saved = xr.open_datatree("out/posteriors.zarr", consolidated=False)["known"].posterior
    assert float(saved.p.sel(observed="bob").mean()) == pytest.approx(0.5, abs=0.03)
    assert len(pd.read_csv("out/log_evidence.csv")) == 9 and finished.compare().recovery is None
