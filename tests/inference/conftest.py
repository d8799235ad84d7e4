import itertools

import numpy as np
import pytest

from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import DONE, PENDING
from bayesweep.store.layout import ModelLayout
from bayesweep.store.simulations import Simulations
from bayesweep.store.writer import runs
from bayesweep.study.schema import StatisticSpec
from reductions import reduce_evidence
from stores import batch, empty_store


@pytest.fixture
def store(tmp_path):
    """Write a real store. A model is an array of the statistic `x`, or a dictionary of
    statistics with any of `parameters`, `status`, `point`, `points` and `labels`."""
    numbers = itertools.count()

    def write(chunk_rows=2**14, **models):
        layouts, batches = {}, []
        for name, given in models.items():
            given = dict(given) if isinstance(given, dict) else {"x": given}
            parameters, labels = given.pop("parameters", {}), given.pop("labels", {})
            status, point, points = (given.pop(key, None) for key in ("status", "point", "points"))
            rows = len(next(iter(given.values())))
            status = np.full(rows, DONE) if status is None else np.asarray(status)
            points = points or (1 if point is None else int(np.max(point)) + 1)
            named = tuple(given) if (status == DONE).any() else ()
            layouts[name] = ModelLayout(rows, points, tuple(parameters), named, labels)
            given = {key: np.where(status == DONE, given[key], np.nan) for key in given}
            whole = batch(name, 0, given, list(parameters.values()), status, point)
            batches += [whole.part(slice(*run)) for run in runs(status != PENDING)]
        path = tmp_path / f"{next(numbers)}.zarr"
        empty_store(path, chunk_rows, **layouts).commit(batches)
        return Simulations.open(path)

    return write


@pytest.fixture
def compare(store):
    """The evidence in one observed value of `x`, or several."""

    def reduce(observed, tail=None, resolution=None, **models):
        datasets = [
            Observed(str(i), {"x": float(x)}) for i, x in enumerate(np.atleast_1d(observed))
        ]
        specs = {"x": StatisticSpec(tail=tail, resolution=resolution)}
        return reduce_evidence(store(**models), ComparisonRequest(datasets, specs))

    return reduce
