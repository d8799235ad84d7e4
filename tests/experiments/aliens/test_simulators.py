import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep.experiments import aliens

FLAT = {"alpha": 0.5, "beta": 5, "forget": 0.1}
HEADER = "participant,phase,context,stimulus\n"


def simulate(**changes):
    return pd.DataFrame(aliens.flat(np.random.default_rng(0), **FLAT | changes))


def test_defaults_are_those_of_the_aliens_study(model, parameters_at):
    given = parameters_at("aliens", model, "A")
    free = {name: value for name, value in given.items() if name.startswith(tuple(FLAT))}
    full, brief = (
        getattr(aliens, model)(np.random.default_rng(0), **each) for each in (given, free)
    )
    assert len(free) < len(given)
    assert pd.DataFrame(full).equals(pd.DataFrame(brief))


def test_constants_and_arrays_give_the_same_datasets():
    arrays = {
        "alpha": np.full(70, 0.5),
        "q_init": np.full(70, 1.67),
        "test_rules": np.full(70, "paper"),
    }
    found = simulate(size=70)
    assert found.shape == (70, 12)
    assert (found.dtypes == np.float64).all()
    assert not found.duplicated().any()
    assert found.equals(simulate(**arrays))


def test_a_row_does_not_depend_on_its_neighbours():
    beta, rules = np.full(70, 5.0), np.full(70, "paper", dtype=object)
    beta[1::2], rules[1::4] = 1000, "published"
    assert simulate(size=70)[::2].equals(simulate(beta=beta, test_rules=rules)[::2])


def test_varying_rules_keep_the_bayesian_preferences_in_every_block(parameters_at):
    parameters = parameters_at("aliens", "bayesian", "A") | {"test_rules": np.full(2, "paper")}
    assert np.isnan(aliens.bayesian(np.random.default_rng(0), **parameters)["preference_gap"]).all()


def test_equal_shares_are_equal_floats():
    found = simulate(size=128)
    for name, total in {
        "perseveration": 182,
        "reactivation_slope": 468,
        "preference_gap": 6630,
    }.items():
        assert (found[name] == (found[name] * total).round() / total).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": np.array([0.5, 1.5])}, "alpha must be a number from 0 to 1, not 1.5"),
        ({"forget": np.nan}, "forget must be a number from 0 to 1, not nan"),
        ({"beta": np.inf}, "beta must be a number from 0 to 1e+09, not inf"),
        ({"reward_noise": -1}, "reward_noise must be a number from 0 to 1000, not -1"),
        ({"q_init": "high"}, "q_init must be a number from -1000 to 1000, not 'high'"),
        ({"hidden_start": "fresh"}, "hidden_start must be initial or remembered, not 'fresh'"),
        (
            {"test_rules": np.array(["paper", "x"])},
            "test_rules must be paper or published, not 'x'",
        ),
        ({"alpha": np.zeros(3), "size": 4}, "one for each of 4 datasets"),
        ({"schedule": "absent.csv"}, "schedule must be a file"),
    ],
)
def test_bad_parameters_are_named(changes, message):
    with pytest.raises(bayesweep.InputError, match=re.escape(message)):
        simulate(**changes)


def test_the_bayesian_q_init_is_a_probability(parameters_at):
    with pytest.raises(bayesweep.InputError, match=r"q_init must be .* to 1, not 1\.67"):
        aliens.bayesian(None, **parameters_at("aliens", "bayesian", "A"), q_init=1.67)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,learning,0,0\n1,learning,3,0", "context is '3' in row 2"),
        ("1,learning,0,-1", "stimulus is '-1' in row 1"),
        ("1,learning,0.5,1", "context is '0.5'"),
        ("1,learning,0,1\n1,learning,0,", "stimulus is empty"),
        ("1,learning,0,1\n,learning,0,1", "participant is empty"),
        ("1,mixed,0,1", "phase is 'mixed'"),
        ("1,learning,0,1\n2,hidden,0,1", "participant 2 has no learning trials"),
        ("1,hidden,0,1\n1,learning,0,1", "a learning trial after a hidden one"),
        ("".join(f"{n},learning,0,1\n" for n in range(2001)), "the limit is 2,000"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_schedules_are_refused(rows, message, tmp_path):
    (tmp_path / "bad.csv").write_text(HEADER + rows)
    with pytest.raises(bayesweep.InputError, match=f"bad.csv.*{message}"):
        simulate(schedule=tmp_path / "bad.csv")


def test_participants_may_be_interleaved_and_headers_untidy(odd_schedule, tmp_path):
    table = pd.read_csv(odd_schedule)
    table = table.iloc[np.argsort(table.groupby("participant").cumcount(), kind="stable")]
    table.rename(columns=lambda name: f" {name.title()}").to_csv(
        tmp_path / "mixed.csv", index=False
    )
    assert simulate(schedule=tmp_path / "mixed.csv").equals(simulate(schedule=odd_schedule))


def test_an_edited_schedule_is_read_again(tmp_path):
    path = tmp_path / "schedule.csv"
    path.write_text(HEADER + "1,learning,0,0\n")
    assert "hidden_accuracy" not in simulate(schedule=path)
    path.write_text(HEADER + "1,learning,0,0\n1,hidden,0,0\n")
    assert "hidden_accuracy" in simulate(schedule=path)


def test_workers_do_not_import_the_analysis():
    script = "import sys, bayesweep.experiments.aliens.panels; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bayesweep.experiments.aliens.simulators" in imported
    assert not {"matplotlib", "pandas", "sklearn", "statsmodels"} & set(imported)
