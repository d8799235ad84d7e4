"""The evidence in all of a participant's trials: the mean weight of a model's adaptive rows.

This is importance sampling squared (Tran, Scharth, Pitt and Kohn 2013, arXiv:1309.3339).
"""

from collections.abc import Iterator, Sequence

from bayesweep.adaptive.protocol import FitResult
from bayesweep.estimates.intervals import UNKNOWN
from bayesweep.estimates.notes import Code
from bayesweep.inference.adaptive_fits import trialwise_fits
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.store.adaptive import AdaptiveModel

TITLE = "Factor of all trials"
WEIGHS = Weighs.TRIALS

_ADVICE = {
    Code.PILOT: "the rounds of {model} have not yet reached its posterior: raise `adaptive`",
    Code.HEAVY_TAIL: "a few rows of {model} hold most of its weight: raise `adaptive`",
    Code.ROUNDS_DISAGREE: "the rounds of {model} disagree on its evidence: raise `adaptive`",
    Code.TOO_NOISY: "the simulated likelihood of {model} is too noisy: give it a `likelihood`, "
    "a lapse rate or a coarser `resolution`",
    Code.ALL_ZERO: "{model} never gave the response of {observed} at their trial {trial}: give "
    "the model a lapse rate, so that every response has some chance",
    Code.IMPOSSIBLE: "{model} cannot give the responses of {observed} up to their trial "
    "{trial}, so its evidence is exactly zero",
    Code.TOO_MANY_FAILED: "too many rows of {model} failed: mend it, and use --retry-failed",
    Code.BEYOND_PRIOR: "the posterior of {model} lies far out in a prior's tail: widen it",
    Code.UNDERFLOW: "the `likelihood` of {model} underflows to zero on a trial of {observed}: "
    "return its log from a method `log_likelihood`",
    Code.BIASED: "the unscored trials tell more of the hidden state of {model} than its copies "
    "can follow: raise `adaptive`, or make a lasting trait a parameter",
}


def method(comparisons: Sequence[Comparison]) -> str:
    return (
        "Each model's evidence in all of a participant's trials was estimated by adaptive "
        "importance sampling of its parameters (Tran et al. 2013). Where a model's likelihood was "
        "not exact, a particle filter (Gordon et al. 1993) or shared simulations of independent "
        "trials estimated it without bias."
    )


def estimate(context: AnalysisContext) -> Iterator[Comparison]:
    models, results = context.request.selected_trialwise, context.once(trialwise_fits)
    for dataset in context.request.observed if models else ():
        by_model = {
            name: _likelihood(model, dataset.name, results[dataset.name][name].result)
            for name, model in models.items()
        }
        first = next(iter(models.values()))
        kind = "density" if first.resolutions else "probability"
        label = ", ".join(first.responses)
        yield Comparison(
            dataset.name, label, "full", kind, by_model, dataset.cautions, is_log_evidence=True
        )


def _likelihood(model: AdaptiveModel, observed: str, result: FitResult) -> Likelihood:
    found, caveats = result.evidence, []
    pending, done, failed = result.status.counts(model.rows)
    if pending:
        caveats.append(f"unfinished run: some adaptive rows of {model.name} are pending")
    if failed:
        caveats.append(f"failed rows of {model.name} widen the interval")
    if done and result.status.checked_code is None:
        caveats.append("an earlier release weighed these trials: run again to have them checked")
    estimate, notes = found if done or failed else UNKNOWN, []
    if reason := estimate.reason:
        advice = _ADVICE[reason.code]
        notes.append(advice.format(model=model.name, observed=observed, **reason.values))
    return Likelihood(estimate, tuple(notes), draws=model.keys[observed], caveats=tuple(caveats))
