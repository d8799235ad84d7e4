"""Statistics with two or more axes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesweep
from bayesweep.data.elements import array_groups, shape_of
from bayesweep.data.observed import check_given, observed_from_values, with_names_of
from bayesweep.data.statistics import flatten

NAMES = flatten({"m": np.zeros((2, 3))})[0]


@given(st.lists(st.integers(1, 3), max_size=4), st.sampled_from("CF"))
def test_an_elements_name_indexes_its_value_when_simulated_vectorised_or_observed(shape, order):
    block = np.asarray(np.random.default_rng(0).random((2, *shape)), order=order)
    names, values = flatten({"m": block[1]})
    assert [eval(name, {"m": block[1]}) for name in names] == values.tolist()
    assert flatten({"m": block}, 2)[0] == names
    assert flatten({"m": block}, 2)[1][:, 1].tolist() == values.tolist()
    observed = observed_from_values({"m": block[1].tolist()}, [])
    assert observed.values == dict(zip(names, values, strict=True))
    assert with_names_of(names, [observed])[0].cautions == []
    assert array_groups(names) == {"m": list(range(block[1].size))}
    assert shape_of("m", names) == tuple(shape)


def test_names_that_only_look_like_elements_stand_alone():
    names = ["a[1]", "b", "a[0]", "c[0][0]", "c[1][1]", "b[0]", "d[999999999999]"]
    assert array_groups(names) == {name: [k] for k, name in enumerate(names)}


@pytest.mark.parametrize(
    ("matrix", "advice"),
    [
        ([1, 2, 3, 4, 5, 6], r"give a list for each row, .* as in m\[0\]\[0\]"),
        ([[1, 2], [3, 4], [5, 6]], "Their m has 2 rows"),
        ([[1, 2, 3, 4]], r"Their m\[0\] has 3 values"),
    ],
)
def test_an_observed_matrix_of_another_shape_is_refused(matrix, advice):
    with pytest.raises(bayesweep.InputError, match=advice):
        for name in observed_from_values({"m": matrix}, []).values:
            check_given(name, NAMES)


def test_a_short_row_gets_a_caution():
    (observed,) = with_names_of(NAMES, [observed_from_values({"m": [[1, None, 3], [4, 5]]}, [])])
    (caution,) = observed.cautions
    assert "2 values of m[1], an array of 3" in caution


def test_a_matrix_from_simulator_to_factors_grid_and_report(project, client):
    @bayesweep.vectorized(block=500)
    def counts(rng, size, p, k):
        cells = np.zeros((size, 2, 3))
        cells[:, 0, 2], cells[:, 1, 0] = k, rng.random(size) < p
        return {"m": cells}

    study = bayesweep.Study(
        draws=2000,
        models={
            "often": {"simulator": counts, "parameters": {"p": 0.8, "k": {"grid": [1, 2]}}},
            "seldom": {"simulator": counts, "parameters": {"p": 0.2, "k": 1}},
        },
        observed={"m": [[None] * 3, [1, None, None]]},
        statistics={"m": {"label": "Spectrum"}},
    )
    run = bayesweep.run(study, "run", client=client)
    factors = run.compare(statistics=["m"]).bayes_factors
    assert set(factors.statistic) == {"m[1][0]"}
    assert factors.bayes_factor.max() == pytest.approx(4, rel=0.15)
    grid = run.grid("often").m
    assert grid.dims == ("k", "m_index_0", "m_index_1")
    assert grid[:, 0, 2].values.tolist() == [1, 2]
    assert "Spectrum [1][0]" in (run.path / "report.html").read_text()
