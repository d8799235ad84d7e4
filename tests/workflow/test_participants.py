"""From a long table to each participant's evidence, and changing who is in it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesweep
from bayesweep import InputError
from projects import Project, snapshot

MODELS = """
    import numpy as np
    import bayesweep

    def coin(rng, trials):
        assert set(trials) - {"phase"} == {"level"}
        return rng.random(len(trials)) < 0.5

    @bayesweep.vectorized(block=500)
    def skilled(rng, trials, skill):
        return {"correct": rng.random((len(skill), len(trials))) < skill[:, None]}

    def blind(rng, skill):
        return {"correct": rng.random(6) < skill}

    def short(rng, trials):
        return {"correct": [1]}

    def worded(rng, trials):
        return trials.assign(correct="yes")

    def summarise(data):
        assert "rt" not in data or isinstance(data, dict)
        return {"hits": np.nansum(data["correct"])}
"""
STUDY = """
    draws: 1000
    data:
      {file: trials.csv, by: person, responses: [correct], outcomes: [rt], group: arm,
       no_response: skip}
    summary: models.py:summarise
    models:
      coin: {simulator: models.py:coin}
      skilled:
        simulator: models.py:skilled
        parameters: {skill: {prior: uniform, low: 0, high: 1}}
"""
ANSWERS = {"01": [1, 1, 1, 1, 0, 1], "02": [0, 1, 0, 1, 0, 1], "03": [1, np.nan, np.nan, 1, 1]}


def save(answers, name="trials.csv", **columns):
    rows = [
        (p, "ab"[int(p) % 2], k, c, 0.5) for p, own in answers.items() for k, c in enumerate(own)
    ]
    table = pd.DataFrame(rows, columns=["person", "arm", "level", "correct", "rt"])
    table.assign(**columns).to_csv(name, index=False)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, client):
    project = Project(tmp_path_factory.mktemp("participants"))
    project.write("models.py", MODELS)
    save(ANSWERS, project.path / "trials.csv")
    study = project.write("study.yaml", STUDY)
    return bayesweep.run(study, project.path / "run", client=client, report=False).path


@pytest.fixture
def finished(project, first_run):
    return bayesweep.open_run(shutil.copytree(first_run, project.path / "run"))


@pytest.fixture
def run(project, client):
    project.write("models.py", MODELS)
    project.write("study.yaml", STUDY)
    save(ANSWERS)

    def again(**overrides):
        study = bayesweep.Study.load("study.yaml", overrides)
        return bayesweep.run(study, "run", client=client, report=False)

    return again


def assert_exact(evidence, answers, scored=slice(None)):
    table = evidence.bayes_factors.query("model == 'skilled'").set_index("observed")
    assert list(table.index) == list(answers)
    for name, own in answers.items():
        trials, hits = np.isfinite(own[scored]).sum(), np.nansum(own[scored])
        exact = 1 / (trials + 1) / stats.binom.pmf(hits, trials, 0.5)
        found = table.loc[name]
        assert found.high / found.low < 3
        assert abs(np.log(found.bayes_factor / exact)) < np.log(found.high / found.low)  # 4 sds


@pytest.mark.slow
def test_each_participant_is_weighed_on_their_own_design(run, finished):
    assert_exact(finished.compare(), ANSWERS)
    assert finished.status()["done"] == 2 * 2 * 1000  # two of the three share a design
    assert not finished.compare().bayes_factors.note.any()
    assert_exact(run(**{"data.scored": "level > 2"}).compare(), ANSWERS, slice(3, None))


@pytest.mark.slow
def test_only_new_designs_are_simulated(run, project, finished):
    before = finished.table("skilled")
    save(ANSWERS, age=30, arm="c")
    assert run(**{"data.exclude": ["03"], "data.group": None}).table("skilled").equals(before)
    everyone = ANSWERS | {"04": [1, 0, 0, 0, 0, 0], "05": [1, 0, 1]}
    save(everyone)
    finished = run()
    after = finished.table("skilled")
    assert len(after) == 3000 and after[:2000].equals(before)
    assert_exact(finished.compare(), everyone)

    (project.path / "trials.csv").unlink()
    assert "equal the stored" in project.cli("replay", "run", "skilled", 2500).out


def test_compare_takes_other_people_and_changes_nothing(finished):
    before = snapshot(finished.path)
    assert_exact(finished.compare(exclude="02"), {k: ANSWERS[k] for k in ("01", "03")})
    save(others := {"11": [0, 0, 1, 1, 0, 0], "12": [1] * 4}, "others.csv")
    with pytest.raises(InputError, match=r"no simulations on the design.* of 12"):
        finished.compare(data="others.csv")
    assert_exact(finished.compare(data="oth*.csv", exclude=[12]), {"11": others["11"]})
    assert_exact(finished.compare(finished.observed), ANSWERS)
    with pytest.raises(InputError, match="depend on each participant's design"):
        finished.compare({"hits": 3})
    with pytest.raises(InputError, match="no dataset '2'"):
        finished.compare(exclude=[2])
    assert snapshot(finished.path) == before


@pytest.mark.slow
def test_other_data_may_lack_a_word_of_the_conditions(run):
    save(ANSWERS | {"04": [1]}, phase=["test"] * 17 + ["demo"])
    finished = run(**{"data.where": "phase != 'demo'"})
    save(others := {"11": [0, 0, 1, 1, 0, 0]}, "others.csv", phase="test")
    pd.read_csv("others.csv").rename(columns=str.upper).to_csv("others.csv", index=False)
    assert_exact(finished.compare(data="others.csv"), others)
    save(others, "others.csv", phase="Demo")
    with pytest.raises(InputError, match=r"no row has the value 'demo'.*'Demo'"):
        finished.compare(data="others.csv")


def test_the_run_writes_the_group_result_and_no_sweep(run, finished):
    written = pd.read_csv(finished.path / "group.csv")
    assert written.group.unique().tolist() == ["all", "b", "a"]
    assert written.frequency.tolist() == pytest.approx(finished.compare().group.frequency.tolist())
    page = finished.report().read_text(encoding="utf-8")
    assert "Among 3 participants" in page and "trials.csv of 3 participants (2 b and 1 a)" in page
    assert 'id="sweeps"' not in page and "grid or table points" not in page
    assert not (run(**{"data.exclude": ["01", "02"]}).path / "group.csv").exists()


def test_without_trials_everyone_shares_the_simulations(run):
    save(answers := {k: ANSWERS[k] for k in ("01", "02")})
    blind = {"models.*.simulator": "models.py:blind", "models.coin.parameters": {"skill": 0.5}}
    finished = run(**blind)
    assert finished.status()["done"] == 2000
    assert_exact(finished.compare(), answers)
    assert_exact(finished.compare(data="trials.csv"), answers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models.skilled.simulator": "models.py:blind"}, "needs an argument `trials`"),
        ({"models": {"a": {"simulator": "models.py:short"}}}, r"shape \(1,\), but there are"),
        ({"models": {"a": {"simulator": "models.py:worded"}}}, "the simulators give words"),
    ],
)
def test_a_simulator_that_does_not_fit_the_table_is_refused(run, project, changes, message):
    with pytest.raises(InputError, match=message):
        run(**changes)
    assert not (project.path / "run").exists()
