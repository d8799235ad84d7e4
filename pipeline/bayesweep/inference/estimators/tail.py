"""The chance of a value at least as extreme as the observed one, on the study's side."""

from collections.abc import Iterator, Sequence

from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.counting import ValueMatch
from bayesweep.inference.counts.likelihoods import window_probability
from bayesweep.inference.estimators.single import build_comparison, describe_likelihood

TITLE = "Tail factor"
WEIGHS = Weighs.TAIL


def method(comparisons: Sequence[Comparison]) -> str:
    """Return what a tail factor is, for the report's methods."""
    return (
        "Tail factors are ratios of the shares of datasets at least as extreme as the observed "
        "value, on the side that the study states."
    )


def estimate(context: AnalysisContext) -> Iterator[Comparison]:
    """Yield a comparison for each observed value whose statistic has a `tail`."""
    for dataset, statistic, value_matches in context.value_matches():
        if context.request.spec(statistic).tail:
            own = {model: _chance(context, model, each) for model, each in value_matches.items()}
            yield build_comparison(context, dataset, statistic, "tail", "probability", own)


def _chance(context: AnalysisContext, model: str, value_match: ValueMatch) -> Likelihood:
    target, histogram = value_match.target, value_match.histogram
    assert target.tail is not None
    found = window_probability(histogram, target.tail) if histogram.totals.has_datasets else None
    why_bound = Note.reason(Code.NONE_SO_EXTREME, model=model, datasets=histogram.totals.datasets)
    return describe_likelihood(context, model, value_match, found, why_bound, target.tail_note)
