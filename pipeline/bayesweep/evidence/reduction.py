"""From a store to evidence: survey the values, count them, estimate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayesweep.evidence.checks.basis import Basis
from bayesweep.evidence.comparison import Comparison, Likelihood, caveats, describe
from bayesweep.evidence.curves import Curve, curve_of
from bayesweep.evidence.graph import Scheduler, compute
from bayesweep.evidence.histogram import Histogram, cuts_for
from bayesweep.evidence.likelihoods import likelihoods, window_probability
from bayesweep.evidence.overview import Overview
from bayesweep.evidence.passes import survey_graph, tally_graph
from bayesweep.evidence.question import Question
from bayesweep.evidence.result import Evidence
from bayesweep.evidence.sensitivity import Base, sensitivity_table
from bayesweep.evidence.shape import Shape
from bayesweep.evidence.targets import Target, choose_targets
from bayesweep.evidence.usable import EVERY_DESIGN, Design, UsableRows, usable_rows
from bayesweep.store.simulations import Simulations
from bayesweep.study.observed import Observed

SENSITIVITY_DATASETS = 5  # observed ones; the first so many


class _Column:
    """One statistic in one model's rows of one design, and the observed values that meet it."""

    histogram: Histogram  # once counted

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        # Each target, with the comparisons that wait for its density and for its tail.
        self.requests: list[tuple[Target, Comparison, Comparison | None]] = []

    @cached_property
    def cuts(self) -> np.ndarray:
        return cuts_for(self.shape, [x for target, *_ in self.requests for x in target.limits])


def reduce_evidence(
    simulations: Simulations, question: Question, scheduler: Scheduler = None
) -> Evidence:
    """`scheduler` is a distributed Client, or None for Dask's threads."""
    models = usable_rows(simulations, question, scheduler)
    reduction = _Reduction(models, question)
    reduction.survey(scheduler)
    comparisons = [each for dataset in question.observed for each in reduction.plan(dataset)]
    reduction.count(scheduler)
    bases = reduction.estimate()
    return Evidence(
        comparisons,
        reduction.curves(),
        reduction.effective_draws,
        reduction.overviews(),
        partial(sensitivity_table, models, question, bases),
        Basis(models, question, comparisons, scheduler),
    )


class _Reduction:
    """The steps, in their order."""

    def __init__(self, models: dict[str, UsableRows], question: Question) -> None:
        self.models, self.question = models, question
        self.statistics = list(dict.fromkeys(s for m in models.values() for s in m.statistics))
        self.whole = dict.fromkeys(self.statistics, True)
        self.columns: dict[str, dict[Design, dict[str, _Column]]] = {model: {} for model in models}
        self.effective_draws = dict.fromkeys(models, 0.0)

    def survey(self, scheduler: Scheduler) -> None:
        observed = self.question.observed
        graphs = {
            model: survey_graph(usable, [EVERY_DESIGN, *map(usable.design_of, observed)])
            for model, usable in self.models.items()
            if usable.statistics and not usable.obstacle
        }
        for model, surveys in compute(graphs, scheduler).items():
            names = self.models[model].statistics
            for design, survey in surveys.items():
                columns = map(_Column, survey.shapes())
                self.columns[model][design] = dict(zip(names, columns, strict=True))
                for name, whole in zip(names, survey.whole.tolist(), strict=True):
                    self.whole[name] &= whole

    def plan(self, dataset: Observed) -> Iterator[Comparison]:
        """This dataset's comparisons, with a request for each likelihood that can be had."""
        designs = {model: usable.design_of(dataset) for model, usable in self.models.items()}
        for statistic in (name for name in self.statistics if name in dataset.values):
            spec = self.question.spec(statistic)
            columns, by_model = [], {}
            for model, design in designs.items():
                usable = self.models[model]
                if column := self.columns[model].get(design, {}).get(statistic):
                    columns.append(column)
                    by_model[model] = Likelihood()
                elif statistic in usable.statistics or not usable.has_named_statistics:
                    by_model[model] = self._without_rows(usable, design)
            shapes = [column.shape for column in columns]
            value, whole = dataset.values[statistic], self.whole[statistic]
            targets = choose_targets(value, shapes, whole, spec.resolution, spec.tail)
            kind = "density" if any(t.kind == "density" for t in targets) else "probability"
            density = Comparison(
                dataset.name, statistic, "density", kind, by_model, dataset.cautions
            )
            tail = replace(density, estimator="tail", kind="probability", by_model=dict(by_model))
            for column, target in zip(columns, targets, strict=True):
                column.requests.append((target, density, tail if spec.tail else None))
            yield from (density, tail) if spec.tail else (density,)

    def _without_rows(self, usable: UsableRows, design: Design) -> Likelihood:
        model, final = usable.model, False
        if usable.obstacle:
            note = usable.obstacle
        elif not usable.has_named_statistics:
            note, final = f"every row of {model} failed", True
        elif not self.columns[model]:
            note = f"no draw of {model} lies within its new prior"
        else:
            note = f"{model} has no datasets of this design"
            final = not any(name in self.question.priors.get(model, {}) for name, _ in design)
        return Likelihood(notes=(note,), final=final, caveats=caveats(usable, design))

    def count(self, scheduler: Scheduler) -> None:
        graphs = {}
        for model, by_design in self.columns.items():
            cuts = {d: {s: c.cuts for s, c in columns.items()} for d, columns in by_design.items()}
            if cuts:
                graphs[model] = tally_graph(self.models[model], cuts)
        for model, tallies in compute(graphs, scheduler).items():
            self.effective_draws[model] = tallies[EVERY_DESIGN].totals.effective
            for design, tally in tallies.items():
                for name, column in self.columns[model][design].items():
                    below = tally.below[name]
                    column.histogram = Histogram(column.shape, tally.totals, column.cuts, below)

    def estimate(self) -> list[Base]:
        """Fill in the comparisons, and return what a sensitivity analysis would start from."""
        early = {dataset.name for dataset in self.question.observed[:SENSITIVITY_DATASETS]}
        bases = []
        for statistic in self.statistics:
            pooled = self._pooled(statistic)
            width = min((h.shape.spread for h in pooled.values() if h.shape.spread), default=0.0)
            for model in pooled:
                for design, columns in self.columns[model].items():
                    column = columns[statistic]
                    _answer(self.models[model], design, column, width)
                    bases += [
                        Base(model, design, column.shape, target, density, width)
                        for target, density, _ in column.requests
                        if density.observed in early and target.kind != "impossible"
                    ]
        return bases

    def curves(self) -> dict[tuple[str, str], Curve]:
        return {
            (model, statistic): curve_of(histogram, self.whole[statistic])
            for statistic in self.statistics
            for model, histogram in self._pooled(statistic).items()
        }

    def overviews(self) -> dict[str, Overview]:
        """Of the models that were counted."""
        return {
            model: Overview.of({name: column.histogram for name, column in pooled.items()})
            for model, by_design in self.columns.items()
            if (pooled := by_design.get(EVERY_DESIGN))
        }

    def _pooled(self, statistic: str) -> dict[str, Histogram]:
        """By model, over all designs."""
        return {
            model: column.histogram
            for model, by_design in self.columns.items()
            if (column := by_design.get(EVERY_DESIGN, {}).get(statistic))
        }


def _answer(usable: UsableRows, design: Design, column: _Column, fallback_width: float) -> None:
    """Put this model's likelihoods into the comparisons that wait for them."""
    model, histogram = usable.model, column.histogram
    known = Likelihood(design=design, caveats=caveats(usable, design, histogram.totals))
    if histogram.totals.failed_rows == histogram.totals.rows:
        failed = replace(known, notes=(f"every row of {model} failed",), final=True)
        for _, *comparisons in column.requests:
            for comparison in filter(None, comparisons):
                comparison.by_model[model] = failed
        return
    known = replace(known, constant=histogram.constant)
    estimates = likelihoods(histogram, [target for target, *_ in column.requests], fallback_width)
    for (target, density, tail), estimate in zip(column.requests, estimates, strict=True):
        below, p_value = histogram.place_of(*target.ties) if target.ties else (np.nan, np.nan)
        known = replace(known, target=target, below=below, p_value=p_value)
        if target.kind == "impossible":
            density.by_model[model] = replace(known, notes=(target.note,), final=True)
        else:
            notes = describe(model, histogram, target, estimate, "density")
            density.by_model[model] = replace(known, estimate=estimate, notes=notes)
        if tail and target.tail:
            chance = window_probability(histogram, target.tail)
            notes = describe(model, histogram, target, chance, "tail")
            tail.by_model[model] = replace(known, estimate=chance, notes=notes)
