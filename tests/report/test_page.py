import shlex
import shutil
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import xarray as xr

import bayesweep
from bayesweep.report.sections import finding
from bayesweep.report.subject import Subject
from bayesweep.simulators.row_batch import DONE
from bayesweep.workflow.comparing import findings_of
from bayesweep.workflow.stored_run import StoredRun
from reductions import evidence_text


def test_the_page_tells_of_failures_panels_and_methods(awkward_run, text_of):
    text, status = text_of(awkward_run.path / "report.html"), awkward_run.status()
    assert status["failed"] and f"{status['failed']} rows failed." in text
    assert r"<b>too large</b> \x1b[31m" in text
    assert "A <i>picture</i> With a caption." in text
    assert "<u>rows</u>" in text and "fragile400" in text
    assert "This panel could not be made. KeyError: '<s>gone</s>'" in text
    assert f"We simulated {status['done']:,} datasets" in text and "seed 3" in text
    assert "widened to allow for any value" in text and "Tail factors are" in text
    assert "Unfinished" not in text and "Sobol sequence" not in text and "Joint" not in text


@pytest.mark.slow
def test_a_moved_run_reports_without_its_simulators_or_the_users_settings(
    awkward_run, tmp_path, text_of
):
    moved = shutil.copytree(awkward_run.path, tmp_path / "moved")
    study = (moved / "study.yaml").read_text(encoding="utf-8")
    study = study.replace("models.py:fragile", "lost.py:fragile")
    (moved / "study.yaml").write_text(study, encoding="utf-8")
    with matplotlib.rc_context({"text.usetex": False, "font.size": 30}):
        before = dict(dict.items(matplotlib.rcParams))  # reading `backend` would choose one
        with pytest.warns(UserWarning) as warned:
            path = bayesweep.open_run(moved).report()
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert [str(each.message).split(".")[0] for each in warned] == [
        "the report lacks the panel broken"
    ]
    assert "With a caption." in text_of(path)


def test_the_command_repeats_the_run(awkward_run, text_of, client, monkeypatch):
    command = text_of(awkward_run.path / "report.html").partition("above it: ")[2]
    _, _, study, _, out = shlex.split(command.partition(" The numbers")[0])
    monkeypatch.chdir(awkward_run.path.parent)
    again = bayesweep.run(study, out, client=client, report=False)
    xr.testing.assert_equal(again.simulations.statistics, awkward_run.simulations.statistics)


def test_a_notebooks_panel_leaves_a_note_elsewhere(tmp_path, client, text_of):
    study = bayesweep.Study(
        draws=20,
        models={"only": {"simulator": lambda rng: {"x": rng.normal()}}},
        report={"panels": [lambda run: run.table("only").describe()]},
    )
    run = bayesweep.run(study, tmp_path / "run", client=client)
    text = text_of(run.path / "report.html")
    assert "Nothing was observed" in text and "could not be made" not in text
    with pytest.warns(UserWarning, match="defined in a notebook"):
        assert "could not be made" in text_of(bayesweep.open_run(run.path).report())


def test_a_run_without_finished_rows_has_a_report(tmp_path, text_of):
    from bayesweep.study.definition import definition_of
    from bayesweep.workflow.prepare import Options, prepare
    from bayesweep.workflow.session import open_session

    model = {"simulator": lambda rng, a: {"x": a}, "parameters": {"a": {"grid": [1, 2]}}}
    study = bayesweep.Study(draws=5, models={"p": model, "q": model}, observed={"x": 1})
    with open_session(prepare(definition_of(study), tmp_path / "run", Options())) as session:
        session.reconcile(session.diff())
        text = text_of(bayesweep.open_run(tmp_path / "run").report())
    assert "Unfinished run. 20 of 20 rows remain" in text and "nothing to conclude" in text


@pytest.fixture
def words(awkward_run, evidence_of):
    """The finding for models whose statistics are normal, with these means."""

    def find(observed, rows=3000, joint=False, **means):
        rng = np.random.default_rng(0)
        models = {
            name: {s: rng.normal(mean, 1, rows) for s, mean in zip("xyz", each, strict=False)}
            | {"status": np.full(rows, DONE)}
            for name, each in means.items()
        }
        run, evidence = StoredRun(awkward_run.path), evidence_of(observed, models, joint=joint)
        spec = run.spec.model_copy(update={"statistics": {}})
        subject = Subject(run.folder, spec, run.store, awkward_run.status(), findings_of(evidence))
        return finding.context(subject) | {"terminal": " ".join(evidence_text(evidence).split())}

    return find


def test_the_finding_claims_no_more_than_the_exact_factor(words):
    headline = words([{"x": 0.0}], a=[0], b=[1.9])["headline"]
    assert headline.startswith("“x” gives moderate evidence for a over b")
    assert 4 < float(headline.rpartition(" ")[2].rstrip(".")) < np.exp(1.9**2 / 2)


def test_equal_models_have_no_winner(words):
    assert "no factor whose interval favours" in words([{"x": 0.0}], a=[0], b=[0])["headline"]


def test_statistics_that_disagree_are_not_multiplied(words):
    found = words([{"x": 0.0, "y": 0.0}], a=[0, 2], b=[2.5, 0])
    assert found["headline"].startswith("The statistics disagree.")
    assert [point[:10] for point in found["points"]] == ["For a: “x”", "For b: “y”"]
    assert any("may not be multiplied" in caveat for caveat in found["caveats"])


@pytest.mark.parametrize("datasets", [1, 2])
def test_a_statistic_that_opposes_the_joint_factor_is_seen_beside_it(words, datasets):
    observed = [dict.fromkeys("xyz", 0.0)] * datasets
    found = words(observed, rows=20_000, joint=True, a=[1.7, 0, 0], b=[0, 2, 2])
    summed = found["headline"] if datasets == 1 else found["points"][0]
    assert "for a over b" in summed and "approximate" in found["headline"]
    assert any(each.startswith("Taken singly: The statistics disagree") for each in found["points"])
    (warning,) = found["warnings"]
    assert warning.endswith(
        "approximate joint factor favours a over b, but taken singly “x” clearly favours b."
    )
    assert warning in found["terminal"]
    assert found["terminal"].count("the interval is approximate") >= datasets


def test_the_joint_factor_of_one_statistic_is_not_called_approximate(words):
    found = words([{"x": 0.0}], joint=True, a=[0], b=[2])
    assert "approximate" not in str(found) and not found["warnings"]


def test_a_model_can_lose_though_none_wins(words):
    found = words([{"x": 0.0, "y": 0.0}], a=[0, 0], b=[0, 0], c=[2.5, 0])
    assert found["headline"].endswith("over all others, but 1 counts against c.")


def test_a_value_that_no_model_gives_is_a_caveat_and_no_finding(words):
    found = words([{"x": 40.0}], a=[0], b=[3])
    assert "evidence for" not in found["headline"]
    assert found["caveats"][0] == "No model came near an observed value of “x”."


def test_several_datasets_are_summed_and_counted(words):
    found = words([{"x": 0.0}, {"x": 0.1}, {"x": 1.0}], a=[0], b=[2])
    assert "no model is clearly the most frequent. The first is a" in found["headline"]
    summed, singly = found["points"]
    assert "evidence for a over b" in summed and "if one model produced them all" in summed
    assert singly == "Of 3 datasets taken one by one on “x”, 2 clearly favour a."


@pytest.mark.slow
@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_works_offline_in_chromium(awkward_run, browser, width, tmp_path):
    page, troubles = browser.new_page(viewport={"width": width, "height": 800}), []
    address = (awkward_run.path / "report.html").as_uri()

    def block(route):
        if route.request.url == address:
            return route.continue_()
        troubles.append(route.request.url)
        return route.abort()

    page.route("**/*", block)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.goto(address)
    assert page.locator("script").count() == 1 and not page.locator("b, i, u, s").count()
    assert "<script>far()</script>" in page.inner_text("#pairs")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 8 and min(widths) > 0
    with page.expect_download() as saved:
        page.locator("#densities a.save").first.click()
    assert saved.value.suggested_filename.endswith(".svg")
    drawn = " ".join(ElementTree.parse(saved.value.path()).getroot().itertext())
    assert "<img src=x> from $1 to $2 正答率" in drawn and r"_near $\x$" in drawn
    assert page.pdf().startswith(b"%PDF")
    assert troubles == []
