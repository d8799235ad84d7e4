"""Where the observed values fall among each model's own datasets."""

import math
from collections import defaultdict

import pandas as pd

from bayesweep.inference.basis import Basis
from bayesweep.inference.comparison import ATYPICAL
from bayesweep.inference.estimators.density import singles
from bayesweep.inference.isolation import isolations

COLUMNS = ["observed", "statistic", "joint", "model", "below", "p_value", "atypical"]


def fit_table(basis: Basis) -> pd.DataFrame:
    rows = [
        (c.observed, c.statistic, False, model, each.below, each.p_value)
        for c in basis.once(singles).values()
        for model, each in c.by_model.items()
    ]
    for model, usable in basis.models.items():
        groups = defaultdict(list)
        for dataset in basis.question.observed:
            if len((view := basis.own_view(model, dataset)).statistics) > 1:
                groups[usable.design_of(dataset), view].append(dataset)
        for (design, view), datasets in groups.items():
            fits = isolations(basis, model, design, view, datasets, len(groups))
            rows += [
                (dataset.name, view.label, True, model, math.nan, fit.p_value)
                for dataset, fit in zip(datasets, fits, strict=True)
            ]
    order = {dataset.name: k for k, dataset in enumerate(basis.question.observed)}
    rows.sort(key=lambda row: order[row[0]])
    table = pd.DataFrame([(*row, row[-1] < ATYPICAL) for row in rows], columns=COLUMNS)
    return table.astype({"joint": bool, "below": float, "p_value": float, "atypical": bool})


def broadest(fit: pd.DataFrame) -> pd.DataFrame:
    """For each observed dataset and model, the row of all its statistics."""
    return fit.sort_values("joint", kind="stable").groupby(["observed", "model"]).tail(1)


def unlike_all(fit: pd.DataFrame) -> pd.DataFrame:
    """The rows of single statistics that are atypical of every model."""
    single = fit[~fit.joint]
    return single[single.groupby(["observed", "statistic"]).atypical.transform("all")]


def unlike_all_together(fit: pd.DataFrame) -> list[str]:
    """The observed datasets whose statistics, taken together, are atypical of every model."""
    whole = broadest(fit).groupby("observed", sort=False)[["atypical", "joint"]]
    together = whole.all().atypical & whole.any().joint
    return list(together.index[together])
