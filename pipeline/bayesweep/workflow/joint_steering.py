"""From the rows of an ordinary simulator's track to its next round, and at last to its fit."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayesweep.inference.chain.fitting import Simulated, first_round, fitted, next_round
from bayesweep.simulators.piece import FAILED
from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.tracks import Track
from bayesweep.study.rounds import Round


class JointSteering:
    def due(self, models: Mapping[str, AdaptiveModel]) -> Iterator[tuple[str, str]]:
        """Dataset by dataset, so that an unfinished run has whole comparisons."""
        found = [
            (place, name, key)
            for name, model in models.items()
            for place, (observed, head) in enumerate(model.heads())
            for key in [model.keys[observed]]
            if head.counts(model.rows)[0] or not head.is_closed or not model.is_whole(key)
        ]
        return ((name, key) for _, name, key in sorted(found, key=lambda each: each[0]))

    def chore(self, model: AdaptiveModel, key: str, track: Track) -> Callable[[], Any] | None:
        goal, points, arrays = model.goals[key], model.points_of(key), track.arrays
        if not track.rounds:
            return partial(first_round, len(model.priors), len(points), len(goal.values))
        failed = arrays["status"] == FAILED
        track.head.is_given_up = bool(failed.all())
        held = (arrays[name] for name in ("scores", "point", "log_ratio", "statistics"))
        rows = Simulated(goal, model.priors, points, list(track.rounds), *held, failed)  # type: ignore[call-arg]
        if len(track) < track.head.wanted and not track.head.is_given_up:
            return partial(next_round, rows)
        return None if track.head.is_closed else partial(fitted, rows)

    def apply(self, track: Track, found: Round | tuple[dict[str, np.ndarray], Any]) -> None:
        if isinstance(found, Round):
            track.rounds.append(found)
            return
        track.fit, track.head.notes = found
        for name in ("log_likelihood", "log_weight"):
            track.arrays[name] = track.fit.pop(name)
        track.head.is_closed = True
