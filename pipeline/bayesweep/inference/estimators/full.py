"""The evidence in all of a participant's trials: the mean weight of a model's adaptive rows.

This is importance sampling squared (Tran, Scharth, Pitt and Kohn 2013, arXiv:1309.3339).
"""

from collections.abc import Iterator, Sequence

from bayesweep.adaptive.protocol import FitResult
from bayesweep.estimates.intervals import UNKNOWN
from bayesweep.estimates.notes import Code, Note, as_caveats
from bayesweep.inference.adaptive_fits import trialwise_fits
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.context import AnalysisContext
from bayesweep.store.adaptive import AdaptiveModel

TITLE = "Factor of all trials"
WEIGHS = Weighs.TRIALS


def method(comparisons: Sequence[Comparison]) -> str:
    """Return how the evidence in all trials was estimated, for the report's methods."""
    return (
        "Each model's evidence in all of a participant's trials was estimated by adaptive "
        "importance sampling of its parameters (Tran et al. 2013). Where a model's likelihood was "
        "not exact, a particle filter (Gordon et al. 1993) or shared simulations of independent "
        "trials estimated it without bias."
    )


def estimate(context: AnalysisContext) -> Iterator[Comparison]:
    """Yield a comparison of the trialwise models for each participant."""
    models, results = context.request.selected_trialwise, context.once(trialwise_fits)
    for dataset in context.request.observed if models else ():
        by_model = {
            name: _likelihood(model, dataset.name, results[dataset.name][name].result)
            for name, model in models.items()
        }
        first = next(iter(models.values()))
        kind = "density" if first.resolutions else "probability"
        label = ", ".join(first.responses)
        notes = as_caveats(dataset.cautions)
        yield Comparison(dataset.name, label, "full", kind, by_model, notes, is_log_evidence=True)


def _likelihood(model: AdaptiveModel, observed: str, result: FitResult) -> Likelihood:
    pending, done, failed = result.status.counts(model.rows)
    caveats = []
    if pending:
        caveats.append(Note.caveat(Code.PENDING_ADAPTIVE_ROWS, model=model.name))
    if failed:
        caveats.append(Note.caveat(Code.FAILED_ADAPTIVE_ROWS, model=model.name))
    if done and result.status.checked_code is None:
        caveats.append(Note.caveat(Code.UNCHECKED))
    found = result.evidence if done or failed else UNKNOWN
    if found.reason:
        found = found._replace(reason=found.reason.with_values(model=model.name, observed=observed))
    return Likelihood(found, tuple(caveats), draws=model.keys[observed])
