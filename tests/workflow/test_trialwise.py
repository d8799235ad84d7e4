"""From trialwise classes and a table to each participant's evidence and posterior."""

import math
import re
import signal

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import betaln, logsumexp

import bayesweep
from bayesweep import InputError, plots
from projects import Project, snapshot

MODELS = """
    import os

    import numpy as np
    import bayesweep

    @bayesweep.trialwise
    class Coin:
        def __init__(self, rng, size, p):
            self.size, self.p = size, p

        def respond(self, rng):
            return {"y": rng.random(self.size) < self.p}

    class Known(Coin):
        def likelihood(self, rng, y):
            return np.where(y, self.p, 1 - self.p)

    class Sticky(Coin):
        "Repeats its last response with the chance `p`."

        last = 1

        def respond(self, rng):
            return {"y": (rng.random(self.size) < self.p) == self.last}

        def learn(self, rng, y):
            self.last = y.copy()

    class Worded(Known):
        def __init__(self, rng, size, bias, tenths):
            super().__init__(rng, size, np.where(bias == "up", tenths, 10 - tenths) / 10)

    class Backwards(Known):
        def respond(self, rng):
            return {"y": rng.random(self.size) > self.p}

    class Leaky(Coin):
        def respond(self, rng, reward):
            return {"y": reward}

    class Lettered(Coin):
        def respond(self, rng):
            return {"y": np.where(rng.random(self.size) < self.p, "a", "b")}

    class Counting(Coin):
        def respond(self, rng):
            self.p = self.p * 0.9
            return super().respond(rng)

    class Listed(Sticky):
        def learn(self, rng, y):
            self.last = list(y ^ (rng.random(self.size) < 0.2))

    class Fragile(Known):
        def __init__(self, rng, size, p):
            if os.path.exists(os.environ.get("FRAGILE", "")) and size in range(150, 500):
                raise ValueError("too many at once")
            super().__init__(rng, size, p)

    def pays(rng, y):
        return {"reward": y}
"""
STUDY = """
    adaptive: 900
    data: {file: trials.csv, by: person, responses: [y], outcomes: [reward]}
    models:
      known:
        simulator: models.py:Known
        task: models.py:pays
        parameters: &unit {p: {prior: uniform, low: 0, high: 1}}
      sticky: {simulator: models.py:Sticky, task: fixed, parameters: *unit}
      fair: {simulator: models.py:Known, parameters: {p: 0.5}}
"""
PEOPLE = {"007": "1111011111101111", "bob": "1111111100000000", "cy": "10.1001010"}


def write(project, people=PEOPLE):
    project.write("models.py", MODELS)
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

    def run(changes=None, out="run", **options):
        study = bayesweep.Study.load("study.yaml", changes)
        return bayesweep.run(study, out, client=client, report=False, **options)

    return run


def alone(cls, **parameters):
    parameters = parameters or {"p": {"prior": "uniform", "low": 0, "high": 1}}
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
    for part in ("Parameters of sticky", "Predictions by trial", "importance sampling", "bands"):
        assert part in page
    assert "on the statistics alone" not in page
    evidence = finished.compare(models=["sticky"])
    expected, real = plots.predictions(evidence, "bob").axes[0].lines[:2]
    assert real.get_ydata().tolist() == [1] * 8 + [0] * 8
    assert expected.get_ydata() == pytest.approx([16 / 18] * 9 + [2 / 18] * 7, abs=0.06)
    assert len(plots.posteriors(evidence, "cy").axes) == 1


def test_status_export_replay_and_check(finished, project):
    status = project.status(finished.path)
    assert (status["state"], status["done"]) == ("complete", 3 * 3 * 900)
    assert finished.export("rows.csv") == status["done"]
    row = finished.table("sticky").query("observed == 'bob'").loc[700]
    replayed = project.cli("replay", finished.path, "sticky", 700, "--observed", "bob").out
    assert repr(float(row.p))[:10] in replayed and repr(float(row.log_likelihood))[:10] in replayed
    checked = project.cli("check", finished.path).out
    assert "its likelihood is exact" in checked
    amount, unit = re.search(r"Disk: up to about ([\d.]+) (kB|MB)", checked).groups()
    stored = sum(each.stat().st_size for each in (finished.path / "rounds").rglob("*.npz"))
    assert stored < float(amount) * {"kB": 1e3, "MB": 1e6}[unit] < 5 * stored


@pytest.mark.slow
def test_more_rows_people_and_models_end_as_if_asked_at_once(run, project, finished):
    write(project, {"bob": PEOPLE["bob"]})
    project.edit("study.yaml", "  fair:", "  # fair:")
    run({"adaptive": 400})
    write(project)
    run()
    xr.testing.assert_identical(rows_of("run"), rows_of(finished.path))

    before = snapshot(project.path / "run/rounds")
    assert set(run({"data.exclude": "cy"}).compare().log_evidence.observed) == {"007", "bob"}
    run()
    assert snapshot(project.path / "run/rounds") == before


KILL = """
import os, signal
from bayesweep.store.adaptive_state import AdaptiveState

def save_or_die(track, save=AdaptiveState.save, calls=[]):
    calls.append(1)
    if len(calls) == 17:
        os.kill(os.getpid(), signal.SIGKILL)
    save(track)

AdaptiveState.save = save_or_die
"""


@pytest.mark.slow
def test_a_kill_and_other_workers_give_the_same_rows(run, project, finished):
    command = "run", "study.yaml", "--out", "run", "--workers", 2
    project.cli(*command, prelude=KILL, expect=-signal.SIGKILL)
    unfinished = bayesweep.open_run("run")
    assert 0 < unfinished.status()["done"] < finished.status()["done"]
    assert unfinished.compare().log_evidence.note.str.contains("unfinished").any()
    assert "unfinished" in unfinished.report().read_text()
    run()
    xr.testing.assert_identical(rows_of("run"), rows_of(finished.path))


@pytest.mark.slow
def test_a_damaged_track_is_named_and_then_made_again(run, project):
    changes = alone("Known")
    expected = run(changes).compare().log_evidence
    path = next(project.path.glob("run/rounds/*.npz"))
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(bayesweep.RunError, match="is damaged"):
        bayesweep.open_run("run").compare()
    pd.testing.assert_frame_equal(run(changes).compare().log_evidence, expected)


@pytest.mark.slow
def test_until_spends_rows_only_where_intervals_are_wide(run):
    finished = run({"adaptive": 400}, until=1.07)
    factors, models = finished.compare().bayes_factors, finished.status()["models"]
    assert (factors.high / factors.bayes_factor).max() < 1.07
    assert 3 * 400 == models["fair"]["done"] < models["known"]["done"] < models["sticky"]["done"]


@pytest.mark.slow
def test_too_few_rows_give_advice_and_no_number(run):
    evidence = run(alone("Sticky") | {"adaptive": 100}).compare()
    assert evidence.log_evidence.log_evidence.isna().all() and evidence.posteriors.empty
    with pytest.raises(InputError, match="raise `adaptive`"):
        evidence.posterior("m", "bob")


@pytest.mark.slow
def test_a_response_that_never_comes_is_named(run):
    changes = alone("Known", p=1.0) | {"data.exclude": ["007", "cy"]}
    with pytest.raises(InputError, match=r"'bob', .*line 26: 'y' is 0, which no model can give"):
        run(changes)
    changes["models"] |= {"never": alone("Coin", p=1.0)["models"]["m"]}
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
    assert (draws.bias == "up").mean() == pytest.approx(up, abs=0.05)
    assert draws.tenths.dtype.kind == "i"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "said"),
    [
        ("Backwards", "`respond` and `likelihood`"),
        ("Leaky", "outcome"),
        ("Lettered", "'a'"),
        ("Counting", "independent"),
        ("Listed", "cannot be resampled"),
    ],
)
def test_check_and_run_stop_at_a_mistake(run, project, cls, said):
    with pytest.raises(InputError, match=said):
        run(alone(cls))
    assert not (project.path / "run").exists()
    project.edit("study.yaml", "models.py:Sticky", f"models.py:{cls}")
    assert said in project.cli("check", "study.yaml", expect=2).err


@pytest.mark.slow
def test_edited_code_is_refused_also_in_a_subclass_of_a_numbered_revision(run, project):
    project.edit(
        "models.py", "@bayesweep.trialwise", "@bayesweep.revision(1)\n@bayesweep.trialwise"
    )
    run(changes := alone("Known") | {"adaptive": 50})
    project.edit("models.py", "np.where(y, self.p, 1 - self.p)", "np.where(y, self.p, 0.5)")
    with pytest.raises(InputError, match="its code was"):
        run(changes)


@pytest.mark.slow
def test_failed_rows_give_no_number_and_can_be_tried_again(project, monkeypatch):
    write(project, {"bob": PEOPLE["bob"]})
    project.edit("study.yaml", "Sticky", "Fragile")
    monkeypatch.setenv("FRAGILE", str(mark := project.write("fragile", "")))
    command = "run", "study.yaml", "--out", "run", "--workers", 1, "--no-report"
    assert "too many at once" in project.cli(*command, expect=1).err
    found = bayesweep.open_run("run").compare(models=["sticky"]).log_evidence
    assert found.log_evidence.isna().all() and "--retry-failed" in found.note.item()
    mark.unlink()
    project.cli(*command, "--retry-failed")
    found = bayesweep.open_run("run").compare(models=["sticky"]).log_evidence
    assert found.log_evidence.item() == pytest.approx(exact("bob", "known"), abs=0.1)


def test_compare_saves_every_result_without_rows_from_the_prior(finished, project):
    project.cli("compare", finished.path, "--checks", "--out", "out")
    saved = xr.open_datatree("out/posteriors.zarr", consolidated=False)["known"].posterior
    assert float(saved.p.sel(observed="bob").mean()) == pytest.approx(0.5, abs=0.03)
    assert len(pd.read_csv("out/log_evidence.csv")) == 9 and finished.compare().recovery is None


@pytest.mark.slow
def test_recovery_finds_the_models_and_parameters_that_played(project):
    write(project, {"long": "10" * 20})
    command = "recover", "study.yaml", "--participants", 4, "--workers", 1, "--no-report"
    assert "of 8 participants" in project.cli(*command).out
    out = project.path / "runs/study-recovery"
    models = pd.read_csv(out / "model_recovery.csv")
    assert (models.simulated == models.chosen).sum() >= 5
    assert ((models.log_bayes_factor > 0) == (models.simulated == models.chosen)).all()
    found = pd.read_csv(out / "parameter_recovery.csv")
    assert found.true.nunique() == 8 and ((found["mean"] - found.true).abs() < 4 * found.sd).all()
    assert (out / "recovery.svg").is_file()
    assert "other than a recovery" in project.cli(*command, "--out", out / "run", expect=2).err
