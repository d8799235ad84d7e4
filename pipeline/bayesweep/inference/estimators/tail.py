"""The chance of a value at least as extreme as the observed one, on the study's side."""

from collections.abc import Iterator, Sequence

from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.counting import Meeting
from bayesweep.inference.counts.likelihoods import window_probability
from bayesweep.inference.estimators.single import compared, described

TITLE = "Tail factor"
WEIGHS = Weighs.TAIL


def method(comparisons: Sequence[Comparison]) -> str:
    return (
        "Tail factors are ratios of the shares of datasets at least as extreme as the observed "
        "value, on the side that the study states."
    )


def estimate(context: AnalysisContext) -> Iterator[Comparison]:
    for dataset, statistic, meetings in context.meetings():
        if context.request.spec(statistic).tail:
            own = {model: _chance(context, model, each) for model, each in meetings.items()}
            yield compared(context, dataset, statistic, "tail", "probability", own)


def _chance(context: AnalysisContext, model: str, meeting: Meeting) -> Likelihood:
    target, histogram = meeting.target, meeting.histogram
    assert target.tail is not None
    found = window_probability(histogram, target.tail) if histogram.totals.has_datasets else None
    datasets = histogram.totals.rows - histogram.totals.failed_rows
    why_bound = f"{model} gave no value so extreme in {datasets:,} datasets"
    return described(context, model, meeting, found, target.tail_note, why_bound)
