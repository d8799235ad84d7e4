"""Simulators that are functions in R."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesweep
from bayesweep import InputError
from bayesweep.data.statistics import BadStatistics, flatten
from bayesweep.simulators.failures import ProgramFailed
from bayesweep.simulators.programs.r_session import RSession
from bayesweep.simulators.programs.r_values import from_r
from bayesweep.simulators.programs.results import as_raw_data, as_statistics
from bayesweep.simulators.row_batch import DONE, FAILED
from bayesweep.simulators.sandbox.probe import Unsound
from bayesweep.workflow.replay import replay_row

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
K = {"k": {"grid": [0, 1, 2]}}
NAN = np.nan


@pytest.fixture(scope="module")
def r(tmp_path_factory):
    """The value of some R code, in which `x` is the given value."""
    script = tmp_path_factory.mktemp("r") / "m.R"
    script.write_text("f <- function(code, x) eval(parse(text = code))")
    session = RSession({"m.R": script}, "m.R", None)
    yield lambda code, x=None: from_r(session.simulate("f", 1, {"code": code, "x": x}).serialized)
    session.close()


@needs_r
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("list(a = 1, b = 1:3, c = TRUE)", {"a": 1, "b": [1, 2, 3], "c": True}),
        ("c(a = 1.5, b = NA)", {"a": 1.5, "b": NAN}),
        ("list(a = NA, b = c(1L, NA), c = c(TRUE, NA))", {"a": NAN, "b": [1, NAN], "c": [1, NAN]}),
        ("list(a = c(NA_real_, NaN, -Inf))", {"a": [NAN, NAN, -np.inf]}),
        ("list(q = quantile(1:5, 1), one = I(2))", {"q": 5, "one": np.array([2])}),
        ("list(m = rbind(1:3, 4:6))", {"m": [[1, 2, 3], [4, 5, 6]]}),
        ("table(c('u', 'v', 'v'))", {"u": 1, "v": 2}),
        ("list(a = list(b = 'é'), d = NULL)", {"a": {"b": "é"}, "d": None}),
        ("structure(list(a = 1), made_in = globalenv())", {"a": 1}),
        ("{closeAllConnections(); cat('chatter'); 7}", np.array([7])),
    ],
)
def test_values_come_back_rightly(r, code, expected):
    found = r(code)
    np.testing.assert_equal(found, expected)
    if isinstance(expected, dict):
        assert list(map(np.shape, found.values())) == list(map(np.shape, expected.values()))


@needs_r
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("list(n = c(b = 1, a = 2))", {"n[a]": 2, "n[b]": 1}),
        (
            "list(n = table(c('10', '2', '2', NA), useNA = 'ifany'))",
            {"n['2']": 2, "n['10']": 1, "n[NA]": 1},
        ),
        ("list(n = table('u'))", {"n[u]": 1}),
        (
            "list(t = table(c('v', 'u', 'u'), c(1, 1, 1))[2:1, , drop = FALSE])",
            {"t[u]['1']": 2, "t[v]['1']": 1},
        ),
        (
            "list(m = cbind(b = 1:2, a = 3:4))",
            {"m[0][a]": 3, "m[0][b]": 1, "m[1][a]": 4, "m[1][b]": 2},
        ),
        ("data.frame(n = c(b = 1, a = 2))", {"n[a]": 2, "n[b]": 1}),
        ("data.frame(n = c(5, 6))[2:1, , drop = FALSE]", {"n[0]": 6, "n[1]": 5}),
        (
            "list(n = replicate(2, c(t = 3)), m = unname(c(b = 1, a = 2)))",
            {"n[0]": 3, "n[1]": 3, "m[0]": 1, "m[1]": 2},
        ),
    ],
)
def test_names_label_a_statistics_elements(r, code, expected):
    assert dict(zip(*flatten(as_statistics(r(code))), strict=True)) == expected


@needs_r
def test_raw_data_keep_their_names_unless_they_answer_trials(r):
    raw = r("list(n = c(b = 1, a = 2), rt = c(u = 3, u = 4), t = data.frame(x = c(v = 5, w = 6)))")
    found = as_raw_data(raw, by_trial=False)
    assert (found["n"], found["rt"].tolist(), found["t"].x["w"]) == ({"a": 2, "b": 1}, [3, 4], 6)
    assert as_raw_data(raw, by_trial=True)["n"].tolist() == [1, 2]


@needs_r
def test_a_column_keeps_its_meaning_when_the_levels_change_their_order(model, project):
    project.write(
        "m.R",
        """answers <- function() {
          list(n = table(factor(c("correct", "correct", "Error"), sample(c("correct", "Error")))))
        }""",
    )
    found = model("m.R:answers", draws=20).statistics()
    assert found == {"n[Error]": [1] * 20, "n[correct]": [2] * 20}


@needs_r
def test_a_factor_gives_its_labels(r):
    table = r("data.frame(f = factor(c(30, NA, 10)), s = c('NA', NA, ''))[3:1, ]")
    assert [str(each.tolist()) for each in table.values()] == [
        "['10', nan, '30']",
        "['', nan, 'NA']",
    ]


@needs_r
@pytest.mark.parametrize(
    "code", ["list(a = sum)", "c(a = 1, 2)", "list(a = 1, a = 2)", "c(a = 1i)"]
)
def test_what_is_no_data_is_refused(r, code):
    with pytest.raises(BadStatistics):
        r(code)


@needs_r
@given(
    st.lists(st.floats(), min_size=1)
    | st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1)
)
def test_values_keep_every_bit_there_and_back(r, values):
    np.testing.assert_equal(r("x", values).tolist(), values)


@needs_r
@pytest.mark.parametrize(
    ("value", "code"),
    [
        (100_000, "1e5"),
        (False, "FALSE"),
        ([[1, 2, 3], [4, 5.5, 6]], "rbind(c(1, 2, 3), c(4, 5.5, 6))"),
        (np.array([0.5, 2]), "c(0.5, 2)"),
        ([1, "a", [True]], "list(1, 'a', TRUE)"),
        (Path("/a b"), "'/a b'"),
    ],
)
def test_parameters_arrive_as_if_typed_in_r(r, value, code):
    assert r(f"identical(x, {code})", value)


@needs_r
def test_runaway_recursion_leaves_r_alive(r):
    with pytest.raises(ProgramFailed, match=r"recursion|C stack"):
        r("{g <- function() g(); g()}")
    assert r("1") == 1


@needs_r
def test_one_process_serves_a_scripts_models_and_only_a_faulty_row_fails(model, project):
    text = """\ufeffrm(list = ls()) # as saved on Windows: café
        deep <- function(k) {
          if (k == 1) readLines("absent.txt")
        }
        f.one <- function(k, lambda, n.people = 1) {
          deep(k)
          data.frame(x = k + lambda * n.people, process = Sys.getpid())
        }
        other <- function(...) list(process = Sys.getpid(), ...)
    """
    (project.path / "m.R").write_text(text, newline="\r\n")
    first = model("m.R:f.one", K | {"lambda": 2, "n.people": 5})
    batch = first.batch()
    assert batch.status.tolist() == [DONE, FAILED, DONE]
    assert (batch.names[0], *batch.statistics[0, ::2]) == ("x", 10, 12)
    other = model("m.R:other", {"v": {"prior": "gamma", "shape": 1, "scale": 1, "size": 3}}).batch()
    assert other.statistics[1:].tobytes() == other.parameters.tobytes()
    assert {*batch.statistics[1, ::2]} == {*other.statistics[0]}
    (failure,) = batch.failures
    assert failure.cause == "error in R at m.R:3"
    assert failure.message == 'Error in file(con, "r"): cannot open the connection'
    assert "m.R:6: deep(k)" in failure.traceback
    assert "absent.txt': No such file" in failure.traceback


@needs_r
def test_a_design_goes_in_and_raw_data_comes_out_as_data_frames(model, project):
    project.write("trials.csv", "level,side,y\n1,left,0\n,right,1\n5,,1\n")
    project.write(
        "m.R",
        """f <- function(trials) {
          design <- data.frame(level = c(1, NA, 5), side = c("left", "right", NA))
          stopifnot(identical(trials, design))
          transform(trials, y = 1:3)
        }""",
    )
    keys = {"data": {"file": "trials.csv", "responses": "y"}}
    found = model("m.R:f", summary=lambda data: {"y": data.y.sum()}, **keys)
    assert found.statistics() == {"y": [6]}


@needs_r
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g <- function(k) 1", "has no function 'f'"),
        ("f <- function(K) 1", r"f\(K\) has no argument 'k'. Did you mean 'K'"),
        ("f <- function(k, n) 1", "needs a value for 'n'"),
        ("f <- function(k) {\n1 +)", r"(?s)cannot load m.R.*m.R:2:4: unexpected '\)'"),
        ("library(absent)", "there is no package called"),
        ("quit(status = 4)", "R ended: exit with status 4"),
    ],
)
def test_mistakes_are_refused_before_any_row(model, project, text, message):
    project.write("m.R", text)
    with pytest.raises(InputError, match=message):
        model("m.R:f", K)


def test_without_r_the_message_says_what_to_install(model, project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.path))
    project.write("m.R", "f <- function() 1")
    with pytest.raises(InputError, match="apt install r-base-core"):
        model("m.R:f")


def test_only_a_simulator_may_be_in_r_and_a_python_module_may_be_named_r(model, project):
    project.write("m.R", ""), project.write("package/__init__.py", "")
    project.write("package/r.py", "def f(rng): return {'x': 1}")
    assert model("package.r:f").statistics() == {"x": [1]}
    with pytest.raises(InputError, match="summary: must be in Python"):
        model("package.r:f", summary="m.R:summary")


def test_what_counts_as_a_change_of_code(model, project, monkeypatch):
    monkeypatch.setattr("bayesweep.plan.code.r_functions._functions_in", lambda *_: {"f": {}})
    project.write("m.R", 'source("R/more.R")\nf <- function() c(x = a\n- b, y = "#1")')
    project.write("R/more.R", 'rates <- read.csv("rates.csv") # not "unused.csv"')
    project.write("rates.csv", "1"), project.write("unused.csv", "1")
    for name, old, new, counts in [
        ("m.R", "f <- ", "\n# it's a comment\n  f<-", False),
        ("unused.csv", "1", "2", False),
        ("m.R", "#1", "#2", True),
        ("m.R", "a\n", "a ", True),
        ("R/more.R", "read.csv", "read.csv2", True),
        ("rates.csv", "1", "2", True),
    ]:
        before = model("m.R:f").identity
        project.edit(name, old, new)
        assert (model("m.R:f").identity != before) == counts, new


@needs_r
@pytest.mark.slow
@pytest.mark.parametrize(
    ("top", "body", "fault"),
    [
        ("set.seed(1); z <- rnorm(1)", "set.seed(sample.int(1e9, 1))", None),
        ("z <- 0", "set.seed(1)", r"calls set.seed\(\) before it draws"),
        ("z <- 0", "z <<- z + 1", "keeps state"),
        ("z <- rnorm(1)", "", "when it is loaded"),
    ],
)
def test_the_checks_on_randomness_apply(model, project, top, body, fault):
    project.write("m.R", f"{top}\nf <- function(k) {{\n{body}\nc(x = rnorm(1, z + k))\n}}")
    if fault:
        with pytest.raises(Unsound, match=fault):
            model("m.R:f", K, draws=5).in_sandbox(probe=True)
    else:
        assert model("m.R:f", K, draws=5).in_sandbox(probe=True)[0].caution == ""


@needs_r
@pytest.mark.slow
def test_a_crash_a_hang_or_a_surge_of_memory_fails_one_row(model, project):
    project.write(
        "m.R",
        """f <- function(k) {
          if (k == 0) { x <- rep(1, 5e7); Sys.sleep(99) }
          if (k == 1) { message("last words"); quit(status = 5) }
          if (k == 2) Sys.sleep(99)
          c(x = k)
        }""",
    )
    (batch,) = model("m.R:f", {"k": 0}).in_sandbox(memory=300e6)
    assert batch.failures[0].cause == "out of memory"
    batches = model("m.R:f", {"k": {"grid": [1, 2, 3]}}, timeout=2).in_sandbox()
    failures = [failure for batch in batches for failure in batch.failures]
    assert [each.cause for each in failures] == ["exit with status 5", "timeout"]
    assert "last words" in failures[0].traceback
    assert batches[-1].done == 1


@needs_r
@pytest.mark.slow
def test_the_script_and_its_files_travel_with_the_run(project, client):
    project.write("code/m.R", 'source("lib/a.R")\nf <- function() c(x = rnorm(1, mu()))')
    project.write("code/lib/a.R", 'mu <- function() scan("mu.txt", quiet = TRUE)')
    project.write("code/mu.txt", "100")
    study = project.write("mine/s.yaml", "{draws: 2, models: {m: {simulator: '../code/m.R:f'}}}")
    bayesweep.run(study, "run", client=client, report=False)
    shutil.rmtree("code"), shutil.move("run", "moved")
    found = bayesweep.run("moved", draws=4, client=client, report=False).table("m").x
    assert found.between(95, 105).sum() == found.nunique() == 4
    assert list(replay_row(Path("moved"), "m", 0))[-1] == "These equal the stored values."
