"""Each model's statistics over its parameters: influence, figures and a grid's regressions."""

from dataclasses import dataclass, replace

import numpy as np

from bayesweep.data.elements import array_groups
from bayesweep.inference.sweeps.analysis import Analysis, analyse
from bayesweep.inference.sweeps.grid import Sweep, sweeps_of
from bayesweep.inference.sweeps.influence import SweptModel
from bayesweep.report.curve_figure import smooths_figure
from bayesweep.report.subject import Context, Picture, Subject
from bayesweep.report.sweep_figure import sweep_figure
from bayesweep.report.sweep_views import SweepView
from bayesweep.report.text import listed
from bayesweep.wording import counted, number

TITLE = "Sweeps"
MAX_SWEEPS = 40  # pairs of a model and a statistic, shared among the models; each is drawn
MAX_SMOOTHS = 12  # a page with more sweeps than this gives their smooths as tables alone
MAX_DRAWN = 12  # of a model's figures of influence, and of those with a panel for each parameter


@dataclass(frozen=True)
class Result:
    """One statistic's range over a model's grid, and its analysis."""

    label: str
    low: float
    high: float
    analysis: Analysis
    smooths: Picture | None


def context(subject: Subject) -> Context | None:
    """Return the figures and analyses of each model that is a sweep."""
    if not subject.sweeps:
        return None
    names = [_statistics(subject, each.sample.model) for each in subject.sweeps]
    most = max(MAX_SWEEPS // len(names), 1)
    few = sum(len(each[:most]) for each in names) <= MAX_SMOOTHS
    models = [
        _model(subject, swept, own[:most], few) | {"left_out": len(own[most:])}
        for swept, own in zip(subject.sweeps, names, strict=True)
    ]
    return {"models": models}


def _statistics(subject: Subject, model: str) -> list[str]:
    """Return a model's statistics: those observed first, then those that the study names."""
    names = array_groups(list(subject.store.models[model].statistics))
    observed, described = subject.findings.observed_values, subject.spec.statistics
    return sorted(names, key=lambda name: (name not in observed, name not in described))


def _model(subject: Subject, swept: SweptModel, names: list[str], with_smooths: bool) -> Context:
    sample, model = swept.sample, swept.sample.model
    axes, results = sample.grid_axes, []
    views = [SweepView(sample, name, subject.label(name)) for name in names]
    pictures = []
    plain = [view for view in views if axes and not view.is_array]
    sweeps = sweeps_of(subject.store, model, axes, [v.statistic for v in plain]) if axes else ()
    for view, sweep in zip(plain, sweeps, strict=True):
        label, analysis, smooths = view.label, analyse(replace(sweep, axes=sample.axes)), None
        means = sweep.mean[sweep.defined]
        if len(means):
            figure, caption = sweep_figure(sweep, label)
            pictures.append((Picture.of(figure, f"{label}, {model}"), _caption(sweep, caption)))
        if with_smooths and analysis.smooths:
            smooths = Picture.of(smooths_figure(analysis.smooths, label), f"{label}, smooths")
        low, high = (means.min(), means.max()) if len(means) else (np.nan, np.nan)
        results.append(Result(label, low, high, analysis, smooths))
    shares, notes, of_rows = list[Picture](), dict[str, list[str]](), 0
    for view in views:
        statistic = swept.influence.statistic
        own = swept.influence[
            (statistic == view.statistic) | statistic.str.startswith(f"{view.statistic}[")
        ]
        if own.total.notna().any() and len(shares) < MAX_DRAWN:
            shares.append(Picture.of(view.influence_figure(own), f"{view.label}, influence"))
        for name, note in own.groupby("statistic", sort=False).note.first().items():
            notes.setdefault(note, []).append(subject.label(name))
        if (sample.has_draws or view.is_array) and (of_rows := of_rows + 1) <= MAX_DRAWN:
            figure, caption = view.figure(own)
            pictures.append((Picture.of(figure, f"{view.label}, {model}"), caption))
    return {
        "name": model,
        "axes": [axis.name for axis in axes],
        "points": len(sample.record.points),
        "priors": list(sample.priors.written),
        "shares": shares,
        "notes": [f"{listed(own)}: {note}" for note, own in notes.items() if note],
        "pictures": pictures,
        "undrawn": max(of_rows - MAX_DRAWN, 0),
        "results": results,
        **subject.status["models"][model],
    }


def _caption(sweep: Sweep, caption: str) -> str:
    if sweep.is_constant:
        caption = f"Always {number(sweep.mean[sweep.defined][0], 6)}."
    if missing := np.count_nonzero(~sweep.defined):
        caption += f" No finite value at {counted(int(missing), 'point')}."
    return caption
