"""With several datasets the group result comes first, whichever estimator gave the evidence."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import Estimate
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.findings import find
from bayesweep.inference.request import ComparisonRequest
from bayesweep.report import group_text
from bayesweep.report.page import page
from bayesweep.report.subject import Subject
from bayesweep.report.terminal import evidence_text
from bayesweep.workflow.comparing import Evidence, findings_of
from bayesweep.workflow.stored_run import StoredRun

COLUMNS = "group statistic estimator model frequency exceedance protected_exceedance omnibus_risk"


@pytest.fixture
def weigh(monkeypatch):
    """Findings from log evidence that is shaped (participant, model). NaN is a low bound."""

    def likelihood(n, x):
        logs = (x, -math.inf, -2100) if math.isnan(x) else (x, x - 0.1, x + 0.1)
        return Likelihood(Estimate.from_logs(*logs), draws=n)

    def found(logs, labels="x"):
        observed = [
            Observed(f"<p{n}>", {}, group=labels[n % len(labels)]) for n in range(len(logs))
        ]
        comparisons = [
            Comparison(each.name, "choice", "toy", "probability", own, is_log_evidence=True)
            for each, row in zip(observed, logs, strict=True)
            for own in [{m: likelihood(each.name, x) for m, x in zip("abc", row, strict=False)}]
        ]
        toy = SimpleNamespace(
            TITLE="Toy", WEIGHS=Weighs.TRIALS, method=lambda _: "", estimate=lambda _: comparisons
        )
        for name in list(ESTIMATORS):
            monkeypatch.delitem(ESTIMATORS, name)
        monkeypatch.setitem(ESTIMATORS, "toy", toy)
        return find(AnalysisContext({}, ComparisonRequest(observed), "synchronous"))

    return found


def with_outlier(people):
    """All favour a by a little, but the first favours b by more than the rest together."""
    logs = np.linspace(-150, -1000, people)[:, None] - np.array([0, 4, 8])
    logs[0] = -2000, -150, math.nan
    return logs


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_the_terminal_opens_with_the_group_and_does_not_grow(weigh):
    few, many = (evidence_text(weigh(with_outlier(n), "xy")) for n in (20, 300))
    assert len(few.splitlines()) == len(many.splitlines())
    assert not re.search(r"\b(nan|inf)\b", many)
    text = " ".join(many.split())
    assert text.startswith("Among 300 participants, on every trial, a is the most frequent model")
    assert in_order(
        text,
        "the groups share their frequencies",
        "Every trial: choice (all 300; omnibus risk 0.00",
        "(y: 150;",
        "only a bound, or no estimate, for 1 of",
        "b / a 654 [",
        "<p0> 0.00 [0.00, 0.00] 1.00",
        "the sum favours b, but would put another model first without “<p0>”.",
    )


def test_the_table_has_each_group_and_counts_the_bound(weigh):
    evidence = Evidence(weigh(with_outlier(20), "xy"))
    table = evidence.group
    assert list(table)[:10] == [*COLUMNS.split(), "datasets", "note"]
    first = table[table.model == "a"].set_index("group")
    assert first.datasets.to_dict() == {"all": 20, "x": 10, "y": 10}
    assert first.frequency.tolist() == pytest.approx([20 / 23, 10 / 13, 11 / 13], abs=0.02)
    assert evidence.log_evidence.log_evidence[0] == pytest.approx(-2000)


@pytest.mark.parametrize(
    ("wins", "verdict"), [(14, "no model is clearly"), (17, "a is the most frequent")]
)
def test_the_headline_rests_on_the_protected_exceedance(weigh, wins, verdict):
    logs = np.where(np.arange(20)[:, None] < wins, [-150.0, -190], [-190.0, -150])
    assert verdict in group_text.headline(weigh(logs))


def test_a_participant_whom_every_model_rules_out_favours_none(weigh):
    logs = with_outlier(12)
    without = weigh(logs).group.frequency
    findings = weigh([*logs, [-math.inf] * 3])
    assert findings.group.frequency.tolist() == pytest.approx(without.tolist(), abs=0.01)
    assert findings.factors[["low", "high"]].notna().all(axis=None)


def test_the_page_has_the_same_order(weigh, awkward_run, tmp_path, text_of):
    run, findings = StoredRun(awkward_run.path), weigh(with_outlier(20), "xy")
    store = SimpleNamespace(models={})  # the run lends only its folder
    html = page(Subject(run.folder, run.spec, store, awkward_run.status(), findings))
    (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
    assert "<p0>" not in html
    tables = ["frequencies", "overall", "participants-1", "apart", "likelihoods", "pairs"]
    assert in_order(html, "Among 20 participants", *(f'id="{name}"' for name in tables))
    text = text_of(path)
    assert "(10 x and 10 y), on “choice”" in text and "Rigoux et al. 2014" in text


def test_everyone_whom_no_model_fits_is_named(evidence_of):
    rng = np.random.default_rng(0)
    models = {name: {"x": rng.normal(mean, 1, 2000)} for name, mean in {"a": 0, "b": 1}.items()}
    findings = findings_of(evidence_of([{"x": x} for x in (0, 9, 0.5, -9)], models))
    assert group_text.unfitted(findings, 10) == ["On “x”, no model fits “d1” and “d3”."]
    assert group_text.sole_deciders(findings) == []
    assert in_order(evidence_text(findings), "Among 4", "Over all", "No model fits “x” in d1")
