"""Tables as people bring them give the clean table's trials, or an error that names the line."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesweep
from bayesweep.experiments.aliens.numbering import schedule_of
from bayesweep.experiments.aliens.trials import CODES, read_trials
from experiments.aliens.people import people

HEADER = "participant,phase,block,trial,context,stimulus,action,left,right,chosen,rt\n"


@pytest.fixture(scope="module")
def clean():
    table = people(0, count=2, length=8).replace({"S01": "S2", "S02": "S10"})
    return table[(table["phase"] != "mixed") | (table["block"] == 1)]


@pytest.fixture(scope="module")
def as_read(clean, tmp_path_factory):
    path = tmp_path_factory.mktemp("trials") / "clean.csv"
    clean.to_csv(path, index=False)
    return read_trials(path)


@pytest.fixture
def read(tmp_path):
    def read(table, count_from=0):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "trials.csv").write_text(text)
        return read_trials(tmp_path / "trials.csv", count_from)

    return read


def assert_same(found, wanted):
    """The order of comparison and novel trials means nothing."""
    one, other = (each.dropna(subset="trial").reset_index(drop=True) for each in (found, wanted))
    assert one.equals(other)
    one, other = (each.sort_values(list(each), ignore_index=True) for each in (found, wanted))
    pd.testing.assert_frame_equal(one, other)


def running(table, by):
    return table.assign(trial=(table.groupby(by).cumcount() + 1).where(table["trial"].notna()))


def with_refreshers(table):
    refresher = table[table["phase"] == "learning"].assign(phase="Refresher 2", action=9)
    return pd.concat([refresher, table, refresher.assign(phase="practice")])


def run_on(table, by):
    return table.mask(table["phase"] != "mixed", running(table, by), axis=0)


HABITS = {
    "shuffled": lambda t: t.sample(frac=1, random_state=0),
    "capitals": lambda t: t.assign(phase=t["phase"].str.upper()).rename(columns=str.title),
    "the paper's names": lambda t: t.replace(
        {"learning": "Initial learning", "hidden": "hidden-context phase", "novel": "novel_context"}
    ),
    "refreshers": with_refreshers,
    "places from 0": lambda t: t.assign(
        block=t["block"] - 1, trial=t["trial"] - 1 * (t["phase"] != "mixed")
    ),
    "blocks through the session": lambda t: t.assign(
        block=t["block"] + 11 * (t["phase"] == "hidden")
    ),
    "trials through the session": lambda t: run_on(t, "participant"),
    "no blocks": lambda t: run_on(t, ["participant", "phase"]).drop(columns="block").iloc[::-1],
    "other columns": lambda t: t.assign(age=21, key="j"),
}


@pytest.mark.parametrize("habit", HABITS)
def test_habits_change_nothing(habit, clean, as_read, read):
    assert_same(read(HABITS[habit](clean)), as_read)


def test_the_clean_table_is_read_as_written(clean, as_read):
    wanted = clean[clean["phase"].isin(["learning", "hidden"])].replace({"S2": 1, "S10": 2})
    schedule = schedule_of(as_read)
    assert schedule.to_numpy().tolist() == wanted[list(schedule)].to_numpy().tolist()
    numbers = ["block", "trial", *CODES, "rt"]
    np.testing.assert_array_equal(as_read.sort_index()[numbers], clean[numbers])


def test_codes_from_one_need_the_option(clean, as_read, read):
    from_one = clean.assign(**{name: clean[name] + 1 for name in CODES})
    assert_same(read(from_one, count_from=1), as_read)
    with pytest.raises(bayesweep.InputError, match="give --count-from 1"):
        read(from_one)
    with pytest.raises(bayesweep.InputError, match="give --count-from 0"):
        read(clean, count_from=1)


def test_a_trial_without_a_row_returns_to_the_schedule(clean, as_read, read):
    thinned = clean[~clean["trial"].isin([1, 6])]
    assert schedule_of(read(thinned)).equals(schedule_of(as_read))
    assert read(thinned)["trial"].min() == 2


def test_a_missed_trial_has_no_time(read):
    found = read(HEADER + "a,mixed,1,1,0,0,,,,,0\na,mixed,1,2,0,1,1,,,,0.5\n")
    np.testing.assert_array_equal(found["rt"], [np.nan, 0.5])


FIRST = "S01,learning,1,1,0,0,0,,,,\n"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",learning,1,2,0,1,0,,,,", "participant is empty"),
        ("s1,learning,1,2,0,1,0,,,,", "participant is 's1'; an earlier name differs only in"),
        ("S01,lerning,1,2,0,1,0,,,,", "phase is 'lerning'"),
        ("S01,,1,2,0,1,0,,,,", "phase is empty"),
        ("S01,learning,1,2,,1,0,,,,", "context is empty"),
        ("S01,learning,1,2,0,1.5,0,,,,", "stimulus is 1.5; it must be a code from 0 to 3"),
        ("S01,learning,1,2,0,1,-1,,,,", "action is -1; it must be a code from 0 to 2, or empty"),
        ("S01,learning,1,,0,1,0,,,,", "trial is empty"),
        ("S01,learning,,2,0,1,0,,,,", "block is empty"),
        ("S01,learning,1,1,0,1,0,,,,", "trial is 1; this participant has that trial"),
        ("S01,learning,1,2,1,1,0,,,,", "context is 1; the trial before"),
        ("S01,learning,2,1,0,1,0,,,,", "block is 2; its context is that of the block before"),
        ("S01,learning,3,1,1,1,0,,,,", "block is 3; this participant has no row of the block"),
        ("S02,learning,2,1,1,1,0,,,,", "block is 2; this participant has no row of the block"),
        ("S01,learning,1,900,0,1,0,,,,", "trial is 900; most trials before it"),
        ("S01,learning,1,2,0,1,0,,,,-3", "rt is -3"),
        ("S01,comparison,,,,,,0,3,0,", "right is 3; it must be a code from 0 to 2"),
        ("S01,comparison,,,1,,,2,2,2,", "right is 2; it must differ from left"),
        ("S01,comparison,,,1,,,2,3,0,", "chosen is 0; it must be the code in left or in right"),
        ("S01,comparison,,,,,,0,1,left,", "chosen is 'left'; it must be a number"),
    ],
)
def test_a_bad_row_is_named(row, message, read):
    with pytest.raises(bayesweep.InputError, match=re.escape(f"trials.csv, line 4: {message}")):
        read(f"{HEADER}{FIRST}\n{row}\n")


def test_numbers_that_run_on_may_have_no_gap(clean, read):
    with pytest.raises(bayesweep.InputError, match="line 10: trial is 10; numbers that run on"):
        read(run_on(clean, "participant").drop(index=8))


@pytest.mark.parametrize(
    ("column", "message"), [("action", "needs a column named 'action'"), ("block", "Add a `block`")]
)
def test_a_missing_column_is_named(column, message, clean, read):
    with pytest.raises(bayesweep.InputError, match=message):
        read(clean.drop(columns=column))


def test_a_table_of_refreshers_alone_is_refused(read):
    with pytest.raises(bayesweep.InputError, match="no row's phase is one of"):
        read(HEADER + FIRST.replace("learning", "refresher"))
