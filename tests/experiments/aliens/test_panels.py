"""The example datasets come from the run's own draws, constants, schedule and observed values."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep.experiments import aliens
from bayesweep.experiments.aliens import examples, panels
from bayesweep.experiments.aliens.numbering import schedule_of
from experiments.aliens.people import people

OBSERVED = {"switch_accuracy": 0.3, "perseveration": 0.4, "action_value_effect": 0.3}
UNIT = {"prior": "uniform", "low": 0, "high": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory, client):
    """Moved after it ran, and without the schedule's original."""
    folder = tmp_path_factory.mktemp("panels")
    schedule_of(people(0, count=3, length=12)).to_csv(folder / "own.csv", index=False)
    shared = {"beta": 7, "forget": UNIT, "schedule": {"file": str(folder / "own.csv")}}
    flat = "bayesweep.experiments.aliens:flat"
    rules = {"q_init": 1.1, "test_rules": "published"}
    models = {
        "_mine $x^$": {"simulator": flat, "parameters": shared | rules | {"alpha": UNIT}},
        "asleep": {
            "simulator": flat,
            "draws": 3,
            "parameters": shared
            | {"alpha": 0, "hidden_start": {"grid": ["initial", "remembered"]}},
        },
    }
    study = bayesweep.Study(seed=5, draws=400, models=models, observed=OBSERVED)
    bayesweep.run(study, out=folder / "first", client=client, report=False)
    shutil.move(folder / "first", folder / "moved")
    (folder / "own.csv").unlink()
    return bayesweep.open_run(folder / "moved")


def test_the_example_is_a_dataset_at_the_medians_of_the_kept_draws(run):
    kept = run.table("_mine $x^$")
    for name, value in OBSERVED.items():
        kept = kept[kept[name].between(0.5 * value, 1.5 * value)]
    medians = kept[["alpha", "forget"]].median().to_dict()
    example = examples.examples(run)[0]
    assert (example.searched, example.kept, example.medians) == (400, len(kept), medians)
    assert 10 < example.kept < 200

    [schedule] = (run.path / "inputs").rglob("own.csv")
    settings = {"beta": 7, "q_init": 1.1, "test_rules": "published", "schedule": schedule}
    wanted = pd.DataFrame(aliens.flat(np.random.default_rng(5), **medians, **settings)).iloc[0]
    assert example.dataset().statistics == wanted.to_dict()

    # The curves are of that same dataset.
    behaviour = example.behaviour()
    accuracy = behaviour.accuracy("hidden", "trial")["accuracy"].loc[:4]
    assert accuracy @ [-1.5, -0.5, 0.5, 1.5] == pytest.approx(wanted["reactivation_slope"])
    learning = behaviour.accuracy("learning", "showing")["accuracy"]
    assert learning.mean() == pytest.approx(wanted["learning_accuracy"])
    novel = behaviour.novel
    assert (novel[0, 0] + novel[3, 2]) / 4 == pytest.approx(wanted["novel_no_task_set"])


def test_the_panels_say_when_no_draw_is_kept(run):
    assert panels.example_draws(run).loc["Draws kept", "asleep"] == "none, so no example"
    figure = panels.example_statistics(run)
    assert figure.get_suptitle().startswith("No example for asleep")
    assert [bar.get_height() for bar in figure.axes[0].patches[:2]] == [0.3, 0.4]
    panels.example_behaviour(run).savefig(io.BytesIO(), format="svg")


def test_only_the_first_draws_of_a_large_run_are_read(run, monkeypatch):
    monkeypatch.setattr(examples, "MOST_DRAWS", 100)
    assert examples.examples(run)[0].searched == 100


@pytest.mark.slow
def test_the_published_study_keeps_the_draws_that_the_authors_did(parameters_at):
    """They kept 290 of 50,000, and an independent simulator about 230."""
    rng, size = np.random.default_rng(0), 25_000
    parameters = parameters_at("aliens-published", "hierarchical", "prior", rng, size)
    found = pd.DataFrame(aliens.hierarchical(rng, **parameters))
    human = pd.Series([0.308, 0.412, 0.132, 0.612, 0.545, 0.028, 0.189], examples.SELECTING)
    _, kept = examples._select(found, human, examples.TOLERANCE["hierarchical"])
    assert 75 < kept.sum() < 155
    authors = {"alpha": 0.5, "forget": 0.46, "alpha_ts": 0.3, "forget_ts": 0.19}
    medians = {name: np.median(parameters[name][kept]) for name in authors}
    assert medians == pytest.approx(authors, abs=0.15)
