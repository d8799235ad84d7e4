"""What the terminal shows by default."""

import re
import time

import numpy as np
import pytest

from bayesweep import waiting
from bayesweep.report.brief import brief_text
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING
from bayesweep.workflow.comparing import findings_of


def brief(evidence):
    return brief_text(findings_of(evidence), "The rest is elsewhere.")


def normals(means, statistics="x", rows=1000):
    rng = np.random.default_rng(0)
    return {m: {s: rng.normal(mean, 1, rows) for s in statistics} for m, mean in means.items()}


def test_the_finding_leads_and_the_table_has_its_numbers(evidence_of):
    evidence = evidence_of([{"x": 2.0}], normals({"a": -0.5, "b": 2, "c": 0}, rows=4000))
    text = brief(evidence)
    assert re.match("“x” gives moderate .* for b over a and c", text)
    rows = re.findall(r"^  (\w) +([\d.]+) \[.*?\](?: +([\d.]+) \[)?", text, re.MULTILINE)
    assert [row[0] for row in rows] == ["b", "c", "a"]
    chances = evidence.model_probabilities.set_index("model").probability
    factors = evidence.bayes_factors.query("model == 'b'").set_index("against").bayes_factor
    for model, chance, factor in rows:
        assert float(chance) == pytest.approx(chances[model], rel=5e-3)
        assert float(factor or 1) == pytest.approx(factors.get(model, 1), rel=5e-3)
    assert "Caution" not in text


def test_the_most_telling_of_many_statistics_comes_first(evidence_of):
    models = normals({"a": 0, "b": 0}, [f"curve[{k}]" for k in range(40)])
    models["b"]["curve[31]"] += 2
    text = brief(evidence_of([dict.fromkeys(models["a"], 0.0)], models))
    assert re.search(r"--\n  curve\[31\] +a +b ", text) and "34 more rows" in text


def test_a_group_has_its_frequencies_and_its_sum(evidence_of):
    evidence = evidence_of([{"x": x} for x in np.linspace(-1, 0.4, 30)], normals({"a": 0, "b": 1}))
    frequency, total = re.search(r"  b +([\d.]+) .* ([\d.]+) \[", brief(evidence)).groups()
    assert float(frequency) == pytest.approx(evidence.group.frequency.min(), abs=0.005)
    assert float(total) == pytest.approx(evidence.overall.log_bayes_factor.max(), rel=5e-3)


def test_misfit_and_a_missing_number_are_cautions(evidence_of):
    text = brief(evidence_of([{"x": 9.0}], normals({"a": 0, "b": 1})))
    assert "Caution: No model fits" in text and "Caution: There is no number" in text


@pytest.mark.parametrize(
    ("datasets", "models", "statistics"), [(0, 9, 15), (1, 1, 15), (1, 9, 1), (1, 4, 9), (7, 8, 2)]
)
def test_no_study_takes_over_30_lines(datasets, models, statistics, evidence_of):
    names = [f"\x1b[31m{'long name ' * 9}{k}" for k in range(max(models, statistics))]
    given = normals(dict(zip(names, range(models), strict=False)), names[:statistics], 300)
    for each in given.values():
        each["status"] = np.repeat([DONE, FAILED, PENDING], [280, 10, 10])
    observed = [dict.fromkeys(names[:statistics], k / 2) for k in range(datasets)]
    lines = brief(evidence_of(observed, given)).split("\n")
    assert len(lines) <= 30 and all(line.isprintable() and len(line) <= 88 for line in lines)
    assert bool(datasets) <= sum(line.startswith("Caution") for line in lines) <= 3
    assert lines[-1].endswith("elsewhere.")


def test_a_long_phase_speaks_and_a_short_one_does_not(monkeypatch, capsys):
    with waiting.waiting("Reading"):
        pass
    assert not capsys.readouterr().err
    monkeypatch.setattr(waiting, "FIRST_GAP", 0.01)
    said = ""
    with waiting.waiting("Writing"), waiting.waiting("Drawing a figure"):
        while "Writing: drawing a figure (" not in (said := said + capsys.readouterr().err):
            time.sleep(0.01)
