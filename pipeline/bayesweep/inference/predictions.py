"""What fitted trialwise models predict, beside what the participants did."""

from typing import Any

import pandas as pd

from bayesweep.inference.adaptive_fits import trialwise_fits
from bayesweep.inference.context import AnalysisContext


def predictions_for(
    context: AnalysisContext, observed: str
) -> tuple[pd.DataFrame, dict[str, list[dict[str, Any]]]] | None:
    """Return a participant's responses and each model's series, or None if no model has any."""
    models, fits = (
        context.request.selected_trialwise,
        context.once(trialwise_fits).get(observed, {}),
    )
    keys = {name: fit.result.key for name, fit in fits.items() if fit.result.is_missed is not None}
    if not keys:
        return None
    first = next(iter(keys))
    responses = models[first].trials(keys[first]).table[models[first].responses]
    return responses, {name: models[name].state(key).predictions for name, key in keys.items()}


def missed_stretches(context: AnalysisContext) -> list[tuple[str, int, int]]:
    """Return each model that plays alone, the stretches of trials it misses, and all of them."""
    counts: dict[str, list[int]] = {}
    for fits in context.once(trialwise_fits).values():
        for model, fit in fits.items():
            counts.setdefault(model, []).extend(fit.result.is_missed or ())
    return [(model, sum(each), len(each)) for model, each in counts.items() if each]
