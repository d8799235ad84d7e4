"""Reading a long table of trials."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesweep import InputError, Study
from bayesweep.data.trials import Trials, plain
from projects import plan_of

TABLE = """
    person,arm,phase,level,correct,rt
    007,drug,demo,1,oops,0.9
    007,drug,learn,1,1,0.5
    7,placebo,learn,1,0,0.6
    007,,test,2,0,0.7
    7,placebo,test,2,1,0.4
    8,drug,test,2,,
    8,drug,test,3,1,0.3
"""
STUDY = """
    draws: 1
    summary: m.py:summarise
    models: {a: {simulator: m.py:guess}}
    data:
      file: trials.csv
      by: person
      responses: [correct]
      outcomes: rt
      no_response: skip
      where: phase != 'demo'
      group: arm
"""


@pytest.fixture
def participants(project):
    project.write("m.py", "def guess(rng, trials): ...\ndef summarise(data): ...")
    project.write("trials.csv", TABLE)

    def read(more="", **changes):
        project.write("study.yaml", STUDY + f"      {more}\n")
        overrides = {f"data.{key}": value for key, value in changes.items()}
        return plan_of(Study.load("study.yaml", overrides)).participants

    return read


def test_each_name_as_typed_is_a_participant_with_their_trials_in_order(participants):
    people = participants(scored="phase == 'test'")
    assert [(p.name, p.group) for p in people] == [("007", "drug"), ("7", "placebo"), ("8", "drug")]
    assert people[0].trials.table.correct.tolist() == [1, 0]
    assert people[0].trials.scored.tolist() == [False, True]
    # Someone else's gap does not turn these into floats.
    assert [p.trials.table.correct.dtype.kind for p in people] == ["i", "i", "f"]


def test_equal_designs_share_a_key(participants):
    designs = participants().designs
    assert designs["007"].key == designs["7"].key != designs["8"].key
    assert designs["007"].design_columns == ["phase", "level"]


@pytest.mark.parametrize(("typed", "left"), [("[007]", "7"), ("007", "7"), ("[7]", "007")])
def test_excluded_names_are_read_as_typed(participants, typed, left):
    assert [p.name for p in participants(f"exclude: {typed}")] == [left, "8"]


def test_a_pattern_takes_files_in_the_order_of_their_numbers(participants, project):
    for session in (10, 2):
        project.write(f"lab/s{session}.csv", f"Person;Correct;level;rt\nann;TRUE;{session};0,5\n")
    (ann,) = participants(file="lab/*.csv", where=None, group=None)
    assert ann.trials.table.level.tolist() == [2, 10]
    assert ann.cautions == ["ann is in s2.csv and s10.csv, whose trials are joined"]
    people = participants(file=["lab/s2.csv", "lab/s1*"], by=None, where=None, group=None)
    assert [(p.name, p.cautions) for p in people] == [("s2", []), ("s10", [])]


def test_files_may_spell_a_design_column_in_another_case(participants, project):
    project.write("lab/a.csv", "person,correct,rt,level\nann,1,1,2\n7,1,1,2\n8,1,1,2\n")
    project.write("lab/b.csv", "person,correct,rt,Level\nbob,0,1,2\n")
    found = participants(file="lab/*.csv", where=None, group=None)
    assert found.design_columns == ["level"] and not found.unreadable
    assert found.designs["ann"].key == found.designs["bob"].key


def test_a_faulty_column_is_left_out_unless_it_is_needed(participants, project):
    project.edit("trials.csv", "test,3", "test,x")
    assert participants().design_columns == ["phase"]
    assert "line 8: 'x' in column 'level'" in participants().unreadable[0]
    with pytest.raises(InputError, match="line 8: 'x' in column 'level'"):
        participants(scored="level > 1")


@pytest.mark.parametrize(
    ("edit", "changes", "message"),
    [
        (None, {"by": "persons"}, r"trials.csv, line 1: there is no column 'persons'.*'person'"),
        (None, {"responses": ["corect"]}, r"line 1: there is no column 'corect'.*'correct'"),
        (None, {"responses": []}, "data.responses: is required, since 'a' takes `trials`"),
        (None, {"outcomes": ["correct"]}, "'correct' is already under `responses`"),
        (None, {"exclude": [9]}, "data.exclude.0: there is no dataset '9'"),
        (None, {"exclude": ["007", 7, 8]}, "leaves no dataset"),
        (None, {"file": "people/*.csv"}, r"no file in .* matches people/\*.csv"),
        (None, {"where": "phaze == 'test'"}, "'phaze' is not a column.*'phase'"),
        (None, {"where": "phase != 'dmeo'"}, "no row has the value 'dmeo'.*'demo'"),
        (None, {"where": None}, "line 2: 'oops' in column 'correct'"),
        (None, {"scored": "level == 1"}, r"keeps no row of '8' \(.*trials.csv, line 7\)"),
        (None, {"grup": "arm"}, "unknown key.*'group'"),
        (("\n8,drug,test,3", "\n,drug,test,3"), {}, "line 8: '' in column 'person' names no"),
        (("\n8,drug,test,3", "\nNA,drug,test,3"), {}, "line 8: 'NA' in column 'person' names no"),
        (("8,drug,test,3", "8,none,test,3"), {}, "line 8: '8' changes from 'drug' to 'none'"),
        (("8,drug", "8,"), {}, "line 7: '8' has none"),
        (("8,drug", "8,all"), {}, "'all' stands for everyone"),
        (("3,1,0.3", "3,,"), {}, "line 7: '8' has no response"),
    ],
)
def test_a_mistake_names_its_place_and_cause(participants, project, edit, changes, message):
    if edit:
        project.edit("trials.csv", *edit)
    with pytest.raises(InputError, match=message):
        participants(**changes)


CELLS = [st.booleans(), st.integers(-9, 9), st.floats(), st.sampled_from(["a", "b", np.nan])]


@given(st.tuples(*[st.lists(cell, min_size=3, max_size=3) for cell in CELLS]))
def test_stored_trials_come_back_the_same(columns):
    table = pd.DataFrame(
        {n: plain(np.array(c, object)) for n, c in zip("wxyz", columns, strict=True)}
    )
    trials = Trials(table, ("x",), ("y",), np.array(columns[0]))
    again = Trials.from_parquet(trials.to_parquet())
    pd.testing.assert_frame_equal(again.table, table)
    assert again.key == trials.key


def test_psychopys_headers_and_its_word_for_a_miss(participants, project):
    rows = (
        "Person,arm,phase,key_resp.keys,RT (s)",
        "1,a,x,left,1",
        "1,a,x,None,None",
        "1,a,x,up,2",
        "1,a,demo,up,3",
    )
    project.write("trials.csv", "\n".join(rows))
    (person,) = participants(responses="key_resp_keys", outcomes="rt_s")
    assert person.trials.table["key_resp_keys"].isna().tolist() == [False, True, False]
    assert person.trials.table["rt_s"].sum() == 3
    cautions = plan_of(
        Study.load("study.yaml", {"data.responses": "key_resp_keys", "data.outcomes": []})
    ).cautions
    assert cautions == ["'None' under 'key_resp_keys' is taken as no response"]
