"""From a store to evidence: survey the values, count them, estimate."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from bayesweep.evidence.comparison import Comparison, Likelihood, describe, unfinished
from bayesweep.evidence.curves import Curve, curve_of
from bayesweep.evidence.graph import Scheduler, compute
from bayesweep.evidence.histogram import Histogram, cuts_for
from bayesweep.evidence.likelihoods import likelihoods, window_probability
from bayesweep.evidence.passes import Survey, Tally, survey_graph, tally_graph
from bayesweep.evidence.question import Question
from bayesweep.evidence.result import Evidence
from bayesweep.evidence.sensitivity import Base, sensitivity_table
from bayesweep.evidence.shape import Shape
from bayesweep.evidence.targets import Target, choose_targets
from bayesweep.evidence.usable import EVERY_DESIGN, Design, UsableRows, usable_rows
from bayesweep.store.simulations import Simulations
from bayesweep.study.observed import Observed

SENSITIVITY_DATASETS = 5  # observed ones; the first so many


@dataclass
class _Column:
    """One statistic in one model's rows of one design, and the observed values that meet it."""

    shape: Shape
    # Each target, with the comparisons that wait for its density and for its tail.
    requests: list[tuple[Target, Comparison, Comparison | None]] = field(default_factory=list)


def reduce_evidence(
    simulations: Simulations, question: Question, scheduler: Scheduler = None
) -> Evidence:
    """`scheduler` is a distributed Client, or None for Dask's threads."""
    return reduce_usable(usable_rows(simulations, question, scheduler), question, scheduler)


def reduce_usable(
    models: dict[str, UsableRows], question: Question, scheduler: Scheduler = None
) -> Evidence:
    """For a caller that puts other questions to the very same rows."""
    reduction = _Reduction(models, question)
    reduction.survey(scheduler)
    comparisons = [each for dataset in question.observed for each in reduction.plan(dataset)]
    reduction.count(scheduler)
    bases = reduction.estimate()
    return Evidence(
        comparisons,
        reduction.curves(),
        reduction.effective_draws(),
        partial(sensitivity_table, models, question, bases),
    )


class _Reduction:
    def __init__(self, models: dict[str, UsableRows], question: Question) -> None:
        self.models, self.question = models, question
        self.statistics = list(dict.fromkeys(s for m in models.values() for s in m.statistics))
        self.whole = dict.fromkeys(self.statistics, True)
        self.columns: dict[str, dict[Design, dict[str, _Column]]] = defaultdict(dict)
        self.tallies: dict[str, dict[Design, Tally]] = {}

    def survey(self, scheduler: Scheduler) -> None:
        graphs = {
            model: survey_graph(
                usable, [EVERY_DESIGN, *map(usable.design_of, self.question.observed)]
            )
            for model, usable in self.models.items()
            if usable.statistics and not usable.obstacle
        }
        surveys: dict[str, dict[Design, Survey]] = compute(graphs, scheduler)
        for model, by_design in surveys.items():
            names = self.models[model].statistics
            for design, survey in by_design.items():
                columns = map(_Column, survey.shapes())
                self.columns[model][design] = dict(zip(names, columns, strict=True))
                self.whole.update(
                    (s, False) for s, ok in zip(names, survey.whole, strict=True) if not ok
                )

    def plan(self, dataset: Observed) -> Iterator[Comparison]:
        """This dataset's comparisons, with a request for each likelihood that can be had."""
        designs = {model: usable.design_of(dataset) for model, usable in self.models.items()}
        for statistic in (name for name in self.statistics if name in dataset.values):
            spec = self.question.spec(statistic)
            density = Comparison(dataset.name, statistic, "density")
            tail = Comparison(dataset.name, statistic, "tail") if spec.tail else None
            columns = {}
            for model, design in designs.items():
                usable = self.models[model]
                # A model that has given no dataset may yet give any statistic.
                if (
                    statistic in usable.statistics
                    or not usable.simulations.models[model].statistics
                ):
                    for comparison in filter(None, (density, tail)):
                        comparison.by_model[model] = self._without_rows(usable, design)
                if column := self.columns[model].get(design, {}).get(statistic):
                    columns[model] = column
            shapes = [column.shape for column in columns.values()]
            value, whole = dataset.values[statistic], self.whole[statistic]
            targets = choose_targets(value, shapes, whole, spec.resolution, spec.tail)
            for column, target in zip(columns.values(), targets, strict=True):
                column.requests.append((target, density, tail))
                density.kind = "density" if target.kind == "density" else "probability"
            yield from filter(None, (density, tail))

    def _without_rows(self, usable: UsableRows, design: Design) -> Likelihood:
        """What stands if no estimate takes its place."""
        if usable.obstacle:
            return Likelihood(notes=(usable.obstacle, *unfinished(usable)))
        if not usable.simulations.models[usable.model].statistics:
            return Likelihood(notes=(f"every row of {usable.model} failed",), final=True)
        if EVERY_DESIGN not in self.columns[usable.model]:
            return Likelihood(notes=(f"no draw of {usable.model} lies within its new prior",))
        note = f"{usable.model} has no datasets of this design"
        drawn = any(name in self.question.priors.get(usable.model, {}) for name, _ in design)
        return Likelihood(notes=(note, *unfinished(usable)), final=not drawn)

    def count(self, scheduler: Scheduler) -> None:
        self.cuts = {
            model: {
                design: {
                    name: cuts_for(column.shape, [x for t, *_ in column.requests for x in t.limits])
                    for name, column in columns.items()
                }
                for design, columns in by_design.items()
            }
            for model, by_design in self.columns.items()
            if by_design
        }
        graphs = {model: tally_graph(self.models[model], cuts) for model, cuts in self.cuts.items()}
        self.tallies = compute(graphs, scheduler)

    def histogram(self, model: str, design: Design, statistic: str) -> Histogram:
        tally, shape = self.tallies[model][design], self.columns[model][design][statistic].shape
        return Histogram(
            shape, tally.totals, self.cuts[model][design][statistic], tally.below[statistic]
        )

    def estimate(self) -> list[Base]:
        """Fill in the comparisons, and return what a sensitivity analysis would start from."""
        early = {dataset.name for dataset in self.question.observed[:SENSITIVITY_DATASETS]}
        bases = []
        for statistic in self.statistics:
            overall = self._overall(statistic)
            width = min((h.shape.spread for h in overall.values() if h.shape.spread), default=0.0)
            constant = _same_constant(list(overall.values())) if len(self.models) > 1 else None
            for model in overall:
                for design, columns in self.columns[model].items():
                    requests = columns[statistic].requests
                    histogram = self.histogram(model, design, statistic)
                    _answer(self.models[model], design, histogram, requests, width, constant)
                    bases += [
                        Base(model, design, histogram.shape, target, density, width)
                        for target, density, _ in requests
                        if density.observed in early and target.kind != "impossible"
                    ]
        return bases

    def _overall(self, statistic: str) -> dict[str, Histogram]:
        return {
            model: self.histogram(model, EVERY_DESIGN, statistic)
            for model, tallies in self.tallies.items()
            if statistic in tallies[EVERY_DESIGN].below
        }

    def curves(self) -> dict[tuple[str, str], Curve]:
        return {
            (model, statistic): curve_of(histogram, self.whole[statistic])
            for statistic in self.statistics
            for model, histogram in self._overall(statistic).items()
        }

    def effective_draws(self) -> dict[str, float]:
        return {
            model: self.tallies[model][EVERY_DESIGN].totals.effective
            if model in self.tallies
            else 0.0
            for model in self.models
        }


def _same_constant(histograms: list[Histogram]) -> float | None:
    """The one value that every finished row of every model gave, if there is one."""
    if len(histograms) < 2 or any(each.shape.empty for each in histograms):
        return None
    first = histograms[0].shape
    ends = [end for each in histograms for end in (each.shape.low, each.shape.high)]
    margin = 0 if all(end == round(end) for end in ends) else 1e-12 * abs(first.low)
    all_finite = all(each.finite_share > 1 - 1e-10 for each in histograms)
    return first.low if all_finite and max(ends) - min(ends) <= margin else None


def _answer(
    usable: UsableRows,
    design: Design,
    histogram: Histogram,
    requests: list[tuple[Target, Comparison, Comparison | None]],
    fallback_width: float,
    constant: float | None,
) -> None:
    model, totals = usable.model, histogram.totals
    if totals.failed_rows == totals.rows:
        for comparison in (each for _, *both in requests for each in both if each):
            notes = (f"every row of {model} failed", *unfinished(usable))
            comparison.by_model[model] = Likelihood(notes=notes, final=True)
        return
    estimates = likelihoods(histogram, [target for target, *_ in requests], fallback_width)
    for (target, density, tail), estimate in zip(requests, estimates, strict=True):
        if target.kind == "impossible":
            density.by_model[model] = Likelihood(
                notes=(target.note, *unfinished(usable)), final=True
            )
        else:
            notes = describe(usable, histogram, target, estimate, "density")
            density.by_model[model] = Likelihood(estimate, notes, design)
        if tail and target.tail:
            estimate = window_probability(histogram, target.tail)
            notes = describe(usable, histogram, target, estimate, "tail")
            tail.by_model[model] = Likelihood(estimate, notes, design)
        for comparison in filter(None, (density, tail)) if constant is not None else ():
            comparison.constant = True
            comparison.note = f"the statistic is the constant {constant:g} under every model, so it gives no evidence"
