"""The evidence in several statistics together, from rounds that closed in on their values.

`joint` has only the prior's draws. It answers where there are no such rounds, or it knows more.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bayesweep.adaptive.protocol import FitResult
from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import UNKNOWN
from bayesweep.estimates.notes import Code, Note, as_caveats
from bayesweep.inference.adaptive_fits import joint_fits
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators import joint
from bayesweep.inference.estimators.joint_routes import narrower_of
from bayesweep.plan.joint_rounds import together

TITLE, WEIGHS = joint.TITLE, joint.WEIGHS

METHOD = (
    "Joint evidence came from adaptive rounds of simulations near each observed dataset. Its "
    "likelihood was fitted as a chain of regressions, each corrected on the simulations that came "
    "near the observed value, and integrated over the prior by importance sampling. Its interval "
    "is from refits on random halves of the simulations."
)


def method(comparisons: Sequence[Comparison]) -> str:
    """Return how the joint evidence was estimated, for the report's methods."""
    if not any(each.is_log_evidence for each in comparisons):
        return joint.method(comparisons)
    others = [each for each in comparisons if each.is_approximate or not each.is_log_evidence]
    if not others:
        return METHOD
    return f"{METHOD} Where they said more, the prior's draws were used. {joint.method(others)}"


def estimate(context: AnalysisContext) -> list[Comparison]:
    """Return a comparison for each observed dataset, from its rounds and the prior's draws."""
    if not context.request.joint_rounds:
        return joint.estimate(context)
    results, datasets = context.once(joint_fits), context.request.observed
    prior = {each.observed: each for each in joint.estimate(context)}
    from_prior = Note.remark(Code.FROM_PRIOR)
    found = {name: replace(each, notes=(*each.notes, from_prior)) for name, each in prior.items()}
    given = {name: prior_rows.statistics for name, prior_rows in context.models.items()}
    statistics = together(given, context.request.joint)[0]
    for dataset in (each for each in datasets if each.name in results):
        observed = [name for name in statistics if name in dataset.values]
        fits = {model: fit.result for model, fit in results[dataset.name].items()}
        rounds, other = _compare(dataset, observed, fits), prior.get(dataset.name)
        found[dataset.name] = narrower_of(rounds, other) if other else rounds
    return [found[each.name] for each in datasets if each.name in found]


def _compare(
    dataset: Observed, statistics: list[str], results: Mapping[str, FitResult]
) -> Comparison:
    shifts, kind, clash = _common_measure(statistics, results)
    by_model = {}
    for model, result in results.items():
        found = result.evidence
        reason = found.reason.with_values(model=model) if found.reason else clash
        if clash or found.high == math.inf:
            found = UNKNOWN
        found = found._replace(log_scale=found.log_scale + shifts.get(model, 0.0), reason=reason)
        failed = Note.caveat(Code.FAILED_ADAPTIVE_ROWS, model=model)
        caveats = (failed,) if result.status.failed else ()
        by_model[model] = Likelihood(found, caveats, draws=result.key)
    label, notes = ", ".join(statistics), as_caveats(dataset.cautions)
    return Comparison(dataset.name, label, "joint", kind, by_model, notes, is_log_evidence=True)


def _common_measure(
    statistics: list[str], results: Mapping[str, FitResult]
) -> tuple[dict[str, float], str, Note | None]:
    """Return what to add to each log evidence so that they compare, their kind, and any clash.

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
            return shifts, kind, Note.reason(Code.FOLLOWS_IN_SOME, statistic=name)
        if "density" in kinds and "atom" in kinds:
            return shifts, kind, Note.reason(Code.EXACT_IN_SOME, statistic=name)
        if "density" in kinds or (is_alike and is_whole):
            kind = "density"
            shifts |= {m: shifts[m] - math.log(unit) for m, unit in zip(own, units, strict=True)}
        elif any(are_between) and not is_alike:
            return shifts, kind, Note.reason(Code.EXACT_IN_SOME, statistic=name)
    return shifts, kind, None
