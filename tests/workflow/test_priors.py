"""Whole runs under constraints, named arguments, vectors and weights, against exact answers."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import gammaln

import bayesweep
from bayesweep import InputError
from projects import Project

pytestmark = pytest.mark.slow

MODELS = """
    import numpy as np
    import bayesweep

    @bayesweep.vectorized
    def gap(rng, early, late):
        return {"hits": rng.binomial(10, late - early)}

    def first_share(rng, shares):
        assert shares.shape == (3,)
        return {"hits": rng.binomial(10, shares[0])}

    @bayesweep.trialwise
    class Gap:
        def __init__(self, rng, size, early, late):
            assert (early <= late).all()
            self.p = late - early

        def likelihood(self, rng, y):
            return np.where(y, self.p, 1 - self.p)

    @bayesweep.trialwise
    class Share:
        def __init__(self, rng, size, shares):
            self.shares = shares

        def respond(self, rng):
            return {"y": rng.random(len(self.shares)) < self.shares[:, 0]}

        def likelihood(self, rng, y):
            return np.where(y, self.shares[:, 0], self.shares[:, 1:].sum(axis=1))
"""
# In all three, the chance of a hit has the prior beta(1, 2).
STUDY = """
    models:
      constrained:
        simulator: models.py:%s
        parameters: {early: &unit {prior: uniform, low: 0, high: 1}, late: *unit}
        constraint: early < late
      nested:
        simulator: models.py:%s
        parameters: {early: {prior: uniform, low: 0, high: late}, late: {prior: beta, a: 2, b: 1}}
      shared:
        simulator: models.py:%s
        parameters: {shares: {prior: dirichlet, alpha: [1, 1, 1]}}
        weight: 2
"""
HITS, MISSES = 3, 7
LOWER = {"prior": "scipy.triang", "c": 1, "scale": 0.5}


def run_in(path, client, simulators, rest, **options):
    project = Project(path)
    project.write("models.py", MODELS)
    project.write("trials.csv", "y\n" + "1\n" * HITS + "0\n" * MISSES)
    study = project.write("study.yaml", STUDY % simulators + f"    {rest}\n")
    return bayesweep.run(study, path / "run", client=client, **options)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory, client):
    rest = f"draws: 20_000\n    observed: {{hits: {HITS}}}"
    return run_in(tmp_path_factory.mktemp("drawn"), client, ("gap", "gap", "first_share"), rest)


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, client):
    rest, path = "data: {file: trials.csv, responses: [y]}", tmp_path_factory.mktemp("adapted")
    return run_in(path, client, ("Gap", "Gap", "Share"), rest, report=False)


def exact(density_of_late=lambda late: 2 * late, top=1):
    """The chance of the trials, where `early` is uniform below `late`."""

    def integrand(p, late):
        return p**HITS * (1 - p) ** MISSES * density_of_late(late) / late

    return integrate.dblquad(integrand, 0, top, 0, lambda late: late)[0]


def chances(evidence):
    if len(evidence.log_evidence):
        return np.exp(evidence.log_evidence.set_index("model").log_evidence)
    return evidence.likelihoods.set_index("model").likelihood / math.comb(HITS + MISSES, HITS)


@pytest.fixture(params=["drawn", "adapted"])
def run(request):
    return request.getfixturevalue(request.param)


def test_spellings_of_one_prior_have_its_evidence_and_weights_set_the_odds(run):
    evidence = run.compare()
    assert chances(evidence).tolist() == pytest.approx([exact()] * 3, rel=0.06)
    assert evidence.bayes_factors.bayes_factor.tolist() == pytest.approx([1] * 6, abs=0.08)
    found = evidence.model_probabilities
    assert found.probability.tolist() == pytest.approx([0.25, 0.25, 0.5], abs=0.02)
    assert ((found.low < found.probability) & (found.probability < found.high)).all()


def test_a_star_changes_every_model_that_has_the_parameter(run):
    found = chances(run.compare(priors={"*.late": LOWER}))
    wanted = [exact(lambda late: 24 * late**2, 0.5), exact(lambda late: 8 * late, 0.5), exact()]
    assert found.tolist() == pytest.approx(wanted, rel=0.1)
    named = {"*.late": LOWER, "nested.late": {"prior": "beta", "a": 2, "b": 1}}
    assert chances(run.compare(priors=named)).nested == pytest.approx(exact(), rel=0.06)
    with pytest.raises(InputError, match="Did you mean 'late'"):
        run.compare(priors={"*.lat": LOWER})


def test_a_dirichlet_prior_is_reweighted(run):
    new = {"shared.shares": {"prior": "dirichlet", "alpha": [4, 1, 1]}}
    logs = gammaln([4 + HITS, 2 + MISSES, 6]).sum() - gammaln([6 + HITS + MISSES, 4, 2]).sum()
    assert chances(run.compare(priors=new)).shared == pytest.approx(math.exp(logs), rel=0.1)


def test_posteriors_keep_to_the_prior(run):
    evidence, right = run.compare(), stats.beta(1 + HITS, 2 + MISSES).mean()
    for model in ("constrained", "nested"):
        draws = evidence.posterior(model).posterior
        assert (draws.early < draws.late).all()
        assert (draws.late - draws.early).mean() == pytest.approx(right, abs=0.03)
    shares = evidence.posterior("shared").posterior.shares
    assert shares.shape == (4, 1000, 3)
    np.testing.assert_allclose(shares.sum(axis=-1), 1)
    assert shares[..., 0].mean() == pytest.approx(right, abs=0.03)


def test_tables_have_a_column_for_each_element(run):
    table = run.table("shared")
    np.testing.assert_allclose(table[[f"shares[{k}]" for k in range(3)]].sum(axis=1), 1)


def test_the_report_states_the_priors_and_their_weights(drawn):
    page = (drawn.path / "report.html").read_text()
    for part in ("truncated to early &lt; late", "high=late", "and 2 for shared"):
        assert part in page


def test_sensitivity_splits_the_prior_that_the_constraint_leaves(drawn):
    table = drawn.compare().sensitivity.query("model == 'constrained' and parameter == 'late'")
    assert table.stop.unique() == pytest.approx(np.sqrt(np.arange(1, 6) / 5), abs=0.02)


def test_rows_belong_to_their_constraint_but_not_to_a_weight(run, client):
    def changed(key, value):
        return bayesweep.Study.load(run.path.parent / "study.yaml", {f"models.{key}": value})

    with pytest.raises(InputError, match='constraint: was "early < late", now "early < late / 2"'):
        bayesweep.run(changed("constrained.constraint", "early<late/2"), run.path, client=client)
    for weight in (6, 2):
        again = bayesweep.run(
            changed("shared.weight", weight), run.path, client=client, report=False
        )
        found = again.compare().model_probabilities.probability.iloc[-1]
        assert found == pytest.approx(weight / (weight + 2), abs=0.02)
