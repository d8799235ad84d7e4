import json
import re

import jsonschema
import pytest

import bayesweep
from bayesweep import InputError, Study
from bayesweep.study.bundled import CONF, bundled
from bayesweep.study.json_schema import json_schema
from bayesweep.study.yaml_file import read_yaml
from projects import plan_of

MODELS = """
import bayesweep

def counts(rng, rate, n=10):
    return {"total": rng.poisson(rate, n).sum()}

def switched(rng, rate, n=True):
    return {"total": 1}

def no_rng(rate):
    return {"total": 1}

@bayesweep.vectorized
def blocks(rng, rate, n):
    return {"total": rng.poisson(rate * n)}
"""
STUDY = """\
seed: 1
draws: 100
models:
  a:
    simulator: models.py:counts
    parameters:
      rate: {prior: exponential, scale: 1}
      n: 10
observed: {total: 10}
"""
PRIOR = "{prior: exponential, scale: 1}"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60))
HUGE = "{grid: {start: 1, stop: 2, num: 100000}}"


@pytest.fixture(autouse=True)
def files(project):
    project.write("models.py", MODELS)
    project.write("study.yaml", STUDY)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("draws:", "drows:", "line 2: drows: unknown key. Did you mean 'draws'?"),
        ("draws: 100", "draws: 0", "line 2: draws: must be from 1"),
        ("draws: 100", "draws: 50,000", "line 2: draws: must be a whole number, not '50,000'"),
        ("draws: 100", "draws: 20.000", "line 2: write draws as 20_000"),
        ("seed: 1", "observed: {total: 1,25}", "line 1: observed: 1,25 could be one number or two"),
        ("seed: 1", "observed: {v: [3,5, 4]}", "line 1: observed.v: 3,5 could be one number or"),
        ("draws: 100", "draws: 1e12", "line 2: draws: must be from 1 to the limit"),
        ("draws: 100", "draws: true", "line 2: draws: must be a whole number"),
        ("draws: 100\n", "", "draws: is required"),
        ("seed: 1", "seed: -1", "line 1: seed: must not be negative"),
        ("seed: 1", "sampling: sobel", "line 1: sampling: must be 'random' or 'sobol'"),
        ("simulator:", "simulater:", "line 5: models.a.simulater: unknown key. Did you mean 'sim"),
        (
            "py:counts",
            "py:count",
            "line 5: models.a.simulator: models has no function 'count'. Did",
        ),
        ("models.py", "model.py", "model.py is not a file. Did you mean 'models.py'?"),
        ("models.py:", "no.such:", "line 5: models.a.simulator: cannot import no.such"),
        ("models.py:counts", "counts", "must look like models.py:function"),
        (":counts", ":no_rng", "no_rng(rate) must take the random generator, rng, first"),
        ("exponential", "exponental", "line 7: models.a.parameters.rate.prior: unknown prior"),
        ("scale: 1", "scale: -1", "line 7: models.a.parameters.rate.scale: must be above 0"),
        ("scale: 1", "scale: .nan", "rate.scale: must be a finite number"),
        ("scale: 1", "rate: 1", "rate.rate: unknown key"),
        (", scale: 1", "", "line 7: models.a.parameters.rate.scale: is required"),
        (PRIOR, "{prior: uniform, low: 2, high: 1}", "rate.high: must be above low"),
        (PRIOR, "{prior: integers, low: 0.5, high: 3}", "rate.low: must be a whole number"),
        (PRIOR, "{prior: scipy.gama, a: 1}", "Did you mean 'scipy.gamma'?"),
        (PRIOR, "{prior: scipy.gamma, a: -1}", "SciPy does not accept these arguments"),
        (PRIOR, "{priro: uniform}", "Did you mean 'prior'?"),
        (PRIOR, "{grid: []}", "rate.grid: must be a list of values"),
        (PRIOR, "{grid: [1, 2, 1.0]}", "holds 1 2 times"),
        (PRIOR, "{grid: {start: 0, stop: 1, num: 3, log: true}}", "start and stop above 0"),
        (PRIOR, "{file: words.txt}", "line 7: models.a.parameters.rate.file:"),
        (f"{PRIOR}\n      n: 10", f"{HUGE}\n      n: {HUGE}", "10,000,000,000 points, past the"),
        ("rate:", "rat:", "line 7: models.a.parameters.rat: counts(rng, rate, n) has no argument"),
        (f"      rate: {PRIOR}\n", "", "needs a value for 'rate'"),
        ("n: 10", "n: 0,5", "line 8: models.a.parameters.n: 0,5 is not a number"),
        ("n: 10", "n: 2020-01-01", "line 8: models.a.parameters.n: a constant is a number"),
        ("n: 10", "rate: 1", "line 8: models.a.parameters.rate: duplicate key, first given on"),
        ("      n: 10", "\tn: 10", "Use spaces, not tabs"),
        ("n: 10", "n: !!python/object/apply:os.getpid []", "line 8: is not valid YAML"),
        ("n: 10", "n: 10\n    timeout: soon", "line 9: models.a.timeout: must be a time"),
        ("n: 10", "n: 10\n    where: n > 10", "line 9: models.a.where: keeps no grid point"),
        ("n: 10", "n: 10\n    where: rate > 1", "'rate' is not a grid, table or constant"),
        ("total: 10", "total: ten", "line 9: observed.total: must be a finite number"),
        ("{total: 10}", "seen.csv", "line 9: observed: "),
        ("seed: 1", "statistics: {total: {tail: top}}", "statistics.total.tail: must be 'upper'"),
        ("seed: 1", "statistics: {total: {lable: x}}", "Did you mean 'label'?"),
        ("seed: 1", "match: [person]", "line 1: match.0: model 'a' has no grid, table or const"),
        ("seed: 1", "data: [x.csv]", "line 1: data: stands in place of `observed`"),
        ("seed: 1\n", BOMB, "aliases expand past the limit"),
        ("seed: 1", "seed: " + "[" * 19 + "1" + "]" * 19, "seed: must be"),
        ("seed: 1", "seed: " + "[" * 20 + "1" + "]" * 20, "nested past the limit of 20 levels"),
        ("seed: 1", "seed:\n" + "- " * 5000 + "1", "nested past the limit of 20 levels"),
        ("seed: 1", f"x: &x {'[' * 15}1{']' * 15}\ny: {'[' * 15}*x{']' * 15}", "nested past"),
        ("seed: 1", "seed: &x [*x]", "an alias holds itself"),
        ("seed: 1", "# " + "x" * 2**20, "is larger than the limit"),
        (STUDY, "", "is not a study"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_study_names_the_key_and_cause_and_writes_nothing(project, old, new, message):
    project.edit("study.yaml", old, new)
    with pytest.raises(InputError, match=re.escape(message)) as error:
        bayesweep.run("study.yaml")
    assert "study.yaml" in str(error.value)
    assert {path.name for path in project.path.iterdir()} == {"models.py", "study.yaml"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(:", "SyntaxError"),
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_code_that_cannot_be_imported_is_shown_with_its_line(project, code, message):
    project.write("models.py", f"import math\n{code}\n")
    with pytest.raises(InputError, match=f'(?s)models.py", line 2.*{message}'):
        plan_of(Study.load("study.yaml"))


def test_a_vectorised_simulator_of_constants_needs_size(project):
    overrides = {"models.a.simulator": "models.py:blocks", "models.a.parameters.rate": 1}
    with pytest.raises(InputError, match="needs an argument named `size`"):
        plan_of(Study.load("study.yaml", overrides))


def test_yes_and_no_are_refused_where_a_truth_value_is_meant():
    overrides = {"models.a.simulator": "models.py:switched"}
    with pytest.raises(InputError, match="would take the word 'yes' as true"):
        plan_of(
            Study.load("study.yaml", overrides | {"models.a.parameters.n": {"grid": ["yes", "no"]}})
        )


def test_numbers_and_words_are_read_as_people_mean_them(project):
    project.edit("study.yaml", "draws: 100", "draws: 50_000")
    project.edit("study.yaml", "scale: 1", "scale: 1e-3")
    project.edit("study.yaml", "n: 10", "n: {grid: [no, on, 010]}\n    timeout: 1.5h")
    text = (project.path / "study.yaml").read_text()
    (project.path / "study.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    model = plan_of(Study.load("study.yaml")).models["a"]
    assert (model.draws, model.timeout) == (50_000, 5400)
    assert model.priors["rate"].arguments == {"scale": 0.001}
    assert model.points.axes["n"].values == ("no", "on", 10)


def test_an_override_changes_one_model_though_an_alias_shares_its_parameters(project):
    project.edit("study.yaml", "  a:", "  a: &a")
    project.edit("study.yaml", "observed:", "  b.v2: *a\nobserved:")

    def sizes(overrides):
        return [
            m.constants["n"] for m in plan_of(Study.load("study.yaml", overrides)).models.values()
        ]

    assert sizes({"models.b.v2.parameters.n": 3}) == [10, 3]
    assert sizes({"models.*.parameters.n": 4}) == [4, 4]
    with pytest.raises(InputError, match=r"command line: .*no model 'c'"):
        sizes({"models.c.parameters.n": 4})
    with pytest.raises(InputError, match="command line: drows: unknown key"):
        sizes({"drows": 4})


def test_a_path_on_the_command_line_is_relative_to_the_working_directory(project):
    project.write("mine.txt", "atom\nbird\n")
    plan = plan_of(Study.load("baboons", {"models.*.parameters.words": {"file": "mine.txt"}}))
    assert plan.models["response"].files["words"].path == project.path / "mine.txt"


def test_table_headers_and_truth_values_reach_the_simulator_as_meant(project):
    project.write("points.csv", " Rate ;N\n0,5;TRUE\n1,25;FALSE\n")
    models = {"a": {"simulator": "models.py:counts", "table": "points.csv"}}
    axes = plan_of(Study(models=models)).models["a"].points.axes
    assert axes["rate"].values == (0.5, 1.25)
    assert axes["n"].array().tolist() == [True, False]
    project.write("points.csv", "rate,n\n0.5,1\n1.5,\n")
    with pytest.raises(InputError, match="line 3: 'n' is empty"):
        plan_of(Study(models=models))


def test_the_published_schema_is_current_and_judges_like_the_loader(project):
    published = json.loads((CONF / "study.schema.json").read_text())
    current = json.loads(json_schema())
    assert published["properties"].keys() == current["properties"].keys()
    assert published["$defs"]["Parameter"] == current["$defs"]["Parameter"]
    for path in [*bundled("studies").values(), *CONF.glob("starter*/study.yaml")]:
        jsonschema.validate(read_yaml(path)[0], published)
    for old, new in [("scale", "scael"), ("draws: 100", "draws: 0"), ("parameters", "params")]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(
                read_yaml(project.write("x.yaml", STUDY.replace(old, new)))[0], published
            )


@pytest.mark.parametrize(
    "typed", ["[1,2,3,4]", "[1, 2, 3, 4]", "[1,2,\n  3,4]", "[1.0,2.0, 3.0,4.0]"]
)
def test_lists_whose_commas_cannot_be_decimal_ones_are_read(tmp_path, typed):
    (tmp_path / "list.yaml").write_text(f"v: {typed}")
    assert read_yaml(tmp_path / "list.yaml")[0] == {"v": [1, 2, 3, 4]}
