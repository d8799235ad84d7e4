"""The evidence in several statistics together, from rounds that closed in on their values.

Datasets that have no such rounds are left to `joint`, which has only the prior's draws.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bayesweep.adaptive.protocol import FitResult
from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import UNKNOWN
from bayesweep.estimates.notes import Code
from bayesweep.inference.adaptive_fits import joint_fits
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators import joint
from bayesweep.plan.joint_rounds import together

TITLE, WEIGHS = joint.TITLE, joint.WEIGHS

METHOD = (
    "Joint evidence came from adaptive rounds of simulations near each observed dataset. Its "
    "likelihood was fitted as a chain of regressions, each corrected on the simulations that came "
    "near the observed value, and integrated over the prior by importance sampling. Its interval "
    "is from refits on random halves of the simulations."
)
FROM_PRIOR = "from the prior's draws alone, as no finished adaptive rounds aim at these values"

_ADVICE = {
    Code.NOT_WHOLE: "{model} gives only whole numbers for {statistic}, and the observed value is "
    "not one; check it, or give the statistic a resolution",
    Code.CONTRADICTED: "in {model}, {statistic} is fixed or follows from the other statistics, "
    "and its observed value differs; check it, or leave it out of `joint`",
    Code.UNDEFINED: "too few datasets of {model} give all these statistics",
    Code.TOO_MANY_FAILED: "too many rows of {model} failed: mend it, and use --retry-failed",
    Code.BEYOND_PRIOR: "the posterior of {model} lies far out in a prior's tail: widen it",
    Code.UNREACHED: "too few datasets of {model} came near the observed {statistic}, given the "
    "other statistics: it fits badly, or needs more `adaptive` rows",
    Code.TOO_FEW_ROWS: "too few adaptive rows of {model} lie at its posterior: raise `adaptive`",
    Code.NOISELESS: "the regressions miss how {statistic} depends on the parameters and other "
    "statistics of {model}: raise `adaptive`, or if it has no noise, give it a resolution",
    Code.REFITS_DISAGREE: "the refits of {model} disagree on its evidence: raise `adaptive`",
}
_SOME_FOLLOW = (
    "{} is fixed or follows from the other statistics in some models only; leave it out of "
    "`joint`, or give the statistics a resolution"
)
_SOME_EXACTLY = "only some models give the observed {} exactly; give it a resolution"


def method(comparisons: Sequence[Comparison]) -> str:
    others = [each for each in comparisons if not each.is_log_evidence]
    return " ".join(
        [METHOD] * (len(others) < len(comparisons)) + [joint.method(others)] * bool(others)
    )


def estimate(context: AnalysisContext) -> list[Comparison]:
    if not context.request.joint_rounds:
        return joint.estimate(context)
    results, datasets = context.once(joint_fits), context.request.observed
    others = [] if all(each.name in results for each in datasets) else joint.estimate(context)
    found = {each.observed: replace(each, cautions=[*each.cautions, FROM_PRIOR]) for each in others}
    given = {name: usable.statistics for name, usable in context.models.items()}
    statistics = together(given, context.request.joint)[0]
    for dataset in (each for each in datasets if each.name in results):
        observed = [name for name in statistics if name in dataset.values]
        fits = {model: fit.result for model, fit in results[dataset.name].items()}
        found[dataset.name] = _compared(dataset, observed, fits)
    return [found[each.name] for each in datasets if each.name in found]


def _compared(
    dataset: Observed, statistics: list[str], results: Mapping[str, FitResult]
) -> Comparison:
    shifts, kind, clash = _common_measure(statistics, results)
    by_model = {}
    for model, result in results.items():
        found, notes = result.evidence, []
        estimate = found._replace(log_scale=found.log_scale + shifts.get(model, 0.0))
        if found.reason:
            notes.append(_ADVICE[found.reason.code].format(model=model, **found.reason.values))
        elif clash:
            notes.append(clash)
        caveats = (f"failed rows of {model} widen the interval",) * bool(result.status.failed)
        estimate = UNKNOWN if clash or found.high == math.inf else estimate
        by_model[model] = Likelihood(estimate, tuple(notes), draws=result.key, caveats=caveats)
    label = ", ".join(statistics)
    return Comparison(
        dataset.name, label, "joint", kind, by_model, dataset.cautions, is_log_evidence=True
    )


def _common_measure(
    statistics: list[str], results: Mapping[str, FitResult]
) -> tuple[dict[str, float], str, str]:
    """What to add to each log evidence so that they compare, their kind, and why they cannot.

    A probability on a lattice becomes a density when it is spread over its step.
    """
    fits = {
        m: each.status.diagnostics for m, each in results.items() if each.evidence.high < math.inf
    }
    shifts, kind = dict.fromkeys(fits, 0.0), "probability"
    for name in statistics:
        own = {m: each["kinds"][name] for m, each in fits.items() if name in each["weighed"]}
        if not own:
            continue
        kinds, units, are_between = zip(*own.values(), strict=True)
        is_whole, is_alike = len(own) == len(fits), {*kinds} == {"steps"}
        is_alike &= all(are_between) or max(units) < 1.01 * min(units)
        if "density" in kinds and not is_whole:
            return shifts, kind, _SOME_FOLLOW.format(name)
        if "density" in kinds and "atom" in kinds:
            return shifts, kind, _SOME_EXACTLY.format(name)
        if "density" in kinds or (is_alike and is_whole):
            kind = "density"
            shifts |= {m: shifts[m] - math.log(unit) for m, unit in zip(own, units, strict=True)}
        elif any(are_between) and not is_alike:
            return shifts, kind, _SOME_EXACTLY.format(name)
    return shifts, kind, ""
