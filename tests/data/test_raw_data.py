"""Real data must reach `summary` just as simulated data does."""

import json
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayesweep
from bayesweep import InputError, Study
from bayesweep.data.raw_form import RawForm
from bayesweep.data.real_table import in_form, read_real
from bayesweep.workflow import observing as raw_data
from bayesweep.workflow.real_data import from_files
from projects import plan_of

MODELS = """
from os import environ

import numpy as np

def columns(rng):
    return {"rt": rng.random(3), "hit": rng.random(3) < 0.5, "side": np.array(["left"] * 3)}

def fussy(rng, g=0):
    if g == 0:
        raise ValueError("not here")
    return columns(rng)

def spread(data):
    return {"spread": data["rt"].std()}

def counts(data):
    rt, left = np.asarray(data["rt"]), np.sum(data["side"] == "left")
    return {"rt": rt.mean(), "hits": np.count_nonzero(data["hit"]), "left": left}
"""
CLEAN = "rt,hit,side\n1,1,left\n2,0,right\n6,0,left\n"
COLUMNS = {"rt": np.ones(3), "hit": np.ones(3, bool), "side": np.array(["left"] * 3)}
RT = np.array([1.0, 2, 6])


def study(simulator, summary, **parameters):
    model = {"simulator": f"models.py:{simulator}", "parameters": parameters}
    models = dict.fromkeys("ab", model)
    return Study(draws=50, models=models, summary=f"models.py:{summary}", data=["pilot.csv"])


def counts(data):
    left = np.sum(data["side"] == "left")
    return {"rt": data["rt"].mean(), "hits": np.count_nonzero(data["hit"]), "left": left}


@pytest.fixture(autouse=True)
def models(project):
    project.write("models.py", MODELS)


@pytest.fixture
def observe(project):
    def observed(text, summary=counts, example=COLUMNS):
        path = project.write("pilot.csv", text)
        form = RawForm.from_json(json.loads(json.dumps(RawForm.of(example).to_json())))
        return next(from_files([path], summary, form, []))

    return observed


def assert_identical(real, simulated):
    assert type(real) is type(simulated)
    if isinstance(real, pd.DataFrame | pd.Series):
        assert real.equals(simulated)
    elif isinstance(real, dict | list | tuple):
        assert len(real) == len(simulated)
        for key in real if isinstance(real, dict) else range(len(real)):
            assert_identical(real[key], simulated[key])
    else:
        np.testing.assert_array_equal(real, simulated, strict=True)


@pytest.mark.parametrize(
    ("text", "simulated"),
    [
        ("RT\n1\n2\n6\n", {"rt": each})
        for each in (RT, RT[:, None], RT[None], [1, 2, 6], pd.Series(RT), RT.astype("f4"))
    ]
    + [("rt\n1\n2\n6\n", each) for each in (RT, RT[:, None], RT[None], RT.tolist(), pd.Series(RT))]
    + [
        ("hit,k\n1,2.0\n0,3.0\n", {"hit": np.array([True, False]), "k": np.array([2, 3])}),
        ("hit\nTRUE\nFALSE\n", {"hit": np.array([1, 0])}),
        ("said\ntrue\n007\n", {"said": np.array(["true", "007"])}),
        ("rt,n\n1,3\n2,3\n6,3\n", {"rt": RT, "n": 3}),
        ("rt\n1\n2\n3\n4\n", {"rt": np.array([[1, 2], [3, 4]])}),
        ("a,b\n1,TRUE\n3,FALSE\n", np.array([[1.0, 1], [3, 0]])),
        ("rt,hit\n1,1\n2,0\n6,0\n", (RT, RT < 2)),
        ("rt\n1\n2\n6\n", np.rec.fromarrays([RT], names="rt")),
        ("k,rt\nx,1\ny,2\nx,6\n", pd.DataFrame({"rt": RT, "k": pd.Categorical(list("xyx"))})),
        ("k,w\n1,a\nNA,b\n", pd.DataFrame({"k": pd.array([1, None]), "w": ["a", "b"]})),
        ("hit,rt\n1,1\n0,2\n", [{"rt": 1.0, "hit": True}, {"rt": 2.0, "hit": False}]),
        ("rt\nnull\nnull\n6\n", {"rt": np.array([np.nan, np.nan, 6])}),
    ],
)
def test_a_saved_dataset_comes_back_as_it_was_simulated(project, text, simulated):
    form = RawForm.of(simulated)
    table, _ = read_real(project.write("pilot.csv", text), form, [])
    assert_identical(in_form(table, form), simulated)


def test_a_named_tuple_keeps_its_names_and_their_order(observe):
    example = namedtuple("Trials", "rt hit")(RT, RT < 2)
    found = observe("hit,rt\n1,4\n", lambda data: {"a": data.rt[0], "b": data[1][0]}, example)
    assert found.values == {"a": 4, "b": 1}
    with pytest.raises(InputError, match="lacks columns that the simulators give: rt"):
        observe("hit\n1\n", example=example)


def test_no_value_is_changed_to_fit_the_simulators_type(observe):
    example = {"k": np.ones(2, "i1"), "m": np.ones(2, int), "hit": np.ones(2, bool)}
    found = observe("k,m,hit\n300,1.5,None\n1,2,TRUE\n", dict, example)
    assert found.values == {"k[0]": 300, "k[1]": 1, "m[0]": 1.5, "m[1]": 2, "hit[1]": 1}


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
@pytest.mark.parametrize(
    "text",
    [
        "RT, Hit ,side\n1,TRUE,left\n2,FALSE,right\n6,FALSE,left\n",
        "who,rt,hit,side,key\nP,1,True,left,1\nP,2,False,right,oops\nP,6,False,left,2\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_statistics(observe, text, container):
    found = observe(text, example=container(COLUMNS))
    assert (found.values, found.cautions) == ({"rt": 3, "hits": 1, "left": 2}, [])


@pytest.mark.parametrize("stray", ["None", "oops"])
def test_a_stray_word_costs_no_other_column(observe, stray):
    def summary(data):
        return {"rt": (data[~data["practice"]] if "practice" in data else data)["rt"].mean()}

    text = f"practice,rt,sure\nTRUE,9,1\nFALSE,1,{stray}\nFALSE,2,3\n"
    found = observe(text, summary, pd.DataFrame({"rt": RT}))
    assert found.values == {"rt": 1.5}
    assert found.cautions == [
        "`summary` depends on some of pilot.csv's unsimulated columns: practice, sure"
    ]


@pytest.mark.parametrize(
    "use",
    [
        lambda sure: (sure == 3).sum(),
        lambda sure: sure.isin([3]).sum(),
        lambda sure: sure.mean(),
        lambda sure: sure.nunique(),
        lambda sure: np.log(sure).sum(),
        lambda sure: pd.to_numeric(sure, errors="coerce").sum(),
        lambda sure: (sure.astype(str) == "3").sum(),
        lambda sure: (sure * 2).sum(),
    ],
)
def test_any_use_of_a_faulty_column_is_refused(observe, use):
    with pytest.raises(InputError, match="line 3: 'oops' in column 'sure' is not a number"):
        text = "rt,sure\n9,1\n1,oops\n2,3\n"
        observe(text, lambda data: {"x": use(data["sure"])}, pd.DataFrame({"rt": RT}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rt,hit,side\n1,ja,left\n2,nein,left\n", "line 2: 'ja' in column 'hit' is a word, but"),
        (CLEAN.replace("2,0", "2,2"), "line 3: '2' in column 'hit' is no truth value"),
        (CLEAN.replace("6,0,left", "6,0,Left"), "line 4: 'Left' .* is spelled 'left' by the sim"),
        ("time,hit,side\n1,1,left\n", r"(?s)columns are time, hit, side.*in counts.*KeyError"),
    ],
)
def test_what_would_be_miscounted_is_refused(observe, text, message):
    with pytest.raises(InputError, match=message):
        observe(text)


@pytest.mark.parametrize(
    ("example", "message"), [(COLUMNS, "KeyError"), (RT, r"an array of shape \(3,\), but")]
)
def test_messages_stay_short_for_130_columns(observe, example, message):
    text = ",".join(f"routine_{k}.started" for k in range(130)) + "\n" + "1," * 130
    with pytest.raises(InputError, match=message) as refusal:
        observe(text, example=example)
    assert "and 122 more" in str(refusal.value) and len(str(refusal.value)) < 700


def test_the_example_is_sought_beyond_a_failing_row(project, monkeypatch):
    project.write("pilot.csv", CLEAN)
    monkeypatch.setattr(raw_data, "EXAMPLE_ATTEMPTS", 2)
    plan = plan_of(study("fussy", "spread", g={"grid": [0, 1]}))
    (found,) = raw_data.observed_of(plan, raw_data.simulated_form(plan))
    assert found.values == {"spread": RT.std()}
    with pytest.raises(InputError, match=r"(?s)needed to see its data's form.*not here"):
        raw_data.simulated_form(plan_of(study("fussy", "spread")))


def test_real_data_is_put_into_form_without_dask():
    code = "import sys, bayesweep.data.real_table; sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_data_that_gives_nothing_is_refused(observe):
    with pytest.raises(InputError, match=r"only NaN for .*line 3 has an empty cell"):
        observe(CLEAN.replace("2,0", ",0"), lambda data: {"rt": data["rt"].mean()})


def test_a_gap_and_another_length_are_said_beside_every_factor(project, client):
    project.write("pilot.csv", CLEAN + ",1,left\n")
    bayesweep.run(study("columns", "counts"), "run", client=client)
    finding = Path("run/report.html").read_text().partition("Caveats")[0]
    assert "pilot.csv has 4 rows" in finding
    notes = bayesweep.open_run("run").compare().bayes_factors.note
    assert len(notes) == 4
    assert notes.str.contains(
        "without rt, for which `summary` gives NaN (line 5", regex=False
    ).all()
    assert notes.str.contains("has 4 rows, but the first simulated dataset has 3").all()


@pytest.mark.slow
def test_a_simulator_that_works_only_on_the_workers_gives_the_example_there(project):
    project.write("pilot.csv", CLEAN)
    project.write(
        "models.py", MODELS + "\ndef remote(rng):\n    return fussy(rng, 'NODE' in environ)"
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "env": {"NODE": "1"}}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        run = bayesweep.run(study("remote", "spread"), "run", client=client, report=False)
    assert run.observed.spread.tolist() == [RT.std()]
    assert run.status()["done"] == 100
