"""Populations in whole runs: people who toss coins, whose evidence a quadrature gives."""

import math
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import logsumexp, ndtr

import bayesweep
from bayesweep import plots
from bayesweep.plan.study import Plan
from bayesweep.store.adaptive import read_adaptive
from bayesweep.store.folder import RunFolder
from bayesweep.store.population import PopulationModel
from bayesweep.study.definition import definition_of
from bayesweep.workflow.recover import playing
from coins import COINS, UNIT
from projects import Project, run_files

TOSSES = 12
HITS = {"<i>old</i>": [3, 5, 5, 5], "young": [7, 9, 9, 11]}  # equal trials must not share an error
FAULTY = """
    from pathlib import Path

    class Model(Coin):
        def __init__(self, rng, size, p):
            if Path("faulty").exists() and any(Path("run/rounds").glob("*.population.npz")):
                raise ValueError("no luck")
            super().__init__(rng, size, p)
"""
FREE = {"simulator": "models.py:Model", "task": "fixed", "parameters": {"p": UNIT}}
FAIR = FREE | {"parameters": {"p": 0.5}}


def write(project, population=True, hits=HITS, **others):
    rows = [
        (f"{group[0]}{k}", group, int(toss < count))
        for group, counts in hits.items()
        for k, count in enumerate(counts)
        for toss in range(TOSSES)
    ]
    pd.DataFrame(rows, columns=["who", "age", "y"]).to_csv(project.path / "t.csv", index=False)
    project.write("models.py", COINS + FAULTY)
    data = {"file": "t.csv", "by": "who", "responses": ["y"]}
    study = {"data": data, "population": population, "models": {"free": FREE} | others}
    return project.write("study.yaml", str(study))


def exact(hits=HITS, effects=(0,)):
    """Return the log evidence, the mean centre, and the last person's mean chance."""
    offsets, weights = np.polynomial.hermite_e.hermegauss(40)
    centre, spread, effect = np.meshgrid(np.arange(-3, 3, 0.1), np.arange(0.025, 4, 0.05), effects)
    logs = stats.norm.logpdf(centre) + stats.halfnorm.logpdf(spread) + math.log(0.1 * 0.05)
    logs += -2 * effect**2 - logsumexp(-2 * np.square(effects))
    for sign, counts in zip((-0.5, 0.5), hits.values(), strict=True):
        p = ndtr((centre + sign * effect)[..., None] + spread[..., None] * offsets)
        for count in counts:
            each = p**count * (1 - p) ** (TOSSES - count) * weights / weights.sum()
            logs += np.log(each.sum(axis=-1))
    posterior = np.exp(logs - logsumexp(logs))
    own = (each * p).sum(axis=-1) / each.sum(axis=-1)
    return logsumexp(logs), (posterior * centre).sum(), (posterior * own).sum()


def rounds_of(folder):
    model = PopulationModel.having(read_adaptive(RunFolder(folder)))["free"]
    return {name: model.state(key).rows.scores for name, key in model.keys.items()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("population"))
    study = write(project, {"predictors": ["age"]}, fair=FAIR)
    return bayesweep.run(study, project.path / "run", client=client)


def test_the_evidence_the_effect_and_the_people_are_the_exact_ones(finished):
    evidence = finished.compare()
    whole, centre, own = exact(effects=np.arange(-2, 2.5, 0.15))
    free, fair = evidence.population_evidence.itertuples()
    assert free.low - 0.03 < whole < free.high + 0.03 < free.low + 0.25
    assert (fair.log_evidence, fair.low) == pytest.approx([8 * TOSSES * math.log(0.5)] * 2)
    assert evidence.population_factors.log_bayes_factor[0] == free.log_evidence - fair.log_evidence

    table = evidence.population.set_index("quantity")
    assert table.index.tolist() == ["median", "centre", "spread", "effect"]
    assert table["mean"].centre == pytest.approx(centre, abs=0.02)
    assert table.level.effect == "young" and table.low.effect > 0
    assert math.log(table.bayes_factor.effect) == pytest.approx(whole - exact()[0], abs=0.12)
    last = evidence.posteriors.iloc[-1]
    assert last.population_mean == pytest.approx(own, abs=0.015)
    assert last["mean"] == pytest.approx(12 / 14, abs=0.01)
    rows = rounds_of(finished.path)
    assert not np.array_equal(rows["<1"][:50], rows["<2"][:50])


def test_the_files_the_draws_and_the_page_show_the_population(finished, project):
    evidence = finished.compare()
    for name in ("population", "population_evidence", "population_factors", "posteriors"):
        written = pd.read_csv(finished.path / f"{name}.csv")
        assert list(written) == list(getattr(evidence, name)) and len(written)
    draws = evidence.posterior("free", population=True).posterior
    assert list(draws) == ["p_median", "p_centre", "p_spread", "p_effect_age_young"]
    assert draws.effective_draws > 1000
    own = evidence.posterior("free", "y3", population=True).posterior.p
    assert float(own.mean()) == pytest.approx(evidence.posteriors.population_mean.iloc[-1], 0.01)
    assert len(plots.population(evidence, "free").axes) == 1
    assert len(plots.effects(evidence, "free").axes) == 2
    with pytest.raises(bayesweep.InputError, match="no parameter varies"):
        evidence.posterior("fair", population=True)

    page = (finished.path / "report.html").read_text()
    assert "As a population of 8 participants, free has the most evidence" in page
    assert "young less &lt;i&gt;old" in page and "<i>old" not in page
    assert "age (as groups) predicted the scores of p" in page
    said = project.cli("compare", finished.path, "--out", "out").out
    assert said.startswith("As a population") and "Read the models' frequencies" in " ".join(
        said.split()
    )
    saved = xr.open_datatree("out/population.zarr", engine="zarr", consolidated=False)
    xr.testing.assert_equal(saved["free/posterior"].p_centre, draws.p_centre)


@pytest.mark.parametrize(
    "asked", [{"exclude": ["y0"]}, {"priors": {"free.p": {"prior": "beta", "a": 2, "b": 2}}}]
)
def test_other_people_or_priors_get_no_number_from_this_population(finished, asked):
    evidence = finished.compare(models=["free"], **asked)
    (row,) = evidence.population_evidence.itertuples()
    assert math.isnan(row.log_evidence) and "other participants or priors" in row.note
    assert evidence.population.empty and "population_mean" not in evidence.posteriors


def test_a_finished_population_is_not_fitted_again(finished, project, client):
    before = run_files(shutil.copytree(finished.path, "run"))
    bayesweep.run("run", client=client, report=False)
    after = run_files("run")
    assert all(after[path] == each for path, each in before.items() if path.parts[0] == "rounds")


@pytest.mark.slow
def test_another_participant_or_predictor_keeps_the_rows_and_an_edit_does_not(
    finished, project, client
):
    before = rounds_of(shutil.copytree(finished.path, "run"))
    hits = HITS | {"young": [*HITS["young"], 2]}
    run = bayesweep.run(write(project, True, hits, fair=FAIR), "run", client=client, report=False)
    assert run.compare().population_evidence.log_evidence[0] == pytest.approx(
        exact(hits)[0], abs=0.1
    )
    after = rounds_of("run")
    assert all(np.array_equal(after[name][: len(own)], own) for name, own in before.items())
    assert any(len(after[name]) == len(own) for name, own in before.items())

    project.edit("models.py", "np.where(y, self.p, 1 - self.p)", "0.5")
    project.edit("models.py", "< self.p", "< 0.5")
    run = bayesweep.run("study.yaml", "run", client=client, report=False, redo=True)
    found = run.compare().population_evidence.log_evidence[0]
    assert found == pytest.approx(9 * TOSSES * math.log(0.5), abs=0.1)

    bayesweep.run(
        write(project, False, hits, fair=FAIR), "run", client=client, report=False, redo=True
    )
    assert not any(run.path.glob("population*.csv")) and run.compare().population_evidence.empty


KILL = """
import os, signal
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.population import PopulationModel

def dying(save, is_due):
    def save_and_die(*given):
        save(*given)
        if is_due(*given):
            os.kill(os.getpid(), signal.SIGKILL)
    return save_and_die

if {in_rows}:
    has_rows = lambda state: "population" in state.path.name and state.status.done
    AdaptiveState.save = dying(AdaptiveState.save, has_rows)
else:
    PopulationModel.write = dying(PopulationModel.write, lambda _, values: values.get("is_last"))
"""


@pytest.mark.slow
def test_a_driver_that_is_killed_twice_ends_with_the_same_numbers(finished, project):
    write(project, {"predictors": ["age"]}, fair=FAIR)
    command = "run", "study.yaml", "--out", "run", "--no-report", "--workers"
    for in_rows in (True, False):
        project.cli(*command, 1, prelude=KILL.format(in_rows=in_rows), expect=-signal.SIGKILL)
        assert project.status("run")["state"] == "incomplete"
        notes = bayesweep.open_run("run").compare().population_evidence.note
        assert notes.str.contains("not yet fitted").all()
    project.cli(*command, 2)
    for name in ("population.csv", "population_evidence.csv", "posteriors.csv"):
        assert (project.path / "run" / name).read_text() == (finished.path / name).read_text()


@pytest.mark.slow
def test_failed_rows_give_no_number_until_they_are_tried_again(project, client):
    study, faulty = write(project), project.write("faulty", "")
    run = bayesweep.run(study, "run", client=client, report=False)
    assert "--retry-failed" in run.compare().population_evidence.note[0]
    assert "no luck" in project.cli("status", "run").out
    faulty.unlink()
    bayesweep.run(study, "run", client=client, report=False, retry_failed=True)
    assert run.compare().population_evidence.log_evidence[0] == pytest.approx(exact()[0], abs=0.1)
    assert run.status()["state"] == "complete"


STATED = "parameter,quantity,predictor,level,value\np,median,,,0.5\np,spread,,,0.1\n"


@pytest.mark.slow
def test_studies_are_planned_from_a_design_alone(project):
    write(project, {"predictors": ["age"]}, fair={k: v for k, v in FAIR.items() if k != "task"})
    project.write("t.csv", "who,age\n" + "a,old\n" * 60 + "b,young\n" * 60)
    project.write("true.csv", STATED + "p,effect,age,young,1.5\n")
    options = "--population", "true.csv", "--participants", 8, "--studies", 1, "--workers", 1
    said = project.cli("recover", "study.yaml", *options).out
    assert "free 1.00 [0.02, 1.00] 0.00" in " ".join(said.split())
    assert "p: age young 1.5 1.00 [0.02, 1.00]" in " ".join(said.split())
    found = pd.read_csv("runs/study-planning/population_recovery.csv").set_index("quantity")
    assert found.true.tolist() == [0, 0.1, 1.5]
    assert found["mean"].tolist() == pytest.approx([0, 0.1, 1.5], abs=0.35)


def test_a_model_plays_words_on_a_design_alone(project):
    write(project)
    project.edit("models.py", "rng.random(self.size) < self.p", "np.full(self.size, 'left')")
    project.write("t.csv", "who,side\na,1\na,2\n")
    plan = Plan(definition_of("study.yaml"), is_for_playing=True)
    with playing(plan) as play:
        assert play("free", plan.participants[0], 1)[1].y.tolist() == ["left", "left"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("p,effect,age,yong,1", "no population has a free 'p effect age yong'. Did you mean"),
        ("p,centre,,,1", "states the centre of 'p' again"),
        ("p,mean,,,1", "'mean' is unknown"),
        ("p,effect,age,young,", "needs a number"),
    ],
)
def test_a_stated_population_with_a_slip_is_refused(project, line, said):
    write(project, {"predictors": ["age"]})
    project.write("true.csv", STATED + line)
    refusal = project.cli("recover", "study.yaml", "--population", "true.csv", expect=2).err
    assert f"true.csv, line 4: {said}" in refusal and not (project.path / "runs").exists()
