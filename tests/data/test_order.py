"""Sorting trials, and asking where their numbers disagree with the rows' order."""

import numpy as np
import pytest

from bayesweep import InputError
from lab_tables import column, read

TRIALS = list(range(1, 41))
SHUFFLED = np.random.default_rng(0).permutation(TRIALS).tolist()


def table(**columns):
    rows = (",".join(map(str, ["a", 1, *row])) for row in zip(*columns.values(), strict=True))
    return [",".join(["person", "choice", *columns]), *rows]


@pytest.mark.parametrize("header", ["trial", "Durchgang"])
@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        (sorted(TRIALS, key=str), "line 13: .* from 19 to 2 for 'a'"),
        (TRIALS[::-1], "line 3: .* from 40 to 39"),
        (sorted(TRIALS, key=lambda n: n % 3 > 0), "line 15: .* from 39 to 1"),
    ],
)
def test_rows_out_of_order_are_asked_about_and_then_sorted(project, header, numbers, message):
    with pytest.raises(InputError, match=f"{message}.*`order: {header}`"):
        read(project, table(**{header: numbers}))
    plan = read(project, order=header, scored=f"{header} > 30")
    (person,) = plan.participants
    assert column(plan, header) == {"a": TRIALS}
    assert person.trials.scored.tolist() == [n > 30 for n in TRIALS]
    assert person.place(4).endswith(f"trials.csv, line {numbers.index(5) + 2}")
    assert column(read(project, order=[]), header) == {"a": numbers}
    assert column(read(project, sees=header), header) == {"a": numbers}


@pytest.mark.parametrize("header", ["trial", "TrialNr", "trials.thisN", "trial index"])
def test_a_shuffled_counter_is_known_by_its_header(project, header):
    with pytest.raises(InputError, match="not in the order of the trials"):
        read(project, table(**{header: SHUFFLED}))


def test_a_restart_needs_a_column_that_accounts_for_it(project):
    rows = table(cue=SHUFFLED, arm=[1] * 20 + [2] * 20, trial=TRIALS[:20] * 2)
    advice = r"`order: \[arm, trial\]`.*`by: \[arm, person\]`"
    for keys in {}, {"sees": "cue"}:
        with pytest.raises(InputError, match=f"line 22: 'trial' goes from 20 to 1.*{advice}"):
            read(project, rows, **keys)
    for keys in {"sees": "arm"}, {"order": "arm"}, {"order": ["arm", "trial"]}:
        assert column(read(project, **keys), "cue") == {"a": SHUFFLED}
    assert list(column(read(project, by=["arm", "person"]))) == ["1_a", "2_a"]
    with pytest.raises(InputError, match=r"line 22: 'a' has trial 1 again, as in .*line 2"):
        read(project, order="trial")


def test_a_models_column_does_not_account_for_rows_sorted_by_it(project):
    numbers = sorted(TRIALS, key=lambda n: n % 2)
    with pytest.raises(InputError, match="from 40 to 1"):
        read(project, table(trial=numbers, side=[n % 2 for n in numbers]), sees="side")


@pytest.mark.parametrize(
    "columns",
    [
        {"number": SHUFFLED, "trial_type": SHUFFLED, "trials.thisIndex": SHUFFLED},
        {"stimulus": TRIALS[:20] * 2, "position": [1, 2, 3, 4] * 10},
        {"trial": [n * n for n in TRIALS], "countdown": TRIALS[::-1]},
        {"trial": sorted(TRIALS[:20] * 2)},
        {"trial": ["", *TRIALS[:20], *TRIALS[:20]], "trial_total": ["", *TRIALS]},
        {"onset": [4 * n for n in TRIALS[:20]] * 2},
    ],
)
def test_other_numbers_raise_no_question(project, columns):
    assert list(column(read(project, table(**columns)))) == ["a"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["run10", "run2", "run1"], [2, 1, 0]),
        (["2024-02-01", "2024-01-15", "2023-12-31"], [2, 1, 0]),
        (["training", "training", "test"], [0, 1, 2]),
    ],
)
def test_words_are_sorted_by_their_numbers_or_stay(project, cells, expected):
    assert column(read(project, table(key=cells, n=[0, 1, 2]), order="key"), "n") == {"a": expected}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["pre", "post", "pre"], "nothing says whether 'pre' or 'post'"),
        (["03/02/2024", "15/01/2024"], "nothing says whether '03/02/2024' or"),
        ([1, "", 2], "line 3: 'a' has no 'key' to sort by"),
    ],
)
def test_what_cannot_be_sorted_is_refused(project, cells, message):
    with pytest.raises(InputError, match=message):
        read(project, table(key=cells), order="key")
