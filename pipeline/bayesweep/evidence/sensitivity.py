"""How each factor moves when one parameter of its model is held to a part of its prior."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesweep.evidence.comparison import Comparison
from bayesweep.evidence.graph import Scheduler, Span, add_by_key, compute, fold
from bayesweep.evidence.histogram import Histogram, cuts_for
from bayesweep.evidence.intervals import ratio
from bayesweep.evidence.likelihoods import likelihoods
from bayesweep.evidence.passes import Cuts, Tally
from bayesweep.evidence.question import Question
from bayesweep.evidence.shape import Shape
from bayesweep.evidence.targets import Target
from bayesweep.evidence.usable import Design, UsableRows
from bayesweep.study.priors import Prior

PARTS = 5  # of equal prior probability
COLUMNS = ["observed", "statistic", "model", "against", "parameter", "start", "middle", "stop"]
COLUMNS += ["bayes_factor", "low", "high"]

Part = tuple[str, float, float, float]  # a parameter; its least, median and greatest value


@dataclass(frozen=True)
class Base:
    """How one model's likelihood was found over its whole prior."""

    model: str
    design: Design
    shape: Shape
    target: Target
    comparison: Comparison
    fallback_width: float


def sensitivity_table(
    models: Mapping[str, UsableRows], question: Question, bases: list[Base], scheduler: Scheduler
) -> pd.DataFrame:
    grouped: dict[tuple[str, Design, str], list[Base]] = defaultdict(list)
    for base in bases:
        if question.priors.get(base.model) and len(base.comparison.by_model) > 1:
            grouped[base.model, base.design, base.comparison.statistic].append(base)
    cuts: dict[str, dict[Design, dict[str, np.ndarray]]] = defaultdict(lambda: defaultdict(dict))
    for (model, design, statistic), group in grouped.items():
        limits = [limit for base in group for limit in base.target.limits]
        cuts[model][design][statistic] = cuts_for(group[0].shape, limits)
    parts = {model: _parts_of(model, question) for model in cuts}
    graphs = {
        model: fold(
            _tally, add_by_key, (models[model], dict(at), parts[model]), models[model].spans
        )
        for model, at in cuts.items()
    }
    tallies = compute(graphs, scheduler)
    rows: list[tuple] = []
    for (model, design, statistic), group in grouped.items():
        for part in parts[model]:
            tally = tallies[model].get((design, part))
            if tally and tally.totals.failed_rows < tally.totals.rows:
                at = cuts[model][design][statistic]
                histogram = Histogram(group[0].shape, tally.totals, at, tally.below[statistic])
                rows += _factors(histogram, part, group)
    return pd.DataFrame(rows, columns=COLUMNS)


def _parts_of(model: str, question: Question) -> list[Part]:
    priors = {**question.priors[model], **question.new_priors.get(model, {})}
    return [(name, *part) for name, prior in priors.items() for part in _split(prior)]


def _split(prior: Prior) -> list[tuple[float, float, float]]:
    quantiles = prior.quantile(np.arange(1, 2 * PARTS) / (2 * PARTS) - 1e-12).astype(float)
    is_plain = prior.kind in ("uniform", "loguniform")  # which spares loading scipy.stats
    given = prior.arguments
    low, high = map(
        float, (given["low"], given["high"]) if is_plain else prior.distribution().support()
    )
    if not prior.discrete:
        limits = [low, *quantiles[1::2].tolist(), high]
        return [
            (a, m, b) for (a, b), m in zip(pairwise(limits), quantiles[::2].tolist(), strict=True)
        ]
    stops = np.unique([*quantiles[1::2], high]).tolist()
    distribution, parts = prior.distribution(), []
    for before, stop in pairwise([low - 1, *stops]):
        middle = distribution.ppf(distribution.cdf([before, stop]).mean())
        parts.append((before + 1, float(middle), stop))
    return parts


def _tally(
    job: tuple[UsableRows, Mapping[Design, Cuts], list[Part]], span: Span
) -> dict[Hashable, Tally]:
    usable, cuts, parts = job
    tallies: dict[Hashable, Tally] = {}
    for design, rows in usable.by_design(span, cuts):
        for part in parts:
            name, start, _, stop = part
            values = rows.parameters[name]
            if len(inside := np.flatnonzero((values >= start) & (values <= stop))):
                tallies[design, part] = Tally.of(rows[inside], cuts[design])
    return tallies


def _factors(histogram: Histogram, part: Part, group: list[Base]) -> Iterator[tuple]:
    estimates = likelihoods(histogram, [base.target for base in group], group[0].fallback_width)
    for base, estimate in zip(group, estimates, strict=True):
        comparison = base.comparison
        for against, other in comparison.by_model.items():
            if against != base.model:
                names = comparison.observed, comparison.statistic, base.model, against
                yield *names, *part, *ratio(estimate, other.estimate)[:3]
