"""Real stores filled with given numbers."""

import numpy as np

from bayesweep.simulators.row_batch import DONE, RowBatch
from bayesweep.store.layout import Layout, ModelLayout
from bayesweep.store.writer import Writer


def batch(model, start, statistics, parameters=(), status=None, point=None):
    values = np.array(list(statistics.values()), float)
    rows = values.shape[1]
    return RowBatch(
        model,
        start,
        np.full(rows, DONE, np.int8) if status is None else np.array(status, np.int8),
        np.zeros(rows, np.int32) if point is None else np.array(point, np.int32),
        np.array(parameters, float).reshape(-1, rows),
        tuple(statistics),
        values,
    )


def empty_store(path, chunk_rows=8, **models: ModelLayout):
    return Writer.create(path, Layout(chunk_rows=chunk_rows).with_models(models))
