import hashlib
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesweep import InputError, Study
from bayesweep.study.parameters import parse_parameter
from bayesweep.study.points import Points
from bayesweep.study.priors import parse_prior
from bayesweep.study.sampler import Sampler, Segment
from bayesweep.study.streams import STREAM_VERSION, RowStreams, block_generator, uniforms
from bayesweep.study.where import evaluate_where

UNIFORM = parse_prior({"prior": "uniform", "low": 0, "high": 1})
PRIORS = [
    ({"prior": "uniform", "low": -1, "high": 3}, stats.uniform(-1, 4)),
    ({"prior": "loguniform", "low": 0.01, "high": 10}, stats.loguniform(0.01, 10)),
    ({"prior": "integers", "low": -2, "high": 3}, stats.randint(-2, 4)),
    ({"prior": "normal", "mean": 1, "sd": 2}, stats.norm(1, 2)),
    ({"prior": "normal", "mean": 1, "sd": 2, "low": 0}, stats.truncnorm(-0.5, np.inf, 1, 2)),
    ({"prior": "normal", "mean": 0, "sd": 1, "low": 9, "high": 10}, stats.truncnorm(9, 10)),
    ({"prior": "lognormal", "meanlog": 1, "sdlog": 0.5}, stats.lognorm(0.5, scale=np.e)),
    ({"prior": "exponential", "scale": 3}, stats.expon(scale=3)),
    ({"prior": "gamma", "shape": 2, "scale": 3}, stats.gamma(2, scale=3)),
    ({"prior": "beta", "a": 2, "b": 5}, stats.beta(2, 5)),
    ({"prior": "scipy.t", "df": 3, "loc": 1}, stats.t(3, loc=1)),
    ({"prior": "scipy.poisson", "mu": 4}, stats.poisson(4)),
]


def design(priors, grids=None, draws=100, sobol=False, model="m"):
    points = Points.crossing({}, grids or {})
    return Sampler(model, 1, sobol, {}, priors, points, [Segment(0, 0, len(points), 0, draws)], {})


@pytest.mark.parametrize(("document", "reference"), PRIORS)
def test_each_prior_has_scipys_quantiles(document, reference):
    prior, shares = parse_prior(document), uniforms(1, "m", "p", 0, 1000)
    np.testing.assert_allclose(prior.quantile(shares), reference.ppf(shares), rtol=1e-9)
    np.testing.assert_allclose(prior.distribution().ppf(shares), reference.ppf(shares), rtol=1e-9)
    assert (prior.quantile(shares).dtype.kind == "i") == hasattr(reference.dist, "pmf")
    assert np.isfinite(prior.quantile(np.array([2.0**-53, 1 - 2.0**-53]))).all()


def test_a_scipy_distribution_is_a_prior():
    model = {"simulator": "m.py:f", "parameters": {"p": stats.gamma(2, 1, scale=np.float64(3))}}
    prior = Study(draws=1, models={"m": model})._definition.spec.models["m"].parameters["p"]
    assert prior.document() == {"prior": "scipy.gamma", "a": 2, "loc": 1, "scale": 3}


def test_draws_are_uniform_and_independent_across_parameters_and_models():
    first = design({"a": UNIFORM, "b": UNIFORM}, draws=20_000).parameters_at(0, 20_000)[1]
    other = design({"a": UNIFORM}, draws=20_000, model="n").parameters_at(0, 20_000)[1]
    assert stats.kstest(first["a"], "uniform").pvalue > 0.001
    correlations = np.corrcoef([first["a"], first["b"], other["a"], np.roll(first["a"], 1)])
    assert np.abs(correlations - np.eye(4)).max() < 4 / np.sqrt(20_000)


@given(st.booleans(), st.lists(st.integers(0, 299), min_size=1, max_size=4))
def test_a_rows_parameters_do_not_depend_on_what_is_asked_with_it(sobol, starts):
    priors = {"b": parse_prior(PRIORS[6][0]), "a": UNIFORM}
    whole = design(priors, {"g": [1, 2, 3]}, sobol=sobol).parameters_at(0, 300)[1]
    reordered = design(dict(reversed(priors.items())), {"g": [1, 2, 3]}, 1000, sobol)
    for start in starts:
        for name, values in reordered.parameters_at(start, min(start + 17, 300))[1].items():
            np.testing.assert_array_equal(values, whole[name][start : start + 17])


def test_sobol_points_fill_every_cell_and_are_shared_by_grid_points():
    sobol = design({"a": UNIFORM, "b": UNIFORM}, {"g": [1, 2]}, 64, sobol=True)
    values = sobol.parameters_at(0, 128)[1]
    np.testing.assert_array_equal(values["a"][::2], values["a"][1::2])
    assert len({*zip((values["a"][::2] * 8) // 1, (values["b"][::2] * 8) // 1, strict=True)}) == 64


def test_rows_go_through_the_points_with_axes_in_order_of_name():
    point, values = design({}, {"z": ["x", "y"], "a": [1, 2, 3]}, 2).parameters_at(0, 12)
    assert point.tolist() == [*range(6)] * 2
    assert values["a"][:6].tolist() == [1, 1, 2, 2, 3, 3]
    assert values["z"][:3].tolist() == ["x", "y", "x"]


def test_a_rows_stream_does_not_depend_on_the_row_before():
    def draws(streams, row):
        rng = streams.at(row)
        return rng.integers(9, dtype=np.uint32), rng.normal(), rng.spawn(1)[0].random()

    used = RowStreams(1, "m")
    assert draws(used, 4) != draws(used, 5) == draws(RowStreams(1, "m"), 5)


def test_the_quick_jump_to_a_row_equals_setting_numpys_state():
    quick, public = RowStreams(1, "m"), RowStreams(1, "m")
    public._memory = None
    assert quick._memory
    for row in (7, 0, 10**9, 7):
        first, second = quick.at(row), public.at(row)
        assert (
            first.integers(2**32, size=9, dtype="u4").tolist()
            == second.integers(2**32, size=9, dtype="u4").tolist()
        )
        first.bit_generator.advance(2**200 + 2**70)
        first.integers(9, dtype="u4")


def test_changing_a_stream_requires_a_new_stream_version():
    bits = [
        uniforms(1, "m", "p", 5, 4),
        RowStreams(1, "m").at(7).bit_generator.random_raw(4),
        block_generator(1, "m", 4096).bit_generator.random_raw(4),
        design({"a": UNIFORM}, sobol=True).parameters_at(3, 7)[1]["a"],
    ]
    digest = hashlib.sha256(b"".join(each.tobytes() for each in bits)).hexdigest()[:12]
    assert (STREAM_VERSION, digest) == (1, "3b20e988710f")


@given(st.integers(-99, 99), st.integers(1, 99), st.integers(1, 30), st.integers(0, 4))
def test_a_linear_range_gives_the_decimals_one_would_type(first, step, count, digits):
    typed = [float(Decimal(first + k * step).scaleb(-digits)) for k in range(count)]
    grid = parse_parameter({"grid": {"start": typed[0], "stop": typed[-1], "num": count}})
    assert list(grid.values) == typed


def test_log_and_whole_ranges():
    def values(**keys):
        return parse_parameter({"grid": keys}).values

    assert values(start=0.001, stop=10, num=5, log=True) == (0.001, 0.01, 0.1, 1, 10)
    assert repr(values(start=1, stop=8, num=4, log=True)) == "(1, 2, 4, 8)"
    assert repr(values(start=0, stop=1, num=3)) == "(0.0, 0.5, 1.0)"


COLUMNS = {
    "a": np.array([0.1, 0.2, 0.3]),
    "b": np.array(0.2),
    "rule": np.array(["greedy", "soft", "soft"], object),
    "flag": np.array([True, False, True], object),
}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <= b", [1, 1, 0]),
        ("a + b <= 0.3", [1, 0, 0]),
        ("a + b > 0.3", [0, 1, 1]),
        ("a - b - 0.1 == 0", [0, 0, 1]),
        ("a % 0.1 == 0 and a // 0.1 == 3", [0, 0, 1]),
        ("0.1 < a < 0.3", [0, 1, 0]),
        ("-a ** 2 / 2 * 2 >= -0.04", [1, 1, 0]),
        ("rule == 'greedy' or not a != 0.3", [1, 0, 1]),
        ("rule not in ['soft']", [1, 0, 0]),
        ("flag and a > 0.1 or flag == false", [0, 1, 1]),
        ("a < 9 ** 9 ** 9 ** 9", [1, 1, 1]),
    ],
)
def test_where_keeps_the_points_that_the_typed_decimals_would(text, kept):
    assert evaluate_where(text, COLUMNS).tolist() == kept


@pytest.mark.parametrize(
    "text",
    [
        "open('marker', 'w') == 1",
        "a.real > 0",
        "a[0] > 0",
        "[x for x in a] == 1",
        "(lambda: 1)() == 1",
        "a",
        "a = b",
        "a is b",
        "rule * 9 == 1",
        "rule == greedy",
        "rule == 'gredy'",
        "c > 0",
        "",
        "(" * 400 + "a" + ")" * 400,
        "a > 0 and " * 200 + "a > 0",
    ],
    ids=lambda text: text[:20],
)
def test_where_refuses_all_else(text):
    with pytest.raises(InputError):
        evaluate_where(text, COLUMNS)


@given(*[st.lists(st.integers(0, 4), min_size=1, max_size=8)] * 2)
def test_more_points_keep_the_old_ones_in_place_and_count_repeats(old, new):
    merged, lost = Points.crossing({"x": old}, {}).extended_to(Points.crossing({"x": new}, {}))
    values = merged.axes["x"].array()[merged.axes["x"].codes].tolist()
    assert values[: len(old)] == old
    assert all(values.count(v) == max(old.count(v), new.count(v)) for v in range(5))
    assert len(lost) == sum(max(old.count(v) - new.count(v), 0) for v in range(5))
