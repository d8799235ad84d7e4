"""Real data must reach `summary` just as simulated data does."""

from pathlib import Path

import numpy as np
import pytest

import bayesweep
from bayesweep import InputError, Study
from bayesweep.study.plan import Plan
from bayesweep.sweep import raw_data

MODELS = """
import time
import numpy as np

def columns(rng):
    return {"rt": rng.random(3), "hit": rng.random(3) < 0.5, "side": np.array(["left"] * 3)}

def table(rng):
    import pandas as pd
    return pd.DataFrame(columns(rng))

def slow(rng):
    time.sleep(0.5)
    return columns(rng)

def crashing(rng):
    import ctypes
    ctypes.string_at(0)

def worded(rng):
    return {"said": np.array(["true", "false", "true"])}

def agreed(data):
    return {"agreed": np.sum(data["said"] == "true")}

def bare(rng):
    return rng.random(3)

def spread(data):
    return {"spread": data["rt"].std()}

def counts(data):
    rt, left = np.asarray(data["rt"]), np.sum(data["side"] == "left")
    return {"rt": rt.mean(), "hits": np.count_nonzero(data["hit"]), "left": left}

def mean(data):
    return {"mean": np.mean(data)}
"""
CLEAN = "rt,hit,side\n1,1,left\n2,0,right\n6,0,left\n"


def study(simulator, summary):
    models = {name: {"simulator": f"models.py:{simulator}"} for name in "ab"}
    return Study(draws=50, models=models, summary=f"models.py:{summary}", data=["pilot.csv"])


@pytest.fixture
def observe(project):
    project.write("models.py", MODELS)

    def observed(text, simulator="columns", summary="counts"):
        project.write("pilot.csv", text)
        return raw_data.observed_of(Plan(study(simulator, summary)))[0]

    return observed


@pytest.mark.parametrize(("simulator", "ddof"), [("columns", 0), ("table", 1), ("slow", 0)])
def test_real_data_has_the_simulators_form(observe, monkeypatch, simulator, ddof):
    monkeypatch.setattr(raw_data, "GLANCE_SECONDS", 0.1)
    found = observe("Pilot\n\ntrial;RT\n1;0,5\n2;1,5\n3;4,0\n", simulator, "spread")
    assert found.values["spread"] == pytest.approx(np.std([0.5, 1.5, 4], ddof=ddof))


@pytest.mark.parametrize(
    "text",
    [
        "RT, Hit ,side\n1,TRUE,left\n2,FALSE,right\n6,FALSE,left\n",
        "who,rt,hit,side,key\nP,1,True,left,1\nP,2,False,right,None\nP,6,False,left,2\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_statistics(observe, text):
    found = observe(text)
    assert (found.values, found.cautions) == ({"rt": 3, "hits": 1, "left": 2}, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rt,hit,side\n1,ja,left\n2,nein,left\n", "line 2: 'ja' in column 'hit' is a word, but"),
        (CLEAN.replace("6,0,left", "6,0,Left"), "line 4: 'Left' .* is spelled 'left' by the sim"),
        ("time,hit,side\n1,1,left\n", r"(?s)columns are time, hit, side.*in counts.*KeyError"),
    ],
)
def test_what_would_be_miscounted_is_refused(observe, text, message):
    with pytest.raises(InputError, match=message):
        observe(text)


def test_a_trial_number_is_not_averaged_in_where_simulators_return_a_bare_array(observe):
    with pytest.raises(InputError, match=r"an array of 1 column, but .* has trial, rt"):
        observe("trial,rt\n1,0.5\n2,1.5\n", "bare", "mean")
    assert observe("rt\n0.5\n1.5\n1\n", "bare", "mean").values == {"mean": 1}


def test_a_crashing_simulator_is_left_to_the_run_unless_its_form_matters(observe):
    assert observe("rt\n1\n3\n", "crashing", "mean").values == {"mean": 2}
    with pytest.raises(InputError, match=r"needed to see its data's form.*Segmentation fault"):
        observe(CLEAN, "crashing", "spread")


def test_data_that_gives_nothing_is_refused(observe):
    with pytest.raises(InputError, match=r"only NaN for .*line 3 has an empty cell"):
        observe(CLEAN.replace("2,0", ",0"), summary="spread")


def test_a_gap_and_another_length_are_said_beside_every_factor(observe, client):
    observe(CLEAN + ",1,left\n")
    bayesweep.run(study("columns", "counts"), "run", client=client)
    finding = Path("run/report.html").read_text().partition("Caveats")[0]
    assert "pilot.csv has 4 rows" in finding
    notes = bayesweep.open_run("run").compare().bayes_factors.note
    assert len(notes) == 4
    assert notes.str.contains(
        "without rt, for which `summary` gives NaN (line 5", regex=False
    ).all()
    assert notes.str.contains("has 4 rows, but the first dataset of a has 3").all()


def test_a_column_stays_words_where_the_simulators_give_words(observe):
    assert observe("said\ntrue\ntrue\nfalse\n", "worded", "agreed").values == {"agreed": 2}
