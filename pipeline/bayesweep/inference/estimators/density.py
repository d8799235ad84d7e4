"""The likelihood of one statistic's observed value: its probability, or else its density."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.counts.counting import ValueMatch
from bayesweep.inference.counts.likelihoods import is_overruled, likelihoods
from bayesweep.inference.estimators.single import build_comparison, describe_likelihood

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
    """Return how densities and probabilities were estimated, for the report's methods."""
    kinds = {each.kind for each in comparisons}
    return (
        "For each statistic, the Bayes factor of two models is the ratio of their marginal "
        "likelihoods at the observed value, estimated from their simulated datasets. "
    ) + " ".join(how for kind, how in _HOW.items() if kind in kinds)


def estimate(context: AnalysisContext) -> Iterator[Comparison]:
    """Yield a comparison for each observed value."""
    yield from context.once(singles).values()


def singles(context: AnalysisContext) -> dict[tuple[str, str], Comparison]:
    """Return the comparison of each observed value, by its dataset and statistic."""
    fits, found = _local_estimates(context), {}
    for dataset, statistic, value_matches in context.value_matches():
        estimates = {m: fits.get((dataset.name, statistic, m)) for m in value_matches}
        if any(
            e and is_overruled(value_matches[m].target, value_matches[m].neighbours, e)
            for m, e in estimates.items()
        ):
            value_matches = {m: _counted(each) for m, each in value_matches.items()}
            estimates = {
                m: e and _estimates(context, statistic, [value_matches[m]])[0]
                for m, e in estimates.items()
            }
        own = {m: _likelihood(context, m, value_matches[m], each) for m, each in estimates.items()}
        is_density = any(each.target.kind == "density" for each in value_matches.values())
        kind = "density" if is_density else "probability"
        found[dataset.name, statistic] = build_comparison(
            context, dataset, statistic, "density", kind, own
        )
    return found


def _local_estimates(context: AnalysisContext) -> dict[tuple[str, str, str], Estimate]:
    """Estimate each likelihood. Values that meet the same rows are fitted at once, for speed."""
    batches: dict[tuple, dict[str, ValueMatch]] = defaultdict(dict)
    for dataset, statistic, value_matches in context.value_matches():
        for model, value_match in value_matches.items():
            if value_match.histogram.totals.has_datasets:
                batches[statistic, model, value_match.design][dataset.name] = value_match
    return {
        (name, statistic, model): found
        for (statistic, model, _), batch in batches.items()
        for name, found in zip(
            batch, _estimates(context, statistic, [*batch.values()]), strict=True
        )
    }


def _estimates(context: AnalysisContext, statistic: str, batch: list[ValueMatch]) -> list[Estimate]:
    targets, neighbours = [each.target for each in batch], [each.neighbours for each in batch]
    width = context.counts.narrowest_spread(statistic)
    return likelihoods(batch[0].histogram, targets, neighbours, width)


def _counted(value_match: ValueMatch) -> ValueMatch:
    """Return the match with a target that is counted, in place of one that is fitted."""
    target = value_match.target
    return value_match._replace(target=replace(target.fallback or target, ties=target.ties))


def _likelihood(
    context: AnalysisContext, model: str, value_match: ValueMatch, found: Estimate | None
) -> Likelihood:
    target, histogram = value_match.target, value_match.histogram
    if target.kind == "impossible":
        return describe_likelihood(context, model, value_match, None, None, target.note)
    values, shares = histogram.point_masses
    is_left_out = target.kind == "density" and not target.lumpy
    heavy = None
    if is_left_out and len(shares) and shares.max() > HEAVY:
        percent, value = 100 * shares.max(), values[shares.argmax()]
        heavy = Note.remark(Code.POINT_MASS, model=model, percent=percent, value=value)
    if target.at is None:
        code = Code.NEVER_GIVEN
    elif histogram.shape.low <= target.at <= histogram.shape.high:
        code = Code.FEW_NEAR
    else:
        code = Code.NEVER_REACHED
    why_bound = Note.reason(code, model=model, datasets=histogram.totals.datasets)
    return describe_likelihood(context, model, value_match, found, why_bound, target.note, heavy)
