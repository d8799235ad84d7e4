"""`bayesweep.run` from Python."""

import importlib
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy import stats

import bayesweep
from bayesweep import InputError, Study
from bayesweep.study.definition import Definition
from bayesweep.workflow.prepare import Options, prepare
from bayesweep.workflow.submit import Submission
from projects import assert_same_store, wait_for

MODELS = """
import numpy as np
import bayesweep

def single(rng, mu):
    return {"x": rng.normal(mu, 1, 10).mean(), "k": rng.poisson(3)}

@bayesweep.vectorized(block=64)
def blocks(rng, mu):
    return {"x": (rng.normal(size=(64, 40)) @ np.full(40, 0.05)) + mu}

def successes(rng, p, trials):
    return {"k": rng.binomial(trials, p)}
"""
STUDY = """
seed: 3
draws: 300
models:
  a: {simulator: "models.py:single", parameters: {mu: {prior: normal, mean: 0, sd: 1}}}
  b: {simulator: "models.py:blocks", parameters: {mu: {prior: gamma, shape: 2, scale: 1}}}
observed: {x: 0.5}
"""


@pytest.fixture(autouse=True)
def files(project):
    project.write("models.py", MODELS)
    project.write("s.yaml", STUDY)


@pytest.fixture
def run(client):
    return lambda *arguments, **keys: bayesweep.run(*arguments, client=client, report=False, **keys)


def test_a_misnamed_observed_statistic_leaves_no_folder(project, run):
    project.edit("s.yaml", "{x: 0.5}", "{xx: 0.5}")
    with pytest.raises(InputError, match=r"line 6: observed\.xx: no model gives .* mean 'x'"):
        run("s.yaml", "new/run")
    assert not (project.path / "new").exists()


RAW = """
def times(rng):
    open("simulated", "w").close()
    return {"rt": rng.random(2)}

def summary(data):
    return {"mean": data["rt"].mean()}
"""
RAW_STUDY = """
draws: 50
models: {a: {simulator: "raw.py:times"}, b: {simulator: "raw.py:times"}}
summary: raw.py:summary
data: [p.csv]
"""


@pytest.fixture
def submission(project):
    project.write("raw.py", RAW.replace('"simulated"', repr(str(project.path / "simulated"))))
    project.write("raw.yaml", RAW_STUDY)

    def of(table):
        project.write("p.csv", table)
        driver = prepare(Definition.read("raw.yaml"), "run", Options(cluster="slurm", until=2))
        return Submission(driver)

    return of


@pytest.mark.parametrize("table", ["RT\n0.25\n0.75\n", "A,A\n1,1\nk,rt\n1,0.25\n2,0.75\n"])
def test_submit_leaves_all_simulating_to_the_drivers_job(project, submission, run, table):
    with submission(table).adopted():
        assert not (project.path / "simulated").exists()
    assert run("run").observed["mean"].to_dict() == {"p": 0.5}
    assert (project.path / "simulated").exists()
    # While a further job waits, the run keeps its observed values, but never stale ones.
    for text, means in ((table, [0.5]), ("rt\n1\n2\n", [1.5])):
        with submission(text).adopted():
            assert bayesweep.open_run("run").observed.to_numpy().ravel().tolist() == means


@pytest.mark.parametrize(
    ("table", "message"),
    [("rts\n1\n2\n", "no column 'rt'. Did you mean 'rts'"), ("k,rt\n1,2\n3\n", "has 1 cell")],
)
def test_submit_refuses_a_bad_table_at_once(project, submission, table, message):
    with pytest.raises(InputError, match=rf"raw\.yaml, line 4: data\.0: .*{message}"):
        submission(table)
    assert not (project.path / "simulated").exists() and not (project.path / "run").exists()


@pytest.mark.slow
def test_the_advice_works_for_a_new_statistic(project, submission, run):
    submission("rt\n0.25\n0.75\n")
    run("raw.yaml", "run")
    project.edit("raw.py", '{"mean"', '{"top": data["rt"].max(), "mean"')
    with pytest.raises(InputError, match=r"(?s)'top'.*is new.*another --out"):
        run("raw.yaml", "run", accept_code_change=True)
    assert run("raw.yaml", "other").observed.top.tolist() == [0.75]


def test_more_draws_are_not_advised_at_the_limit_of_rows(run, monkeypatch, capsys):
    monkeypatch.setattr("bayesweep.plan.until.MAX_ROWS", 300)
    run("s.yaml", "run", until=1.01)
    assert "is reached. No run holds more." in capsys.readouterr().err


def test_a_list_shorter_than_its_array_is_said_beside_the_factors(run):
    model = {"simulator": lambda rng: {"counts": rng.poisson(2, 4)}}
    study = Study(draws=200, models={"a": model, "b": model}, observed={"counts": [2, 3, 1]})
    finished = run(study, "run")
    assert (
        finished.compare()
        .bayes_factors.note.str.contains("3 values of counts, an array of 4")
        .all()
    )
    notes = finished.compare({"counts": [2, 3, 1, None]}).bayes_factors.note
    assert not notes.str.contains("an array of").any()
    with pytest.raises(InputError, match="Their counts has 4 values"):
        finished.compare({"counts": [2, 3, 1, 1, 1]})


def test_a_script_needs_no_main_guard_unless_it_is_its_own_simulators_file(project):
    script = """
        import bayesweep
        from scipy import stats
        SHIFT = 5
        def here(rng, mu):
            return {"x": mu + SHIFT}
        model = {"simulator": here, "parameters": {"mu": stats.uniform(0, 1)}}
        run = bayesweep.run(bayesweep.Study(draws=20, models={"m": model}), workers=1, report=False)
        print(run.table("m").x.between(5, 6).sum(), __file__[-9:])
    """
    project.write("script.py", script)
    assert project.cli(command=[sys.executable, "script.py"]).out == "20 script.py\n"
    assert "only Python can resume" in project.cli("run", "runs/study", expect=2).err
    project.edit("script.py", '"simulator": here', '"simulator": "script.py:here"')
    assert (
        '__name__ == "__main__"' in project.cli(command=[sys.executable, "script.py"], expect=1).err
    )


def test_a_function_in_memory_resumes_and_a_changed_value_is_noticed(run):
    def study(shift):
        model = {"simulator": lambda rng: {"x": shift + rng.random()}}
        return Study(draws=5, models={"m": model})

    run(study(1), "run")
    assert run(study(1), "run", draws=8).status()["done"] == 8
    with pytest.raises(InputError, match="its code was"):
        run(study(2), "run", draws=9)


@pytest.mark.slow
def test_an_imported_function_is_kept_by_name_unless_it_differs_from_its_file(
    project, run, monkeypatch
):
    project.write("mine.py", "LEVEL = 1\ndef f(rng):\n    return {'x': LEVEL}\n")
    monkeypatch.syspath_prepend(project.path)
    mine = importlib.import_module("mine")
    monkeypatch.setitem(sys.modules, "mine", mine)
    run(Study(draws=2, models={"m": {"simulator": mine.f}}), "named")
    assert run("named", draws=3).table("m").x.tolist() == [1, 1, 1]
    mine.LEVEL = 2
    assert run(Study(draws=2, models={"m": {"simulator": mine.f}}), "live").table("m").x[0] == 2


@pytest.mark.slow
def test_two_models_may_each_have_a_module_of_one_name(project, run):
    for folder, value in (("first", 1), ("second", 2)):
        project.write(f"{folder}/helpers.py", f"VALUE = {value}\n")
        project.write(
            f"{folder}/sim.py", "def f(rng):\n import helpers\n return {'x': helpers.VALUE}"
        )
    models = {name: {"simulator": f"{name}/sim.py:f"} for name in ("first", "second")}
    run(Study(draws=3, models=models), "run")
    resumed = run("run", draws=6)
    assert [resumed.table(name).x.sum() for name in models] == [6, 12]


def test_a_run_keeps_project_code_from_elsewhere_and_finds_data_beside_the_original(project, run):
    project.write("lib/common.py", "K = 1\n")
    project.write("work/extra.txt", "10")
    project.write(
        "work/m.py",
        """
        import pathlib, sys
        here = pathlib.Path(__file__).parent
        sys.path.append(str(here.parent / "lib"))
        import common
        def f(rng):
            return {"x": common.K + int((here / "extra.txt").read_text())}
        """,
    )
    study = project.write("work/s.yaml", "draws: 2\nmodels: {m: {simulator: 'm.py:f'}}")
    run(study, "run")
    project.write("lib/common.py", "K = 222\n")
    assert run("run", draws=4).table("m").x.tolist() == [11] * 4
    with pytest.raises(InputError, match="its code was"):
        run(study, "run")


@pytest.mark.slow
def test_numbas_cache_does_not_outlive_an_edit_to_a_helper(project, run):
    project.write("helper.py", "import numba\n@numba.njit\ndef level():\n    return 1\n")
    project.write(
        "m.py",
        """
        import numba
        from helper import level
        @numba.njit(cache=True)
        def kernel():
            return level()
        def f(rng):
            return {"x": kernel()}
        """,
    )
    study = Study(draws=1, models={"m": {"simulator": "m.py:f"}})
    run(study, "run")
    project.edit("helper.py", "1", "2")
    assert run(study, "run", draws=2, accept_code_change=True).table("m").x.tolist() == [1, 2]


def test_match_compares_each_participant_with_their_own_design(project, run):
    project.write("people.csv", "participant,trials\nann,4\nbob,12\n")
    project.write("seen.csv", "name,participant,k\nAnn,ann,3\nBob,bob,3\n")
    models = {
        name: {"simulator": "models.py:successes", "table": "people.csv", "parameters": {"p": p}}
        for name, p in (("low", 0.3), ("even", 0.5))
    }
    study = Study(draws=20_000, models=models, observed="seen.csv", match=["participant"])
    factors = run(study, "run").compare().bayes_factors.query("model == 'low'")
    exact = stats.binom.pmf(3, [4, 12], 0.3) / stats.binom.pmf(3, [4, 12], 0.5)
    assert factors.observed.tolist() == ["Ann", "Bob"]
    np.testing.assert_allclose(factors.bayes_factor, exact, rtol=0.1)


@pytest.mark.slow
def test_until_adds_draws_up_to_the_cap_and_resumes_on_its_ladder(run, capsys):
    assert run("s.yaml", "run", until=1.2, draws=600).status()["done"] == 2 * 600
    assert "cap on draws is reached" in capsys.readouterr().err
    done = run("s.yaml", "run", until=1.2).status()["done"]
    table = pd.read_csv("run/bayes_factors.csv")
    assert (table.high / table.bayes_factor <= 1.2).all()
    assert done in [2 * 300 * 2**k for k in range(2, 7)]
    assert run("s.yaml", "run", until=1.2).status()["done"] == done


def test_match_finds_truth_values_and_words_however_they_are_spelled(project, run):
    project.write("points.csv", "cued,rule\nTRUE,greedy\nFALSE,greedy\nTRUE,soft\n")
    project.write("seen.csv", "name,cued,rule,k\nA,TRUE,Greedy,1\nB,false,greedy,0\n")
    model = {"simulator": lambda rng, cued, rule: {"k": cued + 2 * (rule == "soft")}}
    keys = {"draws": 3, "observed": "seen.csv", "match": ["cued", "rule"]}
    finished = run(Study(models={"m": model | {"table": "points.csv"}}, **keys), "run")
    table = finished.compare(finished.observed).likelihoods
    assert table.set_index("observed").likelihood.to_dict() == {"A": 1, "B": 1}


@pytest.mark.slow
def test_a_sobol_draw_that_points_share_counts_once(run):
    def simulator(rng, mu, g):
        return {"x": mu + 0.1 * rng.normal()}

    parameters = {"mu": stats.norm(), "g": {"grid": list(range(50))}}
    models = {"m": {"simulator": simulator, "parameters": parameters}}
    keys = {"draws": 32, "sampling": "sobol", "statistics": {"x": {"tail": "upper"}}}
    evidence = run(Study(models=models, observed={"x": 1}, **keys), "run").compare()
    tail = evidence.likelihoods.query("estimator == 'tail'").iloc[0]
    assert evidence.effective_draws["m"] == pytest.approx(32)
    assert tail.low < stats.norm.sf(1) < tail.high and tail.high > 3 * tail.low
    assert "50 points of m share each Sobol draw" in tail.note

    # The rows of one design share nothing.
    matched = run(Study(models=models, observed={"x": 1, "g": 7}, match=["g"], **keys), "run")
    tail = matched.compare().likelihoods.query("estimator == 'tail'").iloc[0]
    assert tail.datasets == pytest.approx(32 * tail.likelihood) and "Sobol" not in tail.note


def test_a_dropped_connection_to_the_scheduler_costs_only_a_retry(project, client, run):
    def waiting(rng, gate=str(project.path / "gate")):
        Path(gate + "-reached").touch()
        while not Path(gate).exists():
            time.sleep(0.05)
        return {"x": rng.random()}

    def drop(own):
        wait_for((project.path / "gate-reached").exists)
        before = own.scheduler_comm
        own.loop.add_callback(before.comm.abort)
        wait_for(lambda: own.scheduler_comm is not before)
        project.write("gate", "")

    study = Study(draws=20, models={"m": {"simulator": waiting}})
    with Client(client.cluster, set_as_default=False) as own:
        threading.Thread(target=drop, args=[own], daemon=True).start()
        bayesweep.run(study, "dropped", client=own, report=False)
    run(study, "undisturbed")
    assert_same_store("dropped", "undisturbed")
