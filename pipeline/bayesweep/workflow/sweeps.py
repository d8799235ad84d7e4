"""What a run says about how its statistics depend on its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.data.elements import array_groups
from bayesweep.errors import InputError, suggest
from bayesweep.inference.sweeps import settings
from bayesweep.inference.sweeps.effects import SUMMARIES, binned, held, named
from bayesweep.inference.sweeps.influence import SweptModel, influence
from bayesweep.inference.sweeps.sample import SweepSample
from bayesweep.waiting import waiting
from bayesweep.workflow.stored_run import StoredRun


def columns_of(run: StoredRun, model: str, statistics: str | Sequence[str] | None) -> list[str]:
    """Return these statistics, or all of a model's, with each array as its elements."""
    run.points(model)  # refuses a model without rows from the prior
    given = run.store.models[model].statistics
    arrays, found = array_groups(given), []
    for name in [statistics] if isinstance(statistics, str) else statistics or given:
        if name not in arrays and name not in given:
            raise InputError(f"{model!r} gives no {name!r}. {suggest(name, arrays)}")
        found += [given[k] for k in arrays[name]] if name in arrays else [name]
    return list(dict.fromkeys(found))


def varied_sample(run: StoredRun, model: str, at: Mapping[str, Any] | None = None) -> SweepSample:
    """Return a sample of a model's rows, large enough to hold parameters `at` values."""
    sample = run.sample(model)
    sample = replace(sample, most=settings.HELD_SAMPLE_ROWS) if at else sample
    if not len(sample):
        raise InputError(f"{model!r} has no finished rows yet")
    if not sample.parameters:
        raise InputError(f"no parameter of {model!r} varies: give one a prior or a grid")
    return sample


@waiting("Finding which parameters matter")
def published_influence(run: StoredRun) -> list[SweptModel]:
    """Return the influence in each model that is a sweep, for as many statistics as time allows.

    A model is a sweep if it has a grid, or if its parameters vary and nothing was observed.
    """
    is_observed = bool(run.folder.manifest["observed"])
    given = (name for name, each in run.store.models.items() if each.statistics)
    samples = [run.sample(name) for name in given if name in run.spec.models]
    samples = [each for each in samples if each.axes or (not is_observed and each.parameters)]
    most = max(settings.PUBLISHED_STATISTICS // max(len(samples), 1), 2)
    return [SweptModel(s, influence(s, _published(run, s.model, most))) for s in samples]


def influence_table(sweeps: Sequence[SweptModel]) -> pd.DataFrame:
    """Return the models' indices as one table."""
    tables = {each.sample.model: each.influence for each in sweeps}
    return pd.concat(tables, names=["model"]).reset_index(level=0) if tables else pd.DataFrame()


def _published(run: StoredRun, model: str, most: int) -> list[str]:
    """Return so many statistics: those that the study names, other numbers, and then elements."""
    given, found = run.store.models[model].statistics, list[str]()
    groups = array_groups(given)
    for name in sorted(groups, key=lambda n: (n not in run.spec.statistics, len(groups[n]) > 1)):
        count = min(len(groups[name]), settings.PUBLISHED_ELEMENTS, most - len(found))
        places = np.linspace(0, len(groups[name]) - 1, count).round().astype(int)
        found += [given[groups[name][k]] for k in places]
    return found


def effect_table(
    run: StoredRun, model: str, statistic: str, by: Sequence[str], at: Mapping[str, Any]
) -> pd.DataFrame:
    """Return the summaries of a statistic, or of each of its elements, in bins of parameters."""
    names, sample = columns_of(run, model, statistic), varied_sample(run, model, at)
    kept, _ = held(sample.parameters, at)
    chosen = [named(sample.parameters, name) for name in dict.fromkeys(by)]
    chosen = [replace(each, values=each.values[kept]) for each in chosen]
    most = None if names == [statistic] else settings.TRAJECTORY_BINS
    tables = [binned(y[kept], chosen, most) for y in sample.statistics(names)]
    table = pd.concat(tables, keys=names)[SUMMARIES].rename_axis(["statistic", *by])
    for level, each in enumerate(chosen, start=1):
        if each.words:
            table = table.rename(index=dict(enumerate(each.words)), level=level)
    return table
