"""What the estimators of one statistic share: all that a reader should know about a likelihood."""

import math
from collections.abc import Iterator
from dataclasses import replace

from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import Estimate, Totals
from bayesweep.estimates.notes import Code, Note, as_caveats, collect
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.counting import ValueMatch
from bayesweep.inference.counts.targets import FEW
from bayesweep.inference.prior_rows import Design, PriorRows


def build_comparison(
    context: AnalysisContext,
    dataset: Observed,
    statistic: str,
    estimator: str,
    kind: str,
    found: dict[str, Likelihood],
) -> Comparison:
    """Return a comparison, adding the models that may give the statistic but have no rows."""
    by_model = {
        model: found.get(model) or _without_rows(context, prior_rows, prior_rows.design_of(dataset))
        for model, prior_rows in context.models.items()
        if statistic in prior_rows.statistics or not prior_rows.has_named_statistics
    }
    return Comparison(
        dataset.name, statistic, estimator, kind, by_model, as_caveats(dataset.cautions)
    )


def describe_likelihood(
    context: AnalysisContext,
    model: str,
    value_match: ValueMatch,
    estimate: Estimate | None,
    why_bound: Note | None,
    matching: str = "",
    remark: Note | None = None,
) -> Likelihood:
    """Return a model's likelihood, with its notes and the observed value's place in its datasets.

    An `estimate` of None is one that no further draws would give. `why_bound` becomes its reason
    if it is a bound. `matching` is the target's own text on what counted as a match.
    """
    prior_rows, histogram, totals = (
        context.models[model],
        value_match.histogram,
        value_match.histogram.totals,
    )
    caveats = tuple(_caveats(prior_rows, value_match.design, totals))
    known = Likelihood(design=value_match.design, draws=prior_rows.draws_of(value_match.design))
    if not totals.has_datasets:
        failed = Note.reason(Code.ALL_FAILED, model=model)
        return replace(known, notes=(failed, *caveats), final=True)
    ties = value_match.target.ties
    below, p_value = histogram.place_of(*ties) if ties else (math.nan, math.nan)
    known = replace(
        known, constant=histogram.constant, target=value_match.target, below=below, p_value=p_value
    )
    if estimate is None:
        return replace(known, notes=(Note.reason(Code.TEXT, text=matching), *caveats), final=True)
    notes = [Note.remark(Code.TEXT, text=matching) if matching else None]
    if estimate.is_bound:
        reason = Note.reason(Code.UNRESOLVED, model=model) if estimate.is_unresolved else why_bound
        estimate = estimate._replace(reason=reason)
    elif estimate.is_unresolved:
        notes.append(Note.remark(Code.UNRESOLVED, model=model))
    elif estimate.datasets < FEW:
        count = max(round(estimate.datasets), 1)
        notes.append(Note.remark(Code.FEW_DATASETS, model=model, count=count))
    notes += [estimate.reason, remark]
    if share := histogram.undefined_share:
        notes.append(Note.remark(Code.SOME_UNDEFINED, model=model, percent=100 * share))
    return replace(known, estimate=estimate, notes=collect([*notes, *caveats]))


def _without_rows(context: AnalysisContext, prior_rows: PriorRows, design: Design) -> Likelihood:
    """Return the unknown likelihood of a model that has no datasets to count, and say why."""
    model, final = prior_rows.model, False
    if prior_rows.obstacle:
        reason = prior_rows.obstacle
    elif not prior_rows.has_named_statistics:
        reason, final = Note.reason(Code.ALL_FAILED, model=model), True
    elif not context.counts.histograms_of(model):
        reason = Note.reason(Code.NONE_IN_NEW_PRIOR, model=model)
    else:
        reason = Note.reason(Code.NO_DESIGN, model=model)
        final = not any(name in context.request.priors.get(model, {}) for name, _ in design)
    return Likelihood(notes=(reason, *_caveats(prior_rows, design)), final=final)


def _caveats(prior_rows: PriorRows, design: Design, totals: Totals | None = None) -> Iterator[Note]:
    """Yield what a reader should know about everything that comes from these rows."""
    model, planned = prior_rows.model, prior_rows.planned_rows
    if prior_rows.rows < planned:
        yield Note.caveat(Code.PENDING_ROWS, model=model, rows=prior_rows.rows, planned=planned)
    if totals and totals.failed_rows:
        yield Note.caveat(Code.FAILED_ROWS, model=model, count=totals.failed_rows)
    if (points := prior_rows.sharing.get(design, 1)) > 1:
        yield Note.caveat(Code.SHARED_DRAWS, model=model, points=points)
    if totals and prior_rows.reweighted:
        yield Note.caveat(Code.NEW_PRIOR, model=model, effective=round(totals.effective))
