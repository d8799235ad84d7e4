"""What fitted trialwise models predict, beside what the participants did."""

from typing import Any

import pandas as pd

from bayesweep.inference.adaptive.results import track_results
from bayesweep.inference.basis import Basis


def predictions_for(
    basis: Basis, observed: str
) -> tuple[pd.DataFrame, dict[str, list[dict[str, Any]]]] | None:
    """A participant's responses, and each model's series. None if no model has any."""
    models, results = basis.question.selected_adaptive, basis.once(track_results)
    keys = {n: m.keys[observed] for n, m in models.items() if results[observed, n].is_predicted}
    if not keys:
        return None
    first = next(iter(keys))
    responses = models[first].trials(keys[first]).table[models[first].responses]
    return responses, {name: models[name].track(key).predictions for name, key in keys.items()}


def missed_stretches(basis: Basis) -> list[tuple[str, int, int]]:
    """Each model that plays alone, the stretches of trials that it misses, and all of them."""
    counts: dict[str, list[int]] = {}
    for (_, model), result in basis.once(track_results).items():
        counts.setdefault(model, []).extend(result.is_missed)
    return [(model, sum(each), len(each)) for model, each in counts.items() if each]
