"""Whole runs of trialwise models on tables that once misled them, against exact evidence."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesweep

MODELS = """
    import numpy as np
    from scipy.special import comb

    import bayesweep

    def normal(x, mean, sd):
        return np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))

    @bayesweep.trialwise
    class Base:
        def __init__(self, rng, size, p):
            self.size, self.p, self.value = size, p, np.full(size, 0.5)

    class Expecting(Base):
        def likelihood(self, rng, y):
            return normal(y, self.value, 0.1)

        def learn(self, rng, shock):
            self.value += self.p * (shock - self.value)

    class Waiting(Base):
        def likelihood(self, rng, y):
            return np.where(np.isnan(y), np.exp(-self.p), self.p * np.exp(-self.p * y) * (y < 1))

    class Rated(Base):
        def respond(self, rng):
            return {"y": 0.5 + rng.binomial(5, self.p) / 10}

    class RatedByFormula(Base):
        def likelihood(self, rng, y):
            step = np.rint((y - 0.5) * 10)
            return comb(5, step) * self.p**step * (1 - self.p) ** (5 - step)

    class Spread(Base):
        def likelihood(self, rng, y):
            return normal(y, 0, self.p)

    class SpreadInLogs(Base):
        def log_likelihood(self, rng, y):
            return -0.5 * (y / self.p) ** 2 - np.log(self.p * np.sqrt(2 * np.pi))

    class Trait(Base):
        def __init__(self, rng, size, p):
            super().__init__(rng, size, p / 10 + (1 - p / 5) * rng.random(size))

        def respond(self, rng):
            return {"y": rng.random(self.size) < self.p}

    class StatedTrait(Trait):
        def likelihood(self, rng, y):
            return np.where(y, self.p, 1 - self.p)
"""
UNIT = {"prior": "uniform", "low": 0, "high": 1}
GRID = (np.arange(4000) + 0.5) / 4000


@pytest.fixture
def run(project, client):
    def run(classes, table, data=None, p=UNIT, **keys):
        project.write("models.py", MODELS)
        pd.DataFrame({"who": "ann"} | table).to_csv("t.csv", index=False)
        models = {c: {"simulator": f"models.py:{c}", "parameters": {"p": p}} for c in classes}
        data = {"file": "t.csv", "by": "who", "responses": ["y"]} | (data or {})
        study = bayesweep.Study(models=models, data=data, **keys)
        found = bayesweep.run(study, "run", client=client, report=False).compare()
        return found.log_evidence.set_index("model")

    return run


def assert_holds(row, logs, width=0.3):
    """`logs` is the exact log likelihood over a grid of the prior."""
    exact = logsumexp(logs) - np.log(np.size(logs))
    assert row.low - 0.02 < exact < row.high + 0.02 and row.high - row.low < width


def test_a_model_learns_on_trials_where_nobody_was_asked(run):
    shocks = np.random.default_rng(0).integers(2, size=24)
    ys = np.where(np.arange(24) % 4 == 3, np.linspace(0.4, 0.6, 24), np.nan)
    value, logs = 0.5, 0
    for y, shock in zip(ys, shocks, strict=True):
        logs += 0 if np.isnan(y) else stats.norm.logpdf(y, value, 0.1)
        value += GRID * (shock - value)
    data = {"outcomes": ["shock"], "no_response": "skip"}
    assert_holds(run(["Expecting"], {"y": ys, "shock": shocks}, data).loc["Expecting"], logs)


def test_missed_deadlines_are_evidence(run):
    found = run(["Waiting"], {"y": [0.2, np.nan, 0.7, np.nan]}, {"no_response": "weigh"}, p=2)
    assert found.log_evidence.item() == pytest.approx(2 * np.log(2) - 2 * 0.9 - 2 * 2)


@pytest.mark.slow
def test_a_rating_scale_has_one_evidence_either_way(run):
    steps = np.random.default_rng(1).binomial(5, 0.3, 30)
    table, bins = {"y": (0.5 + steps / 10).round(1)}, {"y": {"resolution": 0.1}}
    found = run(["Rated", "RatedByFormula"], table, statistics=bins)
    for _, row in found.iterrows():
        assert_holds(row, (stats.binom.logpmf(steps[:, None], 5, GRID) - np.log(0.1)).sum(0), 0.4)
    assert not found.note.any()


@pytest.mark.slow
@pytest.mark.parametrize(("count", "underflows"), [(400, False), (2000, True)])
def test_an_outlier_gives_the_evidence_or_a_bound_that_names_the_cure(run, count, underflows):
    ys = np.append(np.random.default_rng(2).normal(0, 0.05, count), 12).round(3)
    logs = stats.norm.logpdf(ys[:, None], 0, GRID).sum(axis=0)
    found = run(["Spread", "SpreadInLogs"], {"y": ys})
    assert_holds(found.loc["SpreadInLogs"], logs)
    plain = found.loc["Spread"]
    if not underflows:
        assert_holds(plain, logs)
    assert np.isnan(plain.log_evidence) == underflows == ("`log_likelihood`" in plain.note)
    assert plain.low < found.high["SpreadInLogs"]


def test_a_likelihood_that_underflows_everywhere_is_no_exact_zero(run):
    ys = np.append(np.linspace(-0.2, 0.2, 20), 12.5)
    found = run(["Spread", "SpreadInLogs"], {"y": ys}, p=0.1)
    assert found.high["Spread"] == np.inf and "`log_likelihood`" in found.note["Spread"]
    assert_holds(found.loc["SpreadInLogs"], stats.norm.logpdf(ys, 0, 0.1).sum())


@pytest.mark.slow
def test_unscored_trials_that_reveal_a_hidden_trait_leave_no_bias(run):
    ys = np.append(np.random.default_rng(3).random(120) < 0.7, np.arange(30) % 2).astype(int)
    table = {"y": ys, "counts": np.arange(150) >= 120}
    found = run(["Trait", "StatedTrait"], table, {"scored": "counts == 1"})
    lapse = GRID[10::20, None] / 5
    chance = lapse / 2 + (1 - lapse) * GRID

    def log_chance(ys):
        return logsumexp(ys.sum() * np.log(chance) + (1 - ys).sum() * np.log(1 - chance), axis=1)

    for _, row in found.iterrows():
        assert_holds(row, log_chance(ys) - log_chance(ys[:120]), 0.6)
