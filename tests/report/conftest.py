import itertools
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

import bayesweep
from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import DONE, PENDING
from bayesweep.store.layout import ModelLayout
from bayesweep.store.simulations import Simulations, runs
from reductions import reduce_evidence
from stores import batch, empty_store

MODELS = '''
import numpy as np
import pandas as pd
import bayesweep

@bayesweep.vectorized(block=100)
def normal(rng, size, mean, rule="a"):
    x = rng.normal(mean, 1, size)
    return {"x": x, "count": rng.poisson(3, size), "curve": x[:, None] + np.arange(4)}

def fragile(rng, mean):
    if mean > 0.97:
        raise ValueError("<b>too large</b> \\x1b[31m")
    return {"x": rng.normal(mean)}

def picture(run):
    """A <i>picture</i>.

    With a caption.
    """
    import matplotlib
    from matplotlib.figure import Figure
    matplotlib.rcParams["lines.linewidth"] = 17
    axes = Figure(figsize=(3, 2)).subplots()
    axes.plot([0, len(run.models)])
    return axes

def sizes(run):
    return pd.DataFrame({"<u>rows</u>": {m: len(run.table(m)) for m in run.models}})

def broken(run):
    raise KeyError("<s>gone</s>")
'''
STUDY = r"""
seed: 3
draws: 400
models:
  _near $\x$:
    simulator: models.py:normal
    parameters: {mean: 0}
  <script>far()</script>:
    simulator: models.py:normal
    draws: 100
    parameters: {mean: {grid: [2, 2.5, 3]}, rule: {grid: [a, $b^$]}}
  fragile:
    simulator: models.py:fragile
    parameters: {mean: {prior: uniform, low: 0, high: 1}}
observed: {x: -0.5, count: 3}
statistics:
  x: {label: "<img src=x> from $1 to $2 正答率", tail: lower}
report: {panels: [models.py:picture, models.py:sizes, models.py:broken]}
"""


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory, client):
    """Names that are markup, a grid, an array, failed rows, and a panel of each kind."""
    home = tmp_path_factory.mktemp("awkward")
    (home / "models.py").write_text(MODELS)
    (home / "study.yaml").write_text(STUDY, encoding="utf-8")
    with pytest.warns(UserWarning, match="lacks the panel broken"):
        return bayesweep.run(home / "study.yaml", home / "run", client=client)


@pytest.fixture
def evidence_of(tmp_path):
    """Real evidence from given numbers: a model is its statistics, and perhaps a `status`."""
    numbers = itertools.count()

    def reduce(observed, models, **request):
        layouts, batches = {}, []
        for name, given in models.items():
            given = dict(given)
            rows = len(next(iter(given.values())))
            status = np.asarray(given.pop("status", np.full(rows, DONE)))
            layouts[name] = ModelLayout(rows, 1, (), tuple(given), {})
            given = {key: np.where(status == DONE, values, np.nan) for key, values in given.items()}
            whole = batch(name, 0, given, status=status)
            batches += [whole.part(slice(*run)) for run in runs(status != PENDING)]
        path = tmp_path / f"{next(numbers)}.zarr"
        empty_store(path, 2**12, **layouts).commit(batches)
        datasets = [Observed(f"d{k}", values) for k, values in enumerate(observed)]
        return reduce_evidence(Simulations.open(path), ComparisonRequest(datasets, **request))

    return reduce


@pytest.fixture(scope="session")
def text_of():
    """What a page says, without its markup."""

    def read(path):
        parts, parser = [], HTMLParser()
        parser.handle_data = parts.append
        parser.feed(path.read_text(encoding="utf-8"))
        return " ".join("".join(parts).split())

    return read


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
