"""What the estimators of one statistic share: all that a reader should know about a likelihood."""

import math
from dataclasses import replace

from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import Estimate, Totals
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.counting import Meeting
from bayesweep.inference.counts.targets import FEW
from bayesweep.inference.prior_rows import Design, PriorRows
from bayesweep.wording import counted


def compared(
    context: AnalysisContext,
    dataset: Observed,
    statistic: str,
    estimator: str,
    kind: str,
    found: dict[str, Likelihood],
) -> Comparison:
    """With the models that may give the statistic, though they have no rows to show for it."""
    by_model = {
        model: found.get(model) or _without_rows(context, usable, usable.design_of(dataset))
        for model, usable in context.models.items()
        if statistic in usable.statistics or not usable.has_named_statistics
    }
    return Comparison(dataset.name, statistic, estimator, kind, by_model, dataset.cautions)


def described(
    context: AnalysisContext,
    model: str,
    meeting: Meeting,
    estimate: Estimate | None,
    note: str,
    why_bound: str = "",
    remark: str = "",
) -> Likelihood:
    """An `estimate` of None is one that no further draws would give."""
    usable, histogram, totals = context.models[model], meeting.histogram, meeting.histogram.totals
    known = Likelihood(
        design=meeting.design,
        draws=usable.draws_of(meeting.design),
        caveats=_caveats(usable, meeting.design, totals),
    )
    if not totals.has_datasets:
        return replace(known, notes=(f"every row of {model} failed",), final=True)
    ties = meeting.target.ties
    below, p_value = histogram.place_of(*ties) if ties else (math.nan, math.nan)
    known = replace(
        known, constant=histogram.constant, target=meeting.target, below=below, p_value=p_value
    )
    if estimate is None:
        return replace(known, notes=(note,), final=True)
    notes = [note]
    if estimate.is_unresolved:
        notes.append(f"the draws of {model} do not resolve its shape near the observed value")
    elif estimate.is_bound:
        notes.append(why_bound)
    elif estimate.datasets < FEW:
        count = max(round(estimate.datasets), 1)
        notes.append(f"rests on about {counted(count, 'dataset')} of {model}")
    notes.append(remark)
    if share := histogram.undefined_share:
        notes.append(f"{100 * share:.3g}% of {model}'s values are undefined and count as no match")
    return replace(known, estimate=estimate, notes=tuple(filter(None, notes)))


def _without_rows(context: AnalysisContext, usable: PriorRows, design: Design) -> Likelihood:
    model, final = usable.model, False
    if usable.obstacle:
        note = usable.obstacle
    elif not usable.has_named_statistics:
        note, final = f"every row of {model} failed", True
    elif not context.counts.histograms_of(model):
        note = f"no draw of {model} lies within its new prior"
    else:
        note = f"{model} has no datasets of this design"
        final = not any(name in context.request.priors.get(model, {}) for name, _ in design)
    return Likelihood(notes=(note,), final=final, caveats=_caveats(usable, design))


def _caveats(usable: PriorRows, design: Design, totals: Totals | None = None) -> tuple[str, ...]:
    """What a reader should know about everything that comes from these rows."""
    model, notes = usable.model, []
    if usable.rows < usable.planned_rows:
        notes.append(f"unfinished run: {usable.rows:,} of {usable.planned_rows:,} rows of {model}")
    if totals and totals.failed_rows:
        notes.append(f"failed rows of {model} ({totals.failed_rows:,}) widen the interval")
    if (points := usable.sharing.get(design, 1)) > 1:
        notes.append(
            f"{points:,} points of {model} share each Sobol draw, which counts only once "
            "(random sampling would give a narrower interval)"
        )
    if totals and usable.reweighted:
        notes.append(f"{model} has a new prior, with {totals.effective:,.0f} effective draws")
    return tuple(notes)
