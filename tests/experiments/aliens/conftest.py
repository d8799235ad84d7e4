"""Shared by the Aliens tests: the reference values, the settings behind them, and odd schedules."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

STUDIES = Path(__file__).parents[3] / "conf" / "studies"
NAMES = ["alpha", "beta", "forget", "alpha_ts", "beta_ts", "forget_ts"]
POINTS = {
    "A": dict(zip(NAMES, [0.5, 10, 0.3, 0.3, 13, 0.2], strict=True)),
    "B": dict(zip(NAMES, [0.15, 2, 0.02, 0.1, 3, 0.05], strict=True)),
}


@pytest.fixture(params=["flat", "hierarchical", "bayesian"])
def model(request):
    return request.param


@pytest.fixture(params=["aliens", "aliens-published"])
def study(request):
    return request.param


@pytest.fixture(scope="session")
def expected():
    """Means and sds from an independent float64 simulator, by study, model, point and statistic."""
    table = pd.read_csv(Path(__file__).with_name("expected.csv"))
    return table.set_index(["study", "model", "point", "statistic"]).sort_index()


@pytest.fixture(scope="session")
def parameters_at():
    """A model's parameters as its bundled study gives them: at point A or B, or from the prior."""

    def parameters_at(study, model, point, rng=None, size=None):
        given = YAML(typ="safe").load(STUDIES / f"{study}.yaml")["models"][model]["parameters"]
        for name, value in given.items():
            if isinstance(value, dict) and point == "prior":
                given[name] = rng.uniform(value["low"], value["high"], size)
            elif isinstance(value, dict):
                given[name] = POINTS[point][name]
        return given

    return parameters_at


@pytest.fixture
def write_schedule(tmp_path):
    """Write a schedule from each participant's learning and hidden block lengths."""

    def write_schedule(*participants):
        rng, rows = np.random.default_rng(0), []
        for number, phases in enumerate(participants):
            for phase, lengths in zip(["learning", "hidden"], phases, strict=True):
                context = rng.integers(3)
                for length in lengths:
                    context = (context + rng.integers(1, 3)) % 3
                    rows += [
                        (f"p{number}", phase, context, s) for s in rng.integers(4, size=length)
                    ]
        path = tmp_path / f"schedule{len(list(tmp_path.iterdir()))}.csv"
        table = pd.DataFrame(rows, columns=["participant", "phase", "context", "stimulus"])
        table.to_csv(path, index=False)
        return path

    return write_schedule


@pytest.fixture
def odd_schedule(write_schedule):
    """Unequal lengths, very short blocks, a missing hidden phase, and a single trial."""
    return write_schedule(
        ([31, 7, 60, 1, 22], [9, 2, 30, 1, 5]),
        ([150, 40, 3], []),
        ([20, 21], [3, 3]),
        ([1], [12]),
        ([13, 13, 13, 13], [6, 6, 6]),
    )
