"""Tables as labs save them: names, paths, codes for a gap, labels and abandoned sessions."""

from pathlib import Path

import pytest

from bayesweep import InputError
from lab_tables import column, read

BY_PATH = {"file": "{participant_id}/func/*_events.tsv", "by": "participant_id"}


@pytest.fixture
def bids(project):
    for person, choice in ("sub-01", 1), ("sub-02", 0):
        for run in 10, 2:
            events = f"onset\tchoice\tcue\n0.0\t{choice}\tr{run}\n4.0\tn/a\tn/a\n"
            project.write(f"{person}/func/{person}_task-pick_run-{run}_events.tsv", events)
    people = "participant_id\tgroup\tage\nsub-02\tpatient\tn/a\nsub-01\tcontrol\t31\n"
    project.write("participants.tsv", people)
    return project


def test_a_pattern_names_participants_and_a_table_describes_them(bids):
    plan = read(bids, **BY_PATH, people="participants.tsv", group="group", sees="age")
    assert column(plan) == {"sub-01": [1, None, 1, None], "sub-02": [0, None, 0, None]}
    assert column(plan, "cue")["sub-01"] == ["r2", None, "r10", None]
    assert column(plan, "age") == {"sub-01": [31] * 4, "sub-02": [None] * 4}
    first, second = plan.participants
    assert (first.group, second.group, first.cautions) == ("control", "patient", [])
    assert second.place(3).endswith("sub-02_task-pick_run-10_events.tsv, line 3")
    older = read(bids, **BY_PATH, people="participants.tsv", where="age > 30")
    assert list(column(older)) == ["sub-01"]


def test_a_name_may_stand_twice_in_a_pattern(bids):
    pattern = "**/{person}/func/{person}_*_run-{run}_events.ts[v]"
    assert column(read(bids, file=pattern), "run")["sub-02"] == [2, 2, 10, 10]
    bids.write("sub-01/func/sub-02_task-pick_run-3_events.tsv", "choice\n1\n")
    with pytest.raises(InputError, match=r"run-3_events.tsv has two different values"):
        read(bids, file=pattern)


@pytest.mark.parametrize(
    ("files", "people"),
    [
        (
            "sub-01/sub-01_run-1.csv sub-01/sub-01_run-2.csv sub-02/sub-02_run-1.csv",
            2,
        ),
        ("ann_day1.csv ann_day2.csv bob_day1.csv", 2),
        ("pre/p1.csv post/p1.csv pre/p2.csv", 2),
    ],
)
def test_sessions_are_not_taken_for_people(project, files, people):
    for name in files.split():
        project.write(name, "choice\n1\n")
    with pytest.raises(InputError, match="look like one participant's files") as refusal:
        read(project, file="**/*.csv", by=None)
    pattern = str(refusal.value).split('"')[1]
    assert len(column(read(project, file=pattern, by="participant_id"))) == people


@pytest.mark.parametrize("files", ["run1 run2", "p1_day1 p2_day1", "old/ann young/bob young/cy"])
def test_files_of_different_people_need_no_pattern(project, files):
    for name in files.split():
        project.write(f"p1/{name}.csv", "choice\n1\n")
    assert len(column(read(project, file="**/*.csv", by=None))) == len(files.split())


def test_a_path_that_is_in_doubt_is_refused(project):
    project.write("sub_01_a.csv", "person,choice\n1,1\n")
    project.write("sub_02_a.csv", "person,choice\n3,1\n")
    with pytest.raises(InputError, match="could be 'sub' or 'sub_01'"):
        read(project, file="{person}_*.csv")
    with pytest.raises(InputError, match="line 2: '3' in column 'person' is '02' by the file's"):
        read(project, file="sub_{person}_*.csv")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sub-02", "sub-2", r"line 2: 'sub-02' has no row in .*Did you mean 'sub-2'"),
        ("sub-02", "sub-01", "participants.tsv, line 3: 'sub-01' is also on line 2"),
        ("patient", "n/a", "participants.tsv, line 2: 'sub-02' has none"),
        ("patient", "Control.", "'sub-02' is in 'Control.', but 'sub-01' is in 'control'"),
        ("n/a", "old", "participants.tsv, line 2: 'old' in column 'age' is not a number"),
        ("participant_id", "id", "people: .*no column 'participant_id'"),
    ],
)
def test_a_slip_in_the_table_of_people_is_refused(bids, old, new, message):
    bids.edit("participants.tsv", old, new)
    with pytest.raises(InputError, match=message):
        read(bids, **BY_PATH, people="participants.tsv", group="group", sees="age")


def test_the_two_tables_must_agree_and_someone_without_trials_is_named(project):
    project.write("people.csv", "person,arm\na,drug\nb,drug\nc,none\n")
    plan = read(project, "person,arm,choice a,,1 b,drug,0", people="people.csv", group="arm")
    assert plan.cautions == ["people.csv lists c, who have no trials"]
    with pytest.raises(InputError, match=r"line 3: 'none' in column 'arm' is 'drug' by people.csv"):
        read(project, "person,arm,choice a,,1 b,none,0", people="people.csv", group="arm")


def test_an_accent_may_be_spelled_either_way(project):
    project.write("people.csv", "person,arm\nZo\u00eb,drug")
    plan = read(project, "person,choice Zoe\u0308,1 Zo\u00eb,0", people="people.csv")
    assert column(plan, "arm") == {"Zo\u00eb": ["drug", "drug"]}


def test_several_columns_make_one_name(project):
    table = "arm,person,choice drug,1,1 none,1,0 drug,2,1"
    plan = read(project, table, by=["arm", "person"], group="arm", exclude=["drug_2"])
    assert column(plan) == {"drug_1": [1], "none_1": [0]}
    assert [each.group for each in plan.participants] == ["drug", "none"]
    with pytest.raises(InputError, match=r"say `by: \[arm, person\]`"):
        read(project, group="arm")
    with pytest.raises(InputError, match=r"line 3: \['a', 'b_c'\] is hard to tell from"):
        read(project, "arm,person,choice a_b,c,1 a,b_c,0", by=["arm", "person"])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("p7 P7 p8", "line 3: 'P7' is hard to tell from 'p7'"),
        ("p7 p8 p_7", "line 4: 'p_7' is hard to tell from 'p7'"),
        ("7 8 7.0", "line 4: '7.0' is hard to tell from '7'"),
        ("anna anna anna ana anna anna bob", "line 5: 'ana' occurs only here, amid .*'anna'"),
        ("a Person b", "line 3: 'Person' in column 'person' is the column's header"),
        ("a n/a b", "line 3: 'n/a' in column 'person' names no participant"),
    ],
)
def test_a_slip_in_a_name_is_refused(project, names, message):
    with pytest.raises(InputError, match=message):
        read(project, ["person,choice", *(f"{name},1" for name in names.split())])


@pytest.mark.parametrize("names", ["1_11 11_1 1-1 11", "a b a b a b", "a a b b a a"])
def test_different_people_may_be_alike_and_take_turns(project, names):
    plan = read(project, ["person,choice", *(f"{name},1" for name in names.split())])
    assert set(column(plan)) == set(names.split())


def test_files_may_be_joined_end_to_end(project):
    plan = read(project, "person;choice;rt a;1;0,5 \ufeffperson;choice;rt b;0;1,250")
    assert column(plan, "rt") == {"a": [0.5], "b": [1.25]}
    assert "repeats its header, first on line 3" in plan.cautions[0]
    with pytest.raises(InputError, match="line 3: is another header"):
        read(project, "person,choice,rt a,1,1 person,rt,choice b,1,0")


@pytest.mark.parametrize("where", ["person != '007'", "person != 007", "person in [008, '009']"])
def test_where_takes_a_name_as_typed(project, where):
    plan = read(project, "person,choice 007,1 008,1 009,0", where=where)
    assert (list(column(plan)), plan.cautions) == (["008", "009"], [])


def test_someone_whom_where_removes_is_named(project):
    plan = read(project, "person,choice,rt 007,1,0.5 009,0,0.1", where="rt > 0.2")
    assert plan.cautions == ["`where` keeps no trial of 009, so they are left out"]


STAGES = "person,stage,choice a,START, a,1,0 a,2,1 a,cross, a,1,0 a,2.0,1 a,cross,"


@pytest.mark.parametrize(
    ("where", "choices"),
    [
        ("stage == 2", [1, 1]),
        ("stage > 1", [1, 1]),
        ("not stage % 2 == 1", [1, 1]),
        ("stage != 'cross'", [None, 0, 1, 0, 1]),
        ("stage not in ['START', 'cross', 1]", [1, 1]),
    ],
)
def test_where_removes_labels_from_among_numbers(project, where, choices):
    assert column(read(project, STAGES, where=where)) == {"a": choices}


def test_a_word_that_would_decide_on_a_trial_is_refused(project):
    table = "person,phase,rt,choice a,demo,slow,1 a,test,0.5,0 a,test,9,1"
    plan = read(project, table, where="phase == 'test' and rt < 5", sees="rt")
    assert column(plan, "rt") == {"a": [0.5]}
    with pytest.raises(InputError, match=r"line 2: 'slow' in column 'rt'.*and rt != 'slow'"):
        read(project, where="rt < 5")
    assert column(read(project, where="rt < 5 and rt != 'slow'")) == {"a": [0]}


def test_two_columns_are_equal_in_their_words_and_their_numbers(project):
    table = "person,key,right,choice a,1,1.0,1 a,space,space,1 a,2,space,0 a,,,0"
    assert column(read(project, table, where="key == right")) == {"a": [1, 1]}


CODED = "person,choice,rt a,1,-1 a,-1.0,0.5 a,Timeout,999 a,0,0.7"


def test_missing_codes_match_as_numbers_or_words(project):
    plan = read(project, CODED, missing=[-1, "timeout"])
    assert column(plan) == {"a": [1, None, None, 0]}
    assert column(plan, "rt") == {"a": [-1, 0.5, 999, 0.7]}
    missing = {"choice": ["-1", "Timeout"], "rt": [-1, 999]}
    assert column(read(project, missing=missing), "rt") == {"a": [None, 0.5, None, 0.7]}
    assert column(read(project, missing=missing, where="rt < 5")) == {"a": [None, 0]}
    assert column(read(project, missing=missing, where="choice != -1")) == {"a": [1, None, 0]}
    with pytest.raises(InputError, match=r"missing: there is no column 'chioce'.*'choice'"):
        read(project, missing={"chioce": [-1]})


@pytest.mark.parametrize("spelled", ["Probe_ACC", "Probe.ACC"])
def test_eprimes_flags_are_no_header(project, spelled):
    lines = [
        "STRING INTEGER INTEGER INTEGER",
        "EXPNAME SUBJECT VARIABLE VARIABLE",
        "1 1 2 2",
        "ExperimentName Subject Probe.ACC Probe.RT",
        "demo 7 0 400",
        "demo 7 1 380",
    ]
    table = [line.replace(" ", "\t") for line in lines]
    plan = read(project, table, by="Subject", response="Probe_ACC", responses=[spelled])
    assert column(plan, "Probe_ACC") == {"7": [0, 1]}


@pytest.mark.parametrize("keys", [{}, {"by": None}, {"by": None, "exclude": ["p2", "p3"]}])
def test_abandoned_sessions_are_named_and_left_out(project, keys):
    for name, text in {"p1": "person,choice\np1,1", "p2": " \r\n", "p3": "person,choice"}.items():
        project.write(f"data/{name}.csv", text)
    plan = read(project, file="data/*.csv", **keys)
    assert column(plan) == {"p1": [1]}
    assert plan.cautions == ["these files have no trials, and are left out: p2.csv, p3.csv"]
    with pytest.raises(InputError, match="no rows below it"):
        read(project, file="data/p[23].csv", **keys)


@pytest.mark.parametrize("by", ["person", None])
def test_a_session_that_broke_off_can_be_excluded(project, by):
    project.write("data/p1.csv", "person,choice\np1,1")
    project.write("data/p2.csv", "person,consent\np2,no")
    with pytest.raises(InputError, match=r"p2.csv, line 1: there is no column 'choice'"):
        read(project, file="data/*.csv", by=by)
    assert column(read(project, file="data/*.csv", by=by, exclude="p2")) == {"p1": [1]}


@pytest.mark.parametrize(
    ("file", "keys", "people"),
    [
        ("learning/trials.csv", {"response": "correct", "sees": "block"}, 27),
        ("iowa/ahn.csv", {"group": "group"}, 129),
        ("iowa/busemeyer.csv", {}, 30),
        ("multisensory/trials.csv", {"response": "response"}, 11),
    ],
)
def test_real_tables_load_without_a_question(project, file, keys, people):
    if not (path := Path(__file__).parents[3] / "shared" / file).is_file():
        pytest.skip(f"needs {file} in ../shared")
    assert len(read(project, file=path, by="participant", **keys).participants) == people
