"""Chooses the figure of a sweep that suits a model, a statistic and the axes asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesweep.errors import InputError
from bayesweep.inference.sweeps.effects import explained, held, level_of, named
from bayesweep.inference.sweeps.grid import Sweep, sweeps_of
from bayesweep.inference.sweeps.sample import SweepSample
from bayesweep.report.curve_figure import axis_label, curves_by_axis_figure, elements
from bayesweep.report.effect_figures import (
    effects_figure,
    influence_along_figure,
    influence_figure,
    overview_figure,
    trajectories_figure,
)
from bayesweep.report.sweep_figure import sweep_figure

RANKING_ELEMENTS = 5  # of an array, on which its parameters are put in order


@dataclass(frozen=True)
class SweepView:
    """One statistic of a model, along some parameters, with others held `at` values."""

    sample: SweepSample
    statistic: str
    label: str
    axes: tuple[str, ...] = ()
    at: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_array(self) -> bool:
        """Whether the statistic has elements."""
        return self.statistic not in self.sample.store.models[self.sample.model].statistics

    def figure(self, influence: pd.DataFrame | None = None) -> tuple[Figure, str]:
        """Return the figure and its caption. Any indices put the parameters in order."""
        sample, is_chosen = self.sample, bool(self.axes or self.at)
        if sample.has_draws or (self.is_array and is_chosen):
            return self._of_rows(influence)
        store, model = sample.store, sample.model
        if self.is_array:
            return curves_by_axis_figure(store, model, sample.axes, self.statistic, self.label)
        return self._of_grid(next(sweeps_of(store, model, sample.grid_axes, [self.statistic])))

    def influence_figure(self, table: pd.DataFrame) -> Figure:
        """Draw the statistic's rows of a table of influence."""
        if not self.is_array:
            return influence_figure(table, self.label)
        positions, names = elements(self.sample.store, self.sample.model, self.statistic, None)
        places, xlabel = dict(zip(names, positions, strict=True)), axis_label(self.statistic, names)
        return influence_along_figure(table, places, self.label, xlabel)

    def _of_grid(self, sweep: Sweep) -> tuple[Figure, str]:
        kept = np.ones(len(sweep.mean), bool)
        for name, value in self.at.items():
            axis = named(sweep.axes, name)
            level = level_of(name, value, axis.levels if axis.worded else (), axis.values)
            kept &= axis.values[axis.codes] == level
        said = ", ".join(f"{name} = {value}" for name, value in self.at.items())
        if not (sweep := sweep.where(kept)).axes:
            raise InputError(f"at: no parameter still varies where {said}")
        chosen = [named(sweep.axes, name) for name in self.axes]
        return _with_held(*sweep_figure(sweep, self.label, chosen), said)

    def _of_rows(self, influence: pd.DataFrame | None) -> tuple[Figure, str]:
        sample, (kept, said) = self.sample, held(self.sample.parameters, self.at)
        free = (each for each in sample.parameters if each.name not in self.at)
        if not (varied := [replace(each, values=each.values[kept]) for each in free]):
            raise InputError("at: leave at least one parameter free")
        chosen = [named(varied, name) for name in self.axes]
        if self.is_array:
            positions, names = elements(sample.store, sample.model, self.statistic)
            curves = np.array([each[kept] for each in sample.statistics(names)])
            some = curves[np.linspace(0, len(curves) - 1, RANKING_ELEMENTS).astype(int)]
            chosen = chosen or sorted(varied, key=lambda p: -sum(explained(y, [p]) for y in some))
            xlabel = axis_label(self.statistic, names)
            return _with_held(
                *trajectories_figure(curves, positions, chosen, self.label, xlabel), said
            )
        y = next(sample.statistics([self.statistic]))[kept]
        if chosen:
            single, pairs = ([], [chosen]) if len(chosen) > 1 else (chosen, [])
            return _with_held(*effects_figure(y, single, pairs, self.label), said)
        totals = {} if influence is None else influence.set_index("parameter").total.to_dict()
        return _with_held(*overview_figure(y, varied, totals, self.label), said)


def _with_held(figure: Figure, caption: str, said: str) -> tuple[Figure, str]:
    return figure, f"Where {said}. {caption}".strip() if said else caption
