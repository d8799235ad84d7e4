"""The likelihood of one statistic's observed value: its probability, or else its density."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bayesweep.estimates.intervals import Estimate
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.counting import Meeting
from bayesweep.inference.counts.likelihoods import is_overruled, likelihoods
from bayesweep.inference.estimators.single import compared, described

TITLE = "Bayes factor"
WEIGHS = Weighs.STATISTIC
HEAVY = 0.01  # a lighter point mass is not worth a note
_HOW = {
    "density": "Densities were estimated by a local likelihood fit around the observed value "
    "(Loader 1996).",
    "probability": "For whole numbers, point masses and statistics with a stated resolution, the "
    "likelihood is the probability of a match.",
}


def method(comparisons: Sequence[Comparison]) -> str:
    kinds = {each.kind for each in comparisons}
    return (
        "For each statistic, the Bayes factor of two models is the ratio of their marginal "
        "likelihoods at the observed value, estimated from their simulated datasets. "
    ) + " ".join(how for kind, how in _HOW.items() if kind in kinds)


def estimate(context: AnalysisContext) -> Iterator[Comparison]:
    yield from context.once(singles).values()


def singles(context: AnalysisContext) -> dict[tuple[str, str], Comparison]:
    """By observed dataset and statistic."""
    fits, found = _fits(context), {}
    for dataset, statistic, meetings in context.meetings():
        estimates = {m: fits.get((dataset.name, statistic, m)) for m in meetings}
        if any(
            e and is_overruled(meetings[m].target, meetings[m].neighbours, e)
            for m, e in estimates.items()
        ):
            meetings = {m: _counted(each) for m, each in meetings.items()}
            estimates = {
                m: e and _estimates(context, statistic, [meetings[m]])[0]
                for m, e in estimates.items()
            }
        own = {m: _likelihood(context, m, meetings[m], each) for m, each in estimates.items()}
        is_density = any(each.target.kind == "density" for each in meetings.values())
        kind = "density" if is_density else "probability"
        found[dataset.name, statistic] = compared(context, dataset, statistic, "density", kind, own)
    return found


def _fits(context: AnalysisContext) -> dict[tuple[str, str, str], Estimate]:
    """All the values that meet the same rows are fitted at once, which is several times faster."""
    batches: dict[tuple, dict[str, Meeting]] = defaultdict(dict)
    for dataset, statistic, meetings in context.meetings():
        for model, meeting in meetings.items():
            if meeting.histogram.totals.has_datasets:
                batches[statistic, model, meeting.design][dataset.name] = meeting
    return {
        (name, statistic, model): found
        for (statistic, model, _), batch in batches.items()
        for name, found in zip(
            batch, _estimates(context, statistic, [*batch.values()]), strict=True
        )
    }


def _estimates(context: AnalysisContext, statistic: str, batch: list[Meeting]) -> list[Estimate]:
    targets, neighbours = [each.target for each in batch], [each.neighbours for each in batch]
    width = context.counts.narrowest_spread(statistic)
    return likelihoods(batch[0].histogram, targets, neighbours, width)


def _counted(meeting: Meeting) -> Meeting:
    target = meeting.target
    return meeting._replace(target=replace(target.fallback or target, ties=target.ties))


def _likelihood(
    context: AnalysisContext, model: str, meeting: Meeting, found: Estimate | None
) -> Likelihood:
    target, histogram = meeting.target, meeting.histogram
    if target.kind == "impossible":
        return described(context, model, meeting, None, target.note)
    values, shares = histogram.point_masses
    is_left_out = target.kind == "density" and not target.lumpy
    heavy = ""
    if is_left_out and len(shares) and shares.max() > HEAVY:
        mass = f"{100 * shares.max():.3g}% at {values[shares.argmax()]:g}"
        heavy = f"{model} has a point mass ({mass}), which adds no density elsewhere"
    datasets = f"{histogram.totals.rows - histogram.totals.failed_rows:,} datasets"
    if target.at is None:
        why_bound = f"{model} never gave the observed value in {datasets}"
    elif histogram.shape.low <= target.at <= histogram.shape.high:
        why_bound = f"too few of {model}'s {datasets} came near the observed value"
    else:
        why_bound = f"{model} never reached the observed value in {datasets}"
    return described(context, model, meeting, found, target.note, why_bound, heavy)
