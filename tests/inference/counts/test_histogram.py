import numpy as np
import pytest

from bayesweep.estimates.shape import find_shape
from bayesweep.inference.counts.histogram import count_below, cuts_for


@pytest.mark.parametrize("seed", range(12))
def test_fast_counting_equals_comparing_every_value_with_every_cut(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(3000) * 10.0 ** rng.integers(-9, 9)
    values = [values, values.round(), values.clip(max=0), np.full(3000, np.nan)][seed % 4]
    values[:4] = np.nan, np.inf, -np.inf, np.nan
    cuts = cuts_for(find_shape(values[:500], np.empty(0), 3000), values[4:9].tolist())
    below = (values < cuts[:, None]) | (np.isnan(cuts)[:, None] & ~np.isnan(values))
    weights = rng.random(3000)
    assert (count_below(values, None, cuts) == below.sum(axis=1)).all()
    assert count_below(values, weights, cuts) == pytest.approx(
        np.stack([weights, weights**2]) @ below.T
    )
