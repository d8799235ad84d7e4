"""What estimators and checks start from: the request, the usable rows, and passes over them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.inference.counts.counting import Counts, ValueMatch, count
from bayesweep.inference.graph import Scheduler, compute
from bayesweep.inference.prior_rows import (
    EVERY_DESIGN,
    Design,
    PriorRows,
    WeightedRows,
    prior_rows_of,
)
from bayesweep.inference.request import ComparisonRequest
from bayesweep.inference.samples import Sample, sample_graph
from bayesweep.store.simulations import Simulations

T = TypeVar("T")

SAMPLE_ROWS = 250_000  # of one model and design
FEWEST_SAMPLE_ROWS = 200  # however many designs share SAMPLE_VALUES
SAMPLE_VALUES = 2**23  # in all the samples together: 64 MB
VALUES_IN_EACH = 2**21  # a regression holds several copies
MAX_STATISTICS = 500  # that are weighed together; whitening costs the cube of this


@dataclass(frozen=True)
class View:
    """Some statistics. One with a resolution is seen as the number of its window."""

    statistics: tuple[str, ...]
    grids: tuple[tuple[float, float] | None, ...]  # the windows' width and offset

    @property
    def label(self) -> str:
        """The statistics' names, as one text."""
        return ", ".join(self.statistics)

    def values(self, columns: Mapping[str, Any]) -> np.ndarray:
        """Return these statistics of the columns, shaped (statistic, dataset)."""
        values = np.array([columns[name] for name in self.statistics], float)
        for column, grid in zip(values, self.grids, strict=True):
            if grid:
                column[:] = np.floor(column / grid[0] - grid[1] + 0.5 + 1e-6)
        return values

    def restored(self, values: np.ndarray) -> np.ndarray:
        """Return values in the statistics' own units. Statistics run along the last axis."""
        width, offset = np.transpose([grid or (1, 0) for grid in self.grids])
        return (values + offset) * width

    def defined(self, rows: WeightedRows) -> tuple[np.ndarray, np.ndarray]:
        """Return the values of the rows that have them all, and where those rows are."""
        values = self.values(rows.statistics)
        places = np.flatnonzero(~np.isnan(values).any(axis=0))
        return (values if len(places) == len(rows) else values[:, places]), places


class AnalysisContext:
    """A request and the stored rows that answer it, with whatever has been computed of them."""

    def __init__(
        self,
        models: Mapping[str, PriorRows],
        request: ComparisonRequest,
        scheduler: Scheduler = None,
    ) -> None:
        """`scheduler` is a distributed Client, or None for Dask's threads."""
        self.models, self.request, self.scheduler = models, request, scheduler
        self.memo: dict[Any, Any] = {}  # what one step finds and another needs

    @classmethod
    def of(
        cls, store: Simulations, request: ComparisonRequest, scheduler: Scheduler = None
    ) -> "AnalysisContext":
        """Check a request against a store, and find the rows of each model that count."""
        return cls(prior_rows_of(store, request, scheduler), request, scheduler)

    def once(self, step: Callable[["AnalysisContext"], T]) -> T:
        """Return what a step gives for this context, running it only the first time."""
        if step not in self.memo:
            self.memo[step] = step(self)
        return self.memo[step]

    @cached_property
    def counts(self) -> Counts:
        """Each model's histograms, and its counts around the observed values."""
        return count(self.models, self.request, self.scheduler)

    def value_matches(self) -> Iterator[tuple[Observed, str, dict[str, ValueMatch]]]:
        """Yield each observed dataset and statistic, with the models that have datasets for it."""
        by_name = {dataset.name: dataset for dataset in self.request.observed}
        for (name, statistic), value_matches in self.counts.value_matches.items():
            yield by_name[name], statistic, value_matches

    def compute(self, graphs: Mapping[Any, Any]) -> dict[Any, Any]:
        """Run Dask graphs on this context's scheduler, and return their results by key."""
        return compute(graphs, self.scheduler) if graphs else {}

    @cached_property
    def samples(self) -> dict[tuple[str, Design], Sample]:
        """A random sample of the rows of each model and design, small enough for memory."""
        designs = {
            model: dict.fromkeys([EVERY_DESIGN, *map(prior_rows.design_of, self.request.observed)])
            for model, prior_rows in self.models.items()
            if prior_rows.statistics and not prior_rows.obstacle
        }
        columns = sum(len(each) * self._width(model) for model, each in designs.items())
        size = int(np.clip(SAMPLE_VALUES // max(columns, 1), FEWEST_SAMPLE_ROWS, SAMPLE_ROWS))
        size = min(size, VALUES_IN_EACH // max(map(self._width, designs), default=1) + 1)
        graphs = {m: sample_graph(self.models[m], each, size) for m, each in designs.items()}
        found = self.compute(graphs)
        return {(m, design): each for m in found for design, each in found[m].items()}

    def view(self, statistics: Sequence[str], dataset: Observed | None = None) -> View:
        """Return a view of these statistics, whose windows are centred on the dataset's values.

        Observed values a whole number of windows apart share a view.
        """
        grids = []
        for name in statistics:
            width = self.request.spec(name).resolution
            value = dataset.values.get(name, 0.0) if dataset else 0.0
            grids.append((width, round(value / width % 1, 3) % 1) if width else None)
        return View(tuple(statistics), tuple(grids))

    def own_view(self, model: str, dataset: Observed) -> View:
        """Return a view of all the observed statistics that the model gives."""
        given = [name for name in self.models[model].statistics if name in dataset.values]
        return self.view(given, dataset)

    def observed(
        self, view: View, datasets: Sequence[Observed], model: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return values (statistic, dataset) and their matching windows (statistic, 2, dataset).

        A window is NaN where nothing but a density meets the value.
        """
        values = view.values({s: [each.values[s] for each in datasets] for s in view.statistics})
        windows = np.full((len(values), 2, len(datasets)), np.nan)
        for i, name in enumerate(view.statistics):
            for j, dataset in enumerate(datasets):
                value_match = self.counts.value_matches[dataset.name, name].get(model)
                target = value_match.target if value_match else None
                if view.grids[i]:
                    windows[i, :, j] = values[i, j] - 0.5, values[i, j] + 0.5
                elif target and target.window:
                    windows[i, :, j] = target.window
                    values[i, j] = values[i, j] if target.at is None else target.at
        return values, windows

    def _width(self, model: str) -> int:
        prior_rows = self.models[model]
        return len(prior_rows.statistics) + len(prior_rows.simulations.models[model].parameters) + 3
