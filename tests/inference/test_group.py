"""Random-effects model selection, against exact sums over the counts of each model."""

import json
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, gammaln, logsumexp

from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import UNKNOWN, Estimate, Z
from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.group import deciders, group_table
from bayesweep.inference.request import ComparisonRequest

KNOWN = json.loads((Path(__file__).parents[1] / "fixtures/group.json").read_text())


def comparisons(logs, margin=0.0, shared=False):
    """NaN is no estimate."""

    def likelihood(n, x):
        found = UNKNOWN if math.isnan(x) else Estimate.from_logs(x, x - margin, x + margin)
        return Likelihood(found, draws=shared or n)

    return [
        Comparison(
            str(n),
            "x",
            "density",
            "density",
            {f"m{k}": likelihood(n, x) for k, x in enumerate(row)},
        )
        for n, row in enumerate(logs)
    ]


def group(logs, labels=None, **errors):
    observed = [Observed(str(n), {}, group=labels[n] if labels else "") for n in range(len(logs))]
    return group_table(
        comparisons(logs, **errors), AnalysisContext({}, ComparisonRequest(observed), "synchronous")
    )


def exact(logs):
    """The log marginal likelihood, the mean frequencies, the risk, and for two the exceedance."""
    people, models = np.shape(logs)
    sums = {(0,) * models: 0.0}
    for row in logs:
        after = defaultdict(lambda: -np.inf)
        for counts, total in sums.items():
            for k in range(models):
                key = (*counts[:k], counts[k] + 1, *counts[k + 1 :])
                after[key] = np.logaddexp(after[key], total + row[k])
        sums = after
    alpha = np.array(list(sums)) + 1
    terms = list(sums.values()) + gammaln(alpha).sum(axis=1)
    marginal = logsumexp(terms) + gammaln(models) - gammaln(people + models)
    weights = np.exp(terms - logsumexp(terms))
    risk = expit((logsumexp(logs, axis=1) - math.log(models)).sum() - marginal)
    first = weights @ stats.beta.sf(0.5, alpha[:, 0], alpha[:, 1])
    return marginal, weights @ alpha / (people + models), risk, first


def holds(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


@pytest.mark.parametrize("case", KNOWN)
def test_known_results(case):
    found = group(KNOWN[case]["log_evidence"])
    for name, expected in KNOWN[case]["exact"].items():
        assert found[name].to_numpy() == pytest.approx(expected, abs=0.01)
    assert found.equals(group(KNOWN[case]["log_evidence"]))


@pytest.mark.parametrize("seed", range(6))
def test_ridges_and_corners_match_the_exact_sums(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, [0.1, 1, 30][seed % 3], (25, 3)) - 3000
    logs[:, 2] = logs[:, 1] + 0.05 if seed < 3 else np.logaddexp(*logs.T[:2]) - math.log(2)
    _, frequency, risk, _ = exact(logs)
    found = group(logs)
    assert found.frequency.to_numpy() == pytest.approx(frequency, abs=0.01)
    assert found.omnibus_risk[0] == pytest.approx(risk, abs=0.01)


def test_a_large_group_with_twin_models_has_its_closed_form():
    """Sure participants give a Dirichlet, and twins split their share uniformly."""
    kinds = np.repeat([0, 1], [600, 400])
    found = group(np.where(kinds[:, None] == [0, 0, 1, 2], 0.0, -500.0))
    assert found.frequency.to_numpy() == pytest.approx(
        np.array([301, 301, 401, 1]) / 1004, abs=0.01
    )
    ends = found.loc[2, ["frequency_low", "frequency_high"]].tolist()
    assert ends == pytest.approx(stats.beta.ppf([0.025, 0.975], 401, 603), abs=0.004)
    assert found.exceedance[2] == pytest.approx(2 * 401 / 602 - 1, abs=0.02)


def test_each_group_has_its_result_and_they_are_compared():
    logs = np.random.default_rng(0).normal(0, 1.5, (20, 2))
    logs[:8, 0] += 2
    found = group(logs, ["all"] * 8 + ["b"] * 12).query("model == 'm0'")
    assert found.group.tolist() == ["all", "all (group)", "b"]
    assert found.datasets.tolist() == [20, 8, 12]
    parts = [exact(each) for each in (logs, logs[:8], logs[8:])]
    assert found.frequency.tolist() == pytest.approx([each[1][0] for each in parts], abs=0.01)
    same = expit(parts[0][0] - parts[1][0] - parts[2][0])
    assert found.same_frequencies.tolist() == pytest.approx([same] * 3, abs=0.01)
    assert group(logs).same_frequencies.isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
def test_intervals_hold_the_results_of_the_true_evidence(shared):
    held, widths, sd = [], [], 0.25
    for seed in range(30):
        rng = np.random.default_rng(seed)
        logs = rng.normal(0, 1.5, (16, 2)) + np.array([0.5, 0])
        noisy = logs + rng.normal(0, sd, 2 if shared else logs.shape)
        row = group(noisy, "ab" * 8, margin=Z * sd, shared=shared).iloc[0]
        marginal, _, risk, first = exact(logs)
        truths = {
            "exceedance": first,
            "omnibus_risk": risk,
            "protected_exceedance": (1 - risk) * first + risk / 2,
            "same_frequencies": expit(marginal - exact(logs[::2])[0] - exact(logs[1::2])[0]),
        }
        held.append([holds(row, *each) for each in truths.items()])
        widths.append(row.exceedance_high - row.exceedance_low)
    assert np.mean(held, axis=0).min() >= 0.9
    assert np.median(widths) < (0.7 if shared else 0.3)


@pytest.mark.parametrize("seed", range(8))
def test_participants_without_an_estimate_widen_the_result_to_hold_whatever_they_had(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, 4, (14, 2))
    hidden = logs.copy()
    hidden[: 1 + seed, 0] = hidden[0, 1] = np.nan
    row, sure = group(hidden).iloc[0], group(logs).iloc[0]
    _, _, risk, first = exact(logs)
    assert holds(row, "exceedance", first) and holds(row, "omnibus_risk", risk)
    assert row.frequency_high - row.frequency_low > sure.frequency_high - sure.frequency_low
    assert row.datasets == 14 and 0 < row.frequency < 1
    assert row.notes == (Note.remark(Code.SOME_EVIDENCE_BOUNDED, count=1 + seed),)


def test_the_outlier_alone_decides_the_sum():
    assert deciders(comparisons(KNOWN["outlier_10x2"]["log_evidence"])) == ["9"]
    assert deciders(comparisons(KNOWN["mixed_12x3"]["log_evidence"])) == []
