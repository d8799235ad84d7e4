"""All that was found in a run's rows, as plain values that are alike for every estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from bayesweep.inference import tables
from bayesweep.inference.checks import Checks
from bayesweep.inference.comparison import Comparison, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.curves import Curve, curve_of
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.group import group_table
from bayesweep.inference.overall import overall_table
from bayesweep.inference.overview import Overview
from bayesweep.inference.pairwise import Pairwise
from bayesweep.inference.population import Populations
from bayesweep.inference.predictions import StoredPredictions
from bayesweep.inference.request import ComparisonRequest, label_of
from bayesweep.waiting import at_step

DECISIVE = 100  # on the scale of Jeffreys (1961)


@dataclass(frozen=True)
class Findings:
    """Every comparison, table and check of one request. Tables hold `notes` as tuples of Notes."""

    request: ComparisonRequest
    comparisons: Sequence[Comparison]
    factors: pd.DataFrame
    likelihoods: pd.DataFrame
    log_evidence: pd.DataFrame
    overall: pd.DataFrame
    probabilities: pd.DataFrame
    curves: dict[tuple[str, str], Curve]  # by model and statistic
    overviews: dict[str, Overview]  # by model
    checks: Checks
    context: AnalysisContext

    @cached_property
    def group(self) -> pd.DataFrame:
        """The table of random-effects model selection."""
        return group_table(self.comparisons, self.context)

    @cached_property
    def populations(self) -> Populations:
        """The models' populations, of which there may be none."""
        return Populations(self.context)

    @cached_property
    def predictions(self) -> StoredPredictions:
        """What the trialwise models say of each trial, and their plays."""
        return StoredPredictions(self.context)

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        """A summary of each parameter, with any estimates within a population as more columns."""
        table, within = self.checks.posteriors.table, self.populations.people
        if within.empty:
            return table
        # Someone whose fit alone gave only a bound still has estimates within the population.
        keys = ["observed", "model", "parameter"]
        rows = pd.concat([table[keys], within[keys]]).drop_duplicates()
        both = rows.merge(table, "left").merge(within, "left")
        return both.assign(notes=[each if isinstance(each, tuple) else () for each in both.notes])

    def series(self, statistic: str, estimator: str) -> list[Comparison]:
        """Return an estimator's comparisons of one statistic, for each dataset that has it."""
        return [c for c in self.comparisons if (c.statistic, c.estimator) == (statistic, estimator)]

    def finish(self, *, thorough: bool) -> None:
        """Make all that will be shown, and let go of the scheduler, which may close."""
        _ = self.group, self.populations
        self.checks.finish(thorough=thorough)

    def label(self, statistic: str) -> str:
        """Return the name that readers see for a statistic."""
        return label_of(statistic, self.request.specs)

    @cached_property
    def observed_values(self) -> dict[str, list[float]]:
        """The observed datasets' values, by statistic."""
        values: dict[str, list[float]] = {}
        for dataset in self.request.observed:
            for name, value in dataset.values.items():
                values.setdefault(name, []).append(value)
        return values

    @cached_property
    def has_several_datasets(self) -> bool:
        """Whether more than one observed dataset was compared."""
        return len({each.observed for each in self.comparisons}) > 1


def find(context: AnalysisContext) -> Findings:
    """Run every estimator, and make the tables of their comparisons."""
    counts = context.counts
    comparisons = []
    for name, estimator in ESTIMATORS.items():
        at_step(f"the estimator `{name}`")
        comparisons += [
            replace(each, weighs=estimator.WEIGHS) for each in estimator.estimate(context)
        ]
    at_step("")
    # A statistic's estimates stand together, and those of several statistics come last.
    place = {key: position for position, key in enumerate(counts.value_matches)}
    last = len(place)
    comparisons.sort(key=lambda c: last if c.weighs < Weighs.STATISTIC else place.get(c.key, last))
    curves = {
        (model, statistic): curve_of(histogram, counts.whole[statistic])
        for statistic, by_model in counts.pooled.items()
        for model, histogram in by_model.items()
    }
    return Findings(
        context.request,
        comparisons,
        tables.factor_table(comparisons),
        tables.likelihood_table(comparisons),
        tables.log_evidence_table(comparisons),
        overall_table(comparisons),
        tables.probability_table(comparisons, context.request.weight_of),
        curves,
        {
            m: Overview.of(prior_rows, counts.histograms_of(m))
            for m, prior_rows in context.models.items()
        },
        Checks(context),
        context,
    )


def is_settled(context: AnalysisContext, ratio: float) -> bool:
    """Return whether each factor's interval is within `ratio` either way, or is a decisive bound.

    What more draws cannot mend is left aside: a constant statistic, an impossible observed value,
    a design that was not simulated, and the widening for failed rows. So is whatever weighs
    more than one statistic, whose interval the draws alone do not decide.
    """
    estimators = (
        estimator for estimator in ESTIMATORS.values() if estimator.WEIGHS >= Weighs.STATISTIC
    )
    comparisons = [each for estimator in estimators for each in estimator.estimate(context)]
    return bool(comparisons) and all(
        _are_settled(pairs, ratio) for pairs in Pairwise.batches(comparisons)
    )


def _are_settled(pairs: Pairwise, ratio: float) -> bool:
    is_enough = (pairs.ratios.imprecision <= ratio) | (pairs.ratios.strength >= DECISIVE)
    return bool((is_enough | pairs.is_final)[:, pairs.is_other].all())
