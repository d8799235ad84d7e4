"""Evidence as labelled arrays, for evidence.zarr."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesweep.inference.counts.curves import POINTS, Curve
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import KEYS
from bayesweep.store.outputs import Sparse


def evidence_arrays(findings: Findings) -> tuple[xr.Dataset, dict[str, Sparse]]:
    """Return the curves by (model, statistic), and the tables' numbers as sparse arrays."""
    likelihoods, factors = findings.likelihoods, findings.factors
    effective = {model: each.effective for model, each in findings.overviews.items()}
    models = list({**effective, **findings.request.selected_trialwise})
    named = [*(name for _, name in findings.curves), *likelihoods.statistic, *factors.statistic]
    labels = {
        "model": models,
        "against": models,
        "statistic": list(dict.fromkeys(named)),
        "observed": list(dict.fromkeys([*likelihoods.observed, *factors.observed])),
        "estimator": list(ESTIMATORS),
    }
    variables = {
        "effective_draws": (["model"], [effective.get(model, 0.0) for model in models]),
        **_curves(findings, models, labels["statistic"]),
    }
    # Variable-length strings are the only kind that Zarr's specification has.
    coordinates = {name: np.array(each, np.dtypes.StringDType()) for name, each in labels.items()}
    return xr.Dataset(variables, coordinates), {
        **_spread(likelihoods, "likelihood", KEYS, labels),
        **_spread(factors, "bayes_factor", [*KEYS, "against"], labels),
        **_spread(findings.probabilities, "probability", KEYS, labels),
    }


def _curves(findings: Findings, models: list[str], statistics: list[str]) -> dict[str, tuple]:
    points = {key: _points(curve) for key, curve in findings.curves.items()}
    longest = max([POINTS, *(len(values) for values, _ in points.values())])
    x, y = np.full((2, len(models), len(statistics), longest), np.nan)
    is_probability = np.zeros(len(statistics), bool)
    column = {name: index for index, name in enumerate(statistics)}
    for (model, statistic), (values, heights) in points.items():
        place = models.index(model), column[statistic], slice(len(values))
        x[place], y[place] = values, heights
        is_probability[column[statistic]] = findings.curves[model, statistic].kind == "probability"
    dimensions = ["model", "statistic", "position"]
    return {
        "value": (dimensions, x),
        "density": (dimensions, y),
        "is_probability": (["statistic"], is_probability),
    }


def _points(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Return a curve's points. A point mass is one among probabilities, but not among densities."""
    if curve.kind != "probability" or not curve.point_masses:
        return curve.x, curve.y
    heights = dict(zip(curve.x.tolist(), curve.y.tolist(), strict=True)) | curve.point_masses
    x, y = np.transpose(sorted(heights.items()))
    return x, y


def _spread(
    table: pd.DataFrame, name: str, dimensions: list[str], labels: dict[str, list[str]]
) -> dict[str, Sparse]:
    """Return a table's estimate and the ends of its interval as three sparse arrays."""
    places = {each: pd.Index(labels[each]).get_indexer(table[each]) for each in dimensions}
    columns = {name: name, f"{name}_low": "low", f"{name}_high": "high"}
    return {array: Sparse(places, table[column].to_numpy()) for array, column in columns.items()}
