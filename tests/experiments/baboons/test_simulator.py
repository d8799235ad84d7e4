from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesweep import InputError
from bayesweep.experiments.baboons import rescorla_wagner

# The real stimuli state no licence, so they are not part of the project.
REAL = Path(__file__).resolve().parents[4] / "shared" / "baboons"
EXPECTED = pd.read_csv(Path(__file__).with_name("expected.csv"))
SETTING = ["criterion", "guess", "alpha", "beta"]

QUICK = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SEEDS, RATES, GUESSES = st.integers(0, 2**32), st.floats(0, 0.5), st.floats(0, 1)


def simulate(seed=1, alpha=0.1, beta=0.1, **parameters):
    return rescorla_wagner(np.random.default_rng(seed), alpha, beta, **parameters)


def repeat(runs, **parameters):
    return pd.DataFrame([simulate(seed, **parameters) for seed in range(runs)])


@pytest.mark.skipif(not (REAL / "dan_words.txt").exists(), reason="needs the real stimuli")
@pytest.mark.parametrize(("setting", "expected"), list(EXPECTED.groupby(SETTING)))
def test_expected_values_on_the_real_stimuli(setting, expected):
    lists = {"words": REAL / "dan_words.txt", "nonwords": REAL / "dan_nonwords.txt"}
    ours = repeat(400, **dict(zip(SETTING, setting, strict=True)), **lists)
    for row in expected.itertuples():
        standard_error = row.sd * np.sqrt(1 / row.runs + 1 / len(ours))
        assert abs(ours[row.statistic].mean() - row.mean) <= 4 * standard_error, row.statistic
        assert ours[row.statistic].std() == pytest.approx(row.sd, rel=0.2), row.statistic


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_the_stand_in_behaves_like_the_real_stimuli(rate):
    as_written = repeat(30, alpha=rate, beta=rate).mean()
    assert 50 < as_written["words_learned"] < 70
    assert 0.64 < as_written["accuracy"] < 0.68
    for parameters in ({"criterion": "prediction"}, {"guess": 0}):
        assert simulate(alpha=rate, beta=rate, **parameters)["words_learned"] == 307
    assert simulate(alpha=rate, beta=rate, guess=0)["accuracy"] > 0.88


@QUICK
@given(SEEDS, RATES, RATES, GUESSES)
def test_alpha_and_beta_are_interchangeable(seed, alpha, beta, guess):
    np.testing.assert_equal(
        simulate(seed, alpha, beta, guess=guess), simulate(seed, beta, alpha, guess=guess)
    )


@QUICK
@given(SEEDS, RATES, GUESSES, st.sampled_from(["response", "prediction"]))
def test_guessing_caps_accuracy(seed, alpha, guess, criterion):
    result = simulate(seed, alpha, 0.3, guess=guess, criterion=criterion)
    cap = 1 - guess / 2
    assert result["accuracy"] <= cap + 4.5 * np.sqrt(cap * (1 - cap) / 50_000)
    halves = result["word_accuracy"], result["nonword_accuracy"]
    assert result["accuracy"] == pytest.approx(np.mean(halves))


@pytest.mark.parametrize("max_activation", [0.25, 3.7, 100])
def test_lambda_changes_no_choice(max_activation):
    assert simulate(max_activation=max_activation) == simulate()


@pytest.mark.parametrize("parameters", [{"alpha": 0, "guess": 0}, {"guess": 1}])
def test_without_learning_or_with_only_guesses_accuracy_is_chance(parameters):
    result = simulate(**parameters)
    assert result["word_accuracy"] == pytest.approx(0.5, abs=0.013)
    assert result["nonword_accuracy"] == pytest.approx(0.5, abs=0.013)
    assert result["words_learned"] == 0
    assert np.isnan(result["presentations_per_word"])


def test_presentations_when_each_word_takes_one_block():
    result = simulate(alpha=0.5, beta=0.5, guess=0, trials=300)
    assert result["words_learned"] == 3
    assert result["presentations_per_word"] == (50 + 25 + 25) / 3


def test_the_curve_rises_and_changes_no_other_statistic():
    without = simulate(guess=0)
    result = simulate(guess=0, curve_points=20)
    curve = result.pop("accuracy_curve")
    assert result == without
    assert curve.shape == (20,)
    assert curve.mean() == pytest.approx(result["accuracy"])
    assert curve[-1] > curve[0] + 0.02


def test_the_curve_keeps_its_length_for_any_number_of_trials():
    assert simulate(trials=100, curve_points=7)["accuracy_curve"].shape == (7,)


def test_overflowing_weights_leave_every_statistic_undefined():
    result = simulate(alpha=1, beta=1, curve_points=4)
    assert result.keys() == simulate(curve_points=4).keys()
    assert np.isnan(np.hstack(list(result.values()))).all()


@pytest.mark.parametrize("source", [np.random.Philox, np.random.MT19937])
def test_all_randomness_comes_from_rng(source):
    one, again, other = (
        rescorla_wagner(np.random.Generator(source(seed)), 0.1, 0.1) for seed in (1, 1, 2)
    )
    assert one == again != other


def test_numbers_may_arrive_in_any_type():
    typed = simulate(trials=5e4, ngram=np.int64(3), max_activation=1, guess=np.float64(0.65))
    assert typed == simulate()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("alpha", [-0.1, 1.5, np.nan, "0.1"]),
        ("beta", [2, None]),
        ("guess", [65, True]),
        ("max_activation", [0, np.inf]),
        ("criterion", ["responses", 1]),
        ("trials", [0, 150, 100.5, 10**12, np.inf]),
        ("ngram", [0, 2.5]),
        ("curve_points", [-1, True, 50_001]),
        ("words", ["words.txt"]),
        ("nonwords", [3]),
    ],
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises(InputError, match=f"^{name} must be"):
            simulate(**{name: value})
