from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesweep
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.row_batch import DONE, FAILED
from bayesweep.simulators.simulation import Simulation
from projects import plan_of

ROWS = {"grid": list(range(12))}


def simulate(simulator, parameters=None, stretches=((0, 12),), **keys):
    model = {"simulator": simulator, "parameters": parameters or {"k": ROWS}}
    simulation = Simulation(
        prior_spec(plan_of(bayesweep.Study(draws=1, models={"m": model}, **keys)), "m")
    )
    with simulation.loaded():
        return [simulation.rows(SimulateRows("m", *each), [0]) for each in stretches]


def test_arrays_become_columns_and_a_reused_buffer_is_copied():
    buffer = np.zeros(2)

    def simulator(rng, k):
        buffer[:] = k, -k
        return {"even": k % 2 == 0, "curve": buffer, "masked": np.ma.masked_equal([k], 3)}

    (batch,) = simulate(simulator)
    assert batch.names == ("even", "curve[0]", "curve[1]", "masked[0]")
    np.testing.assert_array_equal(batch.statistics[:, 2:4].T, [[1, 2, -2, 2], [0, 3, -3, np.nan]])


def test_statistics_are_matched_by_name_not_by_order():
    (batch,) = simulate(lambda rng, k: {"b": 2, "a": 1} if k % 2 else {"a": 1, "b": 2})
    assert batch.statistics.tolist() == [[1] * 12, [2] * 12]


def test_parameters_arrive_as_typed():
    def simulator(rng, k, rule, flag, sizes, nothing):
        sizes.append(0)
        typed = (type(k), type(rule), type(flag), nothing) == (int, str, bool, None)
        return {"typed": typed, "length": len(sizes)}

    parameters = {"k": ROWS, "rule": {"grid": ["a"]}, "flag": True, "sizes": [1], "nothing": None}
    (batch,) = simulate(simulator, parameters)
    assert batch.statistics.tolist() == [[1] * 12, [2] * 12]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (3.0, "expected a dict of statistics"),
        ({}, "expected a dict of statistics"),
        ({"x": "3"}, "must be a number"),
        ({"x": None}, "NaN if undefined"),
        ({"x": 1j}, "must be a number"),
        ({"x": np.complex128(1j)}, "must be a number"),
        ({"x": [[1, 2], [3, 4]]}, "lacks x and adds x[0][0], x[0][1], x[1][0]"),
        ({"x": [1, 2]}, "lacks x and adds x[0], x[1]"),
        ({"x": np.ones(1)}, "lacks x and adds x[0]"),
        ({"y": 1}, "lacks x and adds y"),
        ({1: 1}, "name must be text"),
        ({"x": np.zeros(10_001)}, "more statistics than the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_the_row_with_a_bad_result_fails(result, message):
    (batch,) = simulate(lambda rng, k: result if k == 5 else {"x": k})
    assert batch.status.tolist() == [DONE] * 5 + [FAILED] + [DONE] * 6
    np.testing.assert_array_equal(
        batch.statistics[0], np.where(np.arange(12) == 5, np.nan, range(12))
    )
    assert message in batch.failures[0].message


@pytest.mark.parametrize("value", [1.0, [1.0], np.ones(3), np.ones((2, 4))])
def test_a_blocks_statistic_is_never_broadcast(value):
    (batch,) = simulate(bayesweep.vectorized(block=4)(lambda rng, k: {"x": value}))
    assert (batch.status == FAILED).all()
    assert "one value for each dataset" in batch.failures[0].message


def test_a_block_is_whole_and_cannot_alter_the_stored_parameters():
    @bayesweep.vectorized(block=5)
    def simulator(rng, k, size):
        k *= 2
        if 10 in k:
            raise ValueError("five")
        return {"twice": k, "pair": np.c_[k, np.full(size, len(k))]}

    (batch,) = simulate(simulator)
    assert batch.parameters.tolist() == [list(range(12))]
    assert batch.failures[0].rows == [(5, 10)]
    assert batch.statistics[:, 11].tolist() == [22, 22, 5]


@pytest.mark.parametrize("block", [None, 4])
def test_summary_sees_one_dataset_at_a_time(block):
    def raw(rng, k):
        return {"x": np.multiply.outer(k, [1, 2, 3])}

    simulator = bayesweep.vectorized(block=block)(raw) if block else raw
    (batch,) = simulate(simulator, summary=lambda data: {"total": data["x"].sum()})
    assert batch.statistics[0].tolist() == [6 * k for k in range(12)]


@given(st.sets(st.integers(1, 5), max_size=3), st.booleans())
def test_numbers_do_not_depend_on_where_tasks_are_cut(cuts, in_blocks):
    def noisy(rng, k):
        return {"x": rng.poisson(k) + rng.random(np.shape(k))}

    simulator = bayesweep.vectorized(block=2)(noisy) if in_blocks else noisy
    edges = [0, *(2 * cut for cut in sorted(cuts)), 12]
    parts = simulate(simulator, stretches=reversed(list(pairwise(edges))))
    joined = np.concatenate([part.statistics for part in reversed(parts)], axis=1)
    np.testing.assert_array_equal(joined, simulate(simulator)[0].statistics)
    assert len(set(joined[0])) == 12


def test_a_simulator_and_its_summary_share_their_module(project):
    project.write(
        "m.py", "LEFT = object()\ndef f(rng, k): return LEFT\ndef g(x): return {'left': x is LEFT}"
    )
    assert simulate("m.py:f", summary="m.py:g")[0].statistics.all()
    marker = object()
    assert simulate(lambda rng, k: marker, summary=lambda x: {"left": x is marker})[
        0
    ].statistics.all()
