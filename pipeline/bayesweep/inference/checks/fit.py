"""Where the observed values fall among each model's own datasets."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from bayesweep.inference.checks.settings import REPEATS
from bayesweep.inference.comparison import ATYPICAL
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators.density import singles
from bayesweep.inference.isolation import isolations
from bayesweep.inference.posteriors.prior_rows import first_posteriors
from bayesweep.inference.prior_rows import EVERY_DESIGN, WeightedRows

COLUMNS = ["observed", "statistic", "joint", "model", "below", "p_value", "atypical"]


def fit_table(context: AnalysisContext) -> pd.DataFrame:
    """Return each model's p-values of the observed statistics, singly and together."""
    rows = [
        (c.observed, c.statistic, False, model, each.below, each.p_value)
        for c in context.once(singles).values()
        for model, each in c.by_model.items()
    ]
    for model, prior_rows in context.models.items():
        groups = defaultdict(list)
        for dataset in context.request.observed:
            if len((view := context.own_view(model, dataset)).statistics) > 1:
                groups[prior_rows.design_of(dataset), view].append(dataset)
        for (design, view), datasets in groups.items():
            fits = isolations(context, model, design, view, datasets, len(groups))
            rows += [
                (dataset.name, view.label, True, model, math.nan, fit.p_value)
                for dataset, fit in zip(datasets, fits, strict=True)
            ]
    order = {dataset.name: k for k, dataset in enumerate(context.request.observed)}
    rows.sort(key=lambda row: order[row[0]])
    table = pd.DataFrame([(*row, row[-1] < ATYPICAL) for row in rows], columns=COLUMNS)
    return table.astype({"joint": bool, "below": float, "p_value": float, "atypical": bool})


def deterministic_models(context: AnalysisContext) -> list[str]:
    """Return the models whose statistics show no noise once their parameters are fixed."""
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for (_, model), each in context.once(first_posteriors).items():
        verdicts[model] += [each.best_fit.is_deterministic] if each.best_fit else []
    return [
        model
        for (model, design), sample in context.samples.items()
        if design == EVERY_DESIGN
        and (np.mean(verdicts[model]) > 0.5 if verdicts[model] else _only_repeats(sample.rows))
    ]


def _only_repeats(rows: WeightedRows) -> bool:
    """Return whether rows with equal parameters, as on a grid, always have equal statistics."""
    done = rows[np.flatnonzero(~rows.failed)]
    settings = [np.zeros(len(done)), *done.parameters.values()]
    repeats, whole = (
        pd.DataFrame(np.transpose(columns)).duplicated().sum()
        for columns in (settings, [*settings, *done.statistics.values()])
    )
    return whole == repeats >= REPEATS


def broadest(fit: pd.DataFrame) -> pd.DataFrame:
    """Return the row of all the statistics, for each observed dataset and model."""
    return fit.sort_values("joint", kind="stable").groupby(["observed", "model"]).tail(1)


def unlike_all(fit: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of single statistics that are atypical of every model."""
    single = fit[~fit.joint]
    return single[single.groupby(["observed", "statistic"]).atypical.transform("all")]


def unlike_all_together(fit: pd.DataFrame) -> list[str]:
    """Return the observed datasets whose statistics together are atypical of every model."""
    whole = broadest(fit).groupby("observed", sort=False)[["atypical", "joint"]]
    together = whole.all().atypical & whole.any().joint
    return list(together.index[together])
