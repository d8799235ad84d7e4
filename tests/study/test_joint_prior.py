"""Priors that name other parameters, constraints and vectors, as rows and as proposals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bayesweep.adaptive.mixture import fit_proposal
from bayesweep.errors import InputError
from bayesweep.study.parameters import joint_prior, parse_parameter
from bayesweep.study.points import Points
from bayesweep.study.reweighting import Reweighting
from bayesweep.study.rounds import kept_within, region_of, values_at
from bayesweep.study.sampler import Sampler, Segment
from bayesweep.study.truncation import check_prior, share_kept
from bayesweep.study.yaml_file import parse_value

UNIT = "{prior: uniform, low: 0, high: 1}"
ORDERED = f"a: {UNIT}, b: {UNIT}", "a < b"
NESTED = "a: {prior: uniform, low: 0, high: b}, b: {prior: beta, a: 2, b: 1}", None
ROWS = 20_000


def parsed(parameters):
    return {n: parse_parameter(p) for n, p in parse_value(f"{{{parameters}}}", "test").items()}


def sampler(parameters, constraint=None, sobol=False, **grids):
    prior, points = joint_prior(parsed(parameters), constraint), Points.crossing({}, grids)
    check_prior(prior, points)
    return Sampler("m", 1, sobol, {}, prior, points, [Segment(0, 0, len(points), 0, ROWS)], {})


def drawn(*given, **options):
    return sampler(*given, **options).parameters_at(0, ROWS)[1]


def follows(values, distribution):
    return stats.kstest(values, distribution.cdf).pvalue > 0.001


@pytest.mark.parametrize("sobol", [False, True])
@pytest.mark.parametrize("spelling", [ORDERED, NESTED])
def test_two_spellings_give_one_prior(spelling, sobol):
    values = drawn(*spelling, sobol=sobol)
    assert (values["a"] < values["b"]).all()
    assert follows(values["a"], stats.beta(1, 2)) and follows(values["b"], stats.beta(2, 1))
    assert follows(values["a"] / values["b"], stats.uniform())


def test_a_rare_constraint_gives_independent_order_statistics():
    own = sampler("t: {prior: uniform, low: 0, high: 1, size: 5}", "t[0]<t[1]<t[2]<t[3]<t[4]")
    times = own.parameters_at(0, 5000)[1]["t"]
    assert all(follows(times[:, k], stats.beta(k + 1, 5 - k)) for k in range(5))
    assert len(np.unique(times)) == times.size
    assert abs(np.corrcoef(times[1:, 2], times[:-1, 2])[0, 1]) < 0.05


def test_a_constraint_leaves_other_parameters_and_kept_rows_alone():
    free, kept = (drawn(f"{ORDERED[0]}, c: {UNIT}", each) for each in (None, ORDERED[1]))
    np.testing.assert_array_equal(free["c"], kept["c"])
    is_met = free["a"] < free["b"]
    np.testing.assert_array_equal(free["a"][is_met], kept["a"][is_met])


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        ("loguniform, low: x, high: 3 * x", lambda x: stats.loguniform(x, 3 * x)),
        ("normal, mean: -x, sd: x / k", lambda x: stats.norm(-x, x / 2)),
        ("normal, mean: 0, sd: 1, low: x", lambda x: stats.truncnorm(x, np.inf)),
        ("lognormal, meanlog: x, sdlog: 1", lambda x: stats.lognorm(1, scale=np.exp(x))),
        ("gamma, shape: x, scale: x", lambda x: stats.gamma(x, scale=x)),
        ("scipy.t, df: x + 1, loc: x", lambda x: stats.t(x + 1, x)),
    ],
)
def test_a_prior_follows_the_parameter_that_it_names(prior, reference):
    values = drawn(f"y: {{prior: {prior}}}, k: 2", x=[0.5, 1, 2])
    assert follows(reference(values["x"]).cdf(values["y"]), stats.uniform())


def test_whole_numbers_stay_whole():
    values = drawn("n: {prior: integers, low: 0, high: 3}, k: {prior: integers, low: 0, high: n}")
    assert values["k"].dtype.kind == "i"
    assert {*zip(values["k"], values["n"], strict=True)} == {
        (k, n) for n in range(4) for k in range(n + 1)
    }


def test_vectors_take_lists_and_other_vectors_element_by_element():
    values = drawn(
        "mu: {prior: normal, mean: [0, 10], sd: widths}, widths: [1, 2], "
        "x: {prior: normal, mean: mu, sd: 1 + 0 * widths, size: 2}"
    )
    assert follows(values["mu"][:, 1], stats.norm(10, 2))
    assert follows((values["x"] - values["mu"]).ravel(), stats.norm())


@pytest.mark.parametrize("alpha", ["[0.5, 2, 0.5]", "[c, 2, c]", "[0.5, 4 * c, 0.5]"])
def test_dirichlet_shares(alpha):
    shares = drawn(f"s: {{prior: dirichlet, alpha: {alpha}}}", c=[0.5])["s"]
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-12)
    assert all(follows(shares[:, k], stats.beta(a, 3 - a)) for k, a in enumerate([0.5, 2, 0.5]))


def test_tiny_dirichlet_shares_keep_their_precision():
    shares = drawn("s: {prior: dirichlet, alpha: 0.05, size: 2}")["s"]
    for small in (each[each < 0.5] for each in shares.T):
        assert follows(2 * stats.beta(0.05, 0.05).cdf(small), stats.uniform())


def test_each_grid_point_has_its_own_truncated_prior():
    values = drawn(f"a: {UNIT}", "a < most", most=[0.1, 0.9])
    assert follows(values["a"] / values["most"], stats.uniform())


def test_a_constraint_may_rule_out_invalid_arguments():
    values = drawn(
        "s: {prior: normal, mean: 0, sd: 1}, x: {prior: normal, mean: 0, sd: s}", "s > 0"
    )
    assert follows(values["s"], stats.halfnorm()) and follows(
        values["x"] / values["s"], stats.norm()
    )


@pytest.fixture(scope="module", params=[False, True])
def mixed(request):
    parameters = f"{ORDERED[0]}, s: {{prior: dirichlet, alpha: [1, b + 1]}}"
    own = sampler(parameters, "a < b * g and s[0] > 0.5", request.param, g=[0.2, 1])
    return own, own.parameters_at(0, 300)[1]


@settings(max_examples=25)
@given(start=st.integers(0, 299), count=st.integers(1, 20))
def test_a_row_does_not_depend_on_what_is_drawn_with_it(mixed, start, count):
    own, whole = mixed
    for name, values in own.parameters_at(start, min(start + count, 300))[1].items():
        np.testing.assert_array_equal(values, whole[name][start : start + count])


@pytest.mark.parametrize(
    ("parameters", "constraint", "said"),
    [
        ("a: {prior: exponential, scale: b}, b: {prior: exponential, scale: a}", None, "a needs b"),
        ("a: {prior: exponential, scale: a}", None, "circle: a needs a"),
        (f"split: {UNIT}, b: {{prior: exponential, scale: splitt}}", None, "b.scale: .*'split'"),
        (f"a: {UNIT}, b: {{prior: uniform, low: 0.5, high: a}}", None, "b: .* with high = 0"),
        (f"a: {UNIT}, b: {{prior: integers, low: 0, high: a}}", None, "not a valid prior"),
        (f"a: {UNIT}, b: {{prior: scipy.t, df: -a}}", None, "not a valid prior"),
        ("a: -1, b: {prior: exponential, scale: a}", None, "b.scale: must be above 0"),
        ("a: word, b: {prior: exponential, scale: a}", None, "is a word"),
        ("b: {prior: exponential, scale: rule}", None, "is a word"),
        ("b: {prior: exponential, scale: exp(g)}", None, "not allowed"),
        ("a: [1, 2], b: {prior: exponential, scale: a}", None, r"as in a\[0\]"),
        ("a: {prior: exponential, scale: [1, -2]}", None, "above 0"),
        ("a: {prior: exponential, scale: [1, 2], size: 3}", None, "has 2 values"),
        ("a: {prior: exponential, scale: 1, size: 0}", None, "from 1 to 1,000"),
        ("a: &a {prior: exponential, scale: 1, size: 600}, b: *a", None, "limit of 1,000"),
        ("a: {prior: dirichlet, alpha: 1}", None, "two or more"),
        ("a: {prior: dirichlet, alpha: [1, 1]}", "a > 0.5", r"constraint: .*as in a\[0\]"),
        (ORDERED[0], "a < c", "constraint: 'c' is not a parameter"),
        (ORDERED[0], "a + b", "not a comparison"),
        (ORDERED[0], "a = b", "constraint: 'a = b' is not"),
        (ORDERED[0], "a == b", "is met by 0 of"),
        (ORDERED[0], "a < b / 2000", "at least 1 in 1,000"),
        (ORDERED[0], "a < g", "none of .* at g=0"),
        (ORDERED[0], "g > 0", "`where` keeps grid points"),
        (ORDERED[0], "a < b or rule == 'gredy'", "Did you mean 'greedy'"),
    ],
)
def test_refusals(parameters, constraint, said):
    with pytest.raises(InputError, match=said):
        sampler(parameters, constraint, g=[0, 1], rule=["greedy"])


def test_the_share_that_a_constraint_keeps():
    assert share_kept(sampler(*ORDERED).priors) == pytest.approx(0.5, rel=1e-3)


def test_a_truncated_proposal_is_weighed_against_the_truncated_prior():
    prior, points, rng = sampler(ORDERED[0], "a < b / 4").priors, Points(), np.random.default_rng(0)
    scores = rng.normal([-1, 0.3], 0.6, (500, 2))
    fitted = fit_proposal(scores, np.zeros(500, int), np.full(500, 1 / 500), 1)
    proposal = kept_within(fitted, prior, points)
    scores, point, log_ratio = proposal.draw(rng, 100_000, region_of(prior, points))
    b = values_at(prior, points, scores, point)["b"]
    assert np.exp(log_ratio).mean() == pytest.approx(1, abs=0.02)
    assert (np.exp(log_ratio) * b).mean() == pytest.approx(2 / 3, abs=0.02)
    with pytest.raises(ValueError, match="constraint"):
        values_at(prior, points, *fitted.draw(rng, 100)[:2])


@pytest.mark.parametrize(
    ("simulated", "new", "column", "mean"),
    [
        (ORDERED, "b: {prior: uniform, low: 0, high: 0.5}", "b", 1 / 3),
        (NESTED, "b: {prior: beta, a: 3, b: 1}", "a", 3 / 8),
        (NESTED, "a: {prior: uniform, low: b / 2, high: b}", "a", 1 / 2),
        ((ORDERED[0], None), "a: {prior: uniform, low: b / 2, high: 1}", "a", 5 / 8),
        (
            ("s: {prior: dirichlet, alpha: [1, 1, 1]}",),
            "s: {prior: dirichlet, alpha: [1, 2, 3]}",
            "s[2]",
            1 / 2,
        ),
        (("v: {prior: beta, a: 1, b: 1, size: 2}",), "v: {prior: beta, a: 3, b: 1}", "v[1]", 3 / 4),
    ],
)
def test_reweighting_gives_the_new_joint_prior(simulated, new, column, mean):
    own = sampler(*simulated)
    values = own.priors.flat(own.parameters_at(0, ROWS)[1])
    reweighting = Reweighting.of(own.priors, parsed(new))
    reweighting.check("m", own.points)
    weights = np.exp(reweighting.log_ratio(values) + reweighting.log_scale)
    assert weights.mean() == pytest.approx(1, abs=0.04)
    assert np.average(values[column], weights=weights) == pytest.approx(mean, abs=0.01)


@pytest.mark.parametrize(
    ("simulated", "new", "said"),
    [
        (NESTED, "a: {prior: uniform, low: 0, high: 0.1}", "reaches beyond"),
        (NESTED, "b: {prior: uniform, low: a, high: 1}", "prior.m.a: .*circle"),
        (NESTED, "b: {prior: beta, a: 1, b: 1, size: 2}", "one number"),
        (ORDERED, "b: {prior: uniform, low: 0, high: 0.0001}", "at least 1 in"),
        ((ORDERED[0], "a < g"), "a: {prior: beta, a: 2, b: 2}", "depends on the grid"),
        (
            ("s: {prior: dirichlet, alpha: [1, 1]}", None),
            "s: {prior: beta, a: 2, b: 2}",
            "sum to 1",
        ),
    ],
)
def test_reweighting_refuses_what_the_draws_cannot_stand_for(simulated, new, said):
    own = sampler(*simulated, g=[0.5, 1])
    with pytest.raises(InputError, match=said):
        Reweighting.of(own.priors, parsed(new)).check("m", own.points)
