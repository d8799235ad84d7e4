"""Evidence as labelled arrays, for evidence.zarr."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesweep.evidence.curves import POINTS, Curve
from bayesweep.evidence.result import Evidence


def evidence_dataset(evidence: Evidence) -> xr.Dataset:
    """Curves by (model, statistic), and likelihoods and factors by their tables' labels."""
    likelihoods, factors = evidence.likelihoods, evidence.bayes_factors
    models = list(evidence.effective_draws)
    labels = {
        "model": models,
        "against": models,
        "statistic": list(dict.fromkeys(statistic for _, statistic in evidence.curves)),
        "observed": list(dict.fromkeys(likelihoods["observed"])),
        "estimator": ["density", "tail", "joint"],
    }
    named = [*likelihoods["statistic"], *factors["statistic"]]
    labels["statistic"] = list(dict.fromkeys([*labels["statistic"], *named]))
    dimensions = ["observed", "statistic", "estimator", "model"]
    variables = {
        "effective_draws": (["model"], np.array(list(evidence.effective_draws.values()), float)),
        **_curves(evidence, models, labels["statistic"]),
        **_spread(likelihoods, "likelihood", dimensions, labels),
        **_spread(factors, "bayes_factor", [*dimensions, "against"], labels),
        **_spread(evidence.model_probabilities, "probability", dimensions, labels),
    }
    # Variable-length strings are the only kind that Zarr's specification has.
    coordinates = {name: np.array(each, np.dtypes.StringDType()) for name, each in labels.items()}
    return xr.Dataset(variables, coordinates)


def _curves(evidence: Evidence, models: list[str], statistics: list[str]) -> dict[str, tuple]:
    points = {key: _points(curve) for key, curve in evidence.curves.items()}
    longest = max([POINTS, *(len(values) for values, _ in points.values())])
    x, y = np.full((2, len(models), len(statistics), longest), np.nan)
    is_probability = np.zeros(len(statistics), bool)
    column = {name: index for index, name in enumerate(statistics)}
    for (model, statistic), (values, heights) in points.items():
        place = models.index(model), column[statistic], slice(len(values))
        x[place], y[place] = values, heights
        is_probability[column[statistic]] = evidence.curves[model, statistic].kind == "probability"
    dimensions = ["model", "statistic", "position"]
    return {
        "value": (dimensions, x),
        "density": (dimensions, y),
        "is_probability": (["statistic"], is_probability),
    }


def _points(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Among probabilities, a point mass is one more point. Among densities it has no height."""
    if curve.kind != "probability" or not curve.point_masses:
        return curve.x, curve.y
    heights = dict(zip(curve.x.tolist(), curve.y.tolist(), strict=True)) | curve.point_masses
    x, y = np.transpose(sorted(heights.items()))
    return x, y


def _spread(
    table: pd.DataFrame, name: str, dimensions: list[str], labels: dict[str, list[str]]
) -> dict[str, tuple]:
    """A table's estimate and its interval as arrays, with NaN where it has no row."""
    arrays = np.full((3, *(len(labels[each]) for each in dimensions)), np.nan)
    places = [pd.Index(labels[each]).get_indexer(table[each]) for each in dimensions]
    arrays[(slice(None), *places)] = table[[name, "low", "high"]].to_numpy().T
    names = name, f"{name}_low", f"{name}_high"
    return {each: (dimensions, array) for each, array in zip(names, arrays, strict=True)}
