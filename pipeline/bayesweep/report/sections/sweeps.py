"""Each model's statistics over its grid, as figures and as regressions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesweep.data.elements import array_groups
from bayesweep.inference.sweeps.analysis import Analysis, analyse
from bayesweep.inference.sweeps.grid import Sweep, SweepAxis, sweeps_of, varied_axes
from bayesweep.report.curve_figure import curves_by_axis_figure, smooths_figure
from bayesweep.report.subject import Context, Picture, Subject
from bayesweep.report.sweep_figure import sweep_figure
from bayesweep.store.manifest import read_points
from bayesweep.study.priors import Prior
from bayesweep.wording import counted, number

TITLE = "Sweeps"
MAX_SWEEPS = 40  # pairs of a model and a statistic, shared among the models; each is drawn
MAX_SMOOTHS = 12  # a page with more sweeps than this gives their smooths as tables alone


@dataclass(frozen=True)
class Result:
    """One statistic's range over a model's grid, and its analysis."""

    label: str
    low: float
    high: float
    analysis: Analysis
    smooths: Picture | None


def context(subject: Subject) -> Context | None:
    """Return the figures and analyses of each model that has a grid."""
    grids = {
        model: axes
        for model, layout in subject.store.models.items()
        if layout.statistics
        and model in subject.spec.models
        and (axes := varied_axes(read_points(subject.folder, model)))
    }
    if not grids:
        return None
    names = {model: _statistics(subject, model) for model in grids}
    most = max(MAX_SWEEPS // len(grids), 1)
    few = sum(len(each[:most]) for each in names.values()) <= MAX_SMOOTHS
    models = [
        _model(subject, model, axes, names[model][:most], few)
        | {"left_out": len(names[model][most:])}
        for model, axes in grids.items()
    ]
    return {"models": models}


def _statistics(subject: Subject, model: str) -> list[str]:
    """Return a model's statistics: those observed first, then those that the study names."""
    names = array_groups(list(subject.store.models[model].statistics))
    observed, described = subject.findings.observed_values, subject.spec.statistics
    return sorted(names, key=lambda name: (name not in observed, name not in described))


def _model(
    subject: Subject, model: str, axes: Sequence[SweepAxis], names: list[str], with_smooths: bool
) -> Context:
    plain = [name for name in names if name in subject.store.models[model].statistics]
    pictures, results = [], []
    for name, sweep in zip(plain, sweeps_of(subject.store, model, axes, plain), strict=True):
        label, analysis, smooths = subject.label(name), analyse(sweep), None
        means = sweep.mean[sweep.defined]
        if len(means):
            figure, caption = sweep_figure(sweep, label)
            pictures.append((Picture.of(figure, f"{label}, {model}"), _caption(sweep, caption)))
        if with_smooths and analysis.smooths:
            smooths = Picture.of(smooths_figure(analysis.smooths, label), f"{label}, smooths")
        low, high = (means.min(), means.max()) if len(means) else (np.nan, np.nan)
        results.append(Result(label, low, high, analysis, smooths))
    for name in (name for name in names if name not in plain):
        label = subject.label(name)
        figure, caption = curves_by_axis_figure(subject.store, model, axes, name, label)
        pictures.append((Picture.of(figure, f"{label}, {model}"), caption))
    parameters = subject.spec.models[model].parameters
    return {
        "name": model,
        "axes": [axis.name for axis in axes],
        "points": len(axes[0].codes),
        "priors": [name for name, each in parameters.items() if isinstance(each, Prior)],
        "pictures": pictures,
        "results": results,
        **subject.status["models"][model],
    }


def _caption(sweep: Sweep, caption: str) -> str:
    if sweep.is_constant:
        caption = f"Always {number(sweep.mean[sweep.defined][0], 6)}."
    if missing := np.count_nonzero(~sweep.defined):
        caption += f" No finite value at {counted(int(missing), 'point')}."
    return caption
