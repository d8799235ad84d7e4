"""The rows of a model that count, and the weight of each. Every kind of evidence starts here."""

import operator
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.graph import Scheduler, Span, compute, fold
from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import DONE, PENDING
from bayesweep.store.simulations import Simulations
from bayesweep.study.points import TRIALS, Points
from bayesweep.study.reweighting import Reweighting

Design = tuple[tuple[str, float], ...]  # stored values of the `match` parameters, by name
EVERY_DESIGN: Design = ()
SPAN_ROWS_PER_DESIGN = 1024  # with fewer, a design's overhead outweighs its rows
MAX_SPAN_VALUES = 2**23  # 64 MB


@dataclass(frozen=True)
class WeightedRows:
    """Rows of positive weight. Weights are relative: divide by their sum over all the spans."""

    row: np.ndarray  # each one's number in the store
    weights: np.ndarray
    failed: np.ndarray  # such a row has parameters, and NaN for every statistic
    parameters: dict[str, np.ndarray]
    statistics: dict[str, np.ndarray]
    # This many rows share each draw of the priors. They may all err alike, so they count as one.
    sharing: int = 1

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: np.ndarray) -> "WeightedRows":
        return WeightedRows(
            self.row[chosen],
            self.weights[chosen],
            self.failed[chosen],
            {name: values[chosen] for name, values in self.parameters.items()},
            {name: values[chosen] for name, values in self.statistics.items()},
            self.sharing,
        )

    def grouped(self, designs: Collection[Design]) -> Iterator[tuple[Design, "WeightedRows"]]:
        """Yield each of these designs that has rows here, with those rows."""
        if EVERY_DESIGN in designs and len(self):
            yield EVERY_DESIGN, self
        for names in dict.fromkeys(tuple(dict(design)) for design in designs if design):
            columns = np.stack([self.parameters[name] for name in names])
            wanted = np.flatnonzero(np.isin(columns[0], [d[0][1] for d in designs if d]))
            order = wanted[np.lexsort(columns[:, wanted])]
            changes = np.flatnonzero(np.diff(columns[:, order]).any(axis=0)) + 1
            for rows in np.split(order, changes) if len(order) else ():
                design = tuple(zip(names, columns[:, rows[0]].tolist(), strict=True))
                if design in designs:
                    yield design, self[rows]


@dataclass(frozen=True)
class PriorRows:
    """A model's rows before its first pending one. They stay the same while a live run goes on."""

    simulations: Simulations
    model: str
    rows: int
    statistics: tuple[str, ...]  # those selected that the model gives
    reweighted: Reweighting | None = None
    point_weights: np.ndarray | None = None  # None when every point has as many rows
    missing_points: int = 0
    designs: int = 1  # of participants
    # Where several points share each Sobol draw: how many of them have each observed design.
    sharing: Mapping[Design, int] = field(default_factory=dict)

    @property
    def spans(self) -> list[Span]:
        """The ranges of rows to read at once. Each design costs time in each, so they grow."""
        layout, chunk = self.simulations.models[self.model], self.simulations.span_rows
        most = MAX_SPAN_VALUES // (len(layout.statistics) + len(layout.parameters) + 1)
        step = chunk * max(min(self.designs * SPAN_ROWS_PER_DESIGN, most) // chunk, 1)
        return [(start, min(start + step, self.rows)) for start in range(0, self.rows, step)]

    @property
    def planned_rows(self) -> int:
        """The rows that the model will have when the run has finished."""
        return self.simulations.models[self.model].rows

    @property
    def has_named_statistics(self) -> bool:
        """Whether the model has given a dataset. Until then it may give any statistic."""
        return bool(self.simulations.models[self.model].statistics)

    @property
    def obstacle(self) -> Note | None:
        """The reason why the model can have no likelihood yet, if there is one."""
        if not self.rows:
            return Note.reason(Code.NO_ROWS, model=self.model)
        if missing := self.missing_points:
            points = self.simulations.models[self.model].points
            return Note.reason(
                Code.MISSING_POINTS, model=self.model, missing=missing, points=points
            )
        return None

    def design_of(self, observed: Observed) -> Design:
        """Return a dataset's design as stored, less any `match` parameter that the model lacks."""
        layout = self.simulations.models[self.model]
        return tuple(
            (name, _stored(value, layout.labels.get(name)))
            for name, value in sorted(observed.design.items())
            if name in layout.parameters
        )

    def draws_of(self, design: Design) -> Design:
        """Return a key for a design's draws: its own, unless all points share Sobol's."""
        return EVERY_DESIGN if self.sharing else design

    def by_design(
        self, span: Span, designs: Collection[Design], with_parameters: bool = True
    ) -> Iterator[tuple[Design, WeightedRows]]:
        """Yield the span's rows of each of these designs that has any."""
        for design, rows in self.read(span, with_parameters or any(designs)).grouped(designs):
            yield design, replace(rows, sharing=self.sharing.get(design) or 1)

    def read(self, span: Span, with_parameters: bool = True) -> WeightedRows:
        """Read a span's rows, weighted for their points and for any new prior."""
        layout, status = (
            self.simulations.models[self.model],
            self.simulations.status(self.model, *span),
        )
        read = partial(self.simulations.columns, self.model, start=span[0], status=status)
        weights, parameters = np.ones(len(status)), {}
        if self.point_weights is not None:
            weights = self.point_weights[read("point")[0]]
        if with_parameters or self.reweighted:
            parameters = dict(zip(layout.parameters, read("parameters"), strict=True))
        if self.reweighted:
            weights = weights * np.exp(self.reweighted.log_ratio(parameters))
        given = dict(zip(layout.statistics, read("statistics"), strict=True))
        statistics = {name: given[name] for name in self.statistics}
        weighted = WeightedRows(np.arange(*span), weights, status != DONE, parameters, statistics)
        return weighted if weights.min() > 0 else weighted[np.flatnonzero(weights > 0)]


def prior_rows_of(
    simulations: Simulations, request: ComparisonRequest, scheduler: Scheduler = None
) -> dict[str, PriorRows]:
    """Return each selected model's usable rows. Refuse a request that the run cannot answer."""
    request.check(simulations.models)
    statistics = request.selected_statistics(simulations.models)
    models = {}
    for model in request.selected_models(simulations.models):
        given = set(simulations.models[model].statistics)
        rows = _first_pending(simulations, model)
        if model in request.imported and rows < simulations.models[model].rows:
            rows = 0  # a table may be sorted, so its first rows are no sample of the prior
        models[model] = PriorRows(
            simulations,
            model,
            rows,
            tuple(name for name in statistics if name in given),
            request.reweighting(model),
            designs=len(simulations.models[model].labels.get(TRIALS, ())),
        )
        if len(points := request.sobol_points.get(model, Points())) > 1:
            designs = {EVERY_DESIGN, *map(models[model].design_of, request.observed)}
            sharing = _points_by_design(points, simulations.models[model].labels, designs)
            models[model] = replace(models[model], sharing=sharing)
    graphs = {
        model: fold(_count_points, operator.add, prior_rows, prior_rows.spans)
        for model, prior_rows in models.items()
        if prior_rows.rows and simulations.models[model].points > 1
    }
    for model, counts in compute(graphs, scheduler).items():
        weights = None if counts.min() == counts.max() else counts.max() / np.maximum(counts, 1)
        missing = int(np.count_nonzero(counts == 0))
        models[model] = replace(models[model], point_weights=weights, missing_points=missing)
    return models


def _points_by_design(
    points: Points, labels: Mapping[str, Any], designs: Collection[Design]
) -> dict[Design, int]:
    names = sorted({name for design in designs for name, _ in design} & points.axes.keys())
    if not names:
        return dict.fromkeys(designs, len(points))
    columns = []
    for name in names:
        axis = points.axes[name]
        code = {label: place for place, label in enumerate(labels.get(name, ()))}
        columns.append(np.array([code.get(v, v) for v in axis.values], float)[axis.codes].tolist())
    counts = Counter(zip(*columns, strict=True))
    return {
        design: counts[tuple(dict(design)[name] for name in names)] if design else len(points)
        for design in designs
    }


def _first_pending(simulations: Simulations, model: str) -> int:
    for start, stop in simulations.spans(model):
        pending = simulations.status(model, start, stop) == PENDING
        if pending.any():
            return start + int(pending.argmax())
    return simulations.models[model].rows


def _count_points(prior_rows: PriorRows, span: Span) -> np.ndarray:
    simulations, model = prior_rows.simulations, prior_rows.model
    point = simulations.columns(model, "point", span[0], simulations.status(model, *span))[0]
    return np.bincount(point[point >= 0], minlength=simulations.models[model].points)


def _stored(value: Any, labels: Any) -> float:
    """Return the store's number for a parameter's value, or inf for one that it cannot hold."""
    if labels is not None:
        if isinstance(value, str) and value in labels:  # the usual case, and far the fastest
            return float(labels.index(value))
        for spelled in (lambda each: each, str, lambda each: str(each).casefold()):
            found = [code for code, label in enumerate(labels) if spelled(label) == spelled(value)]
            if found:
                return float(found[0]) if len(found) == 1 else np.inf
        return np.inf
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.inf
