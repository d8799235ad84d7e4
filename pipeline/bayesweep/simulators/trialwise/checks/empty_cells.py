"""Catches a model that takes an empty cell for a number.

Every comparison with NaN is false, so such a model gives ordinary responses and no error.
"""

import re
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayesweep.data.options import MOST_CODES
from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.checks.dry_run import Outputs, UnresampledRun, first_difference
from bayesweep.simulators.trialwise.columns import are_missing, is_missing
from bayesweep.simulators.trialwise.contents import Path, contents, spelled
from bayesweep.simulators.trialwise.integration import Alternatives, Calling
from bayesweep.simulators.trialwise.interface import ModelMistake, code_of
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Varying, chosen

_IS_TEST = re.compile(r"is_?(nan?|null|finite)|not(na|null)|nan\w+").fullmatch
_ADVICE = (
    "Fill the cell or drop the row; or test for it with np.isnan, and skip what cannot be done"
)


def check_gaps(model: ParticipantModel, varying: Varying, rows: int) -> None:
    """Raise ModelMistake at an empty cell that spoils the model's state or its responses."""
    sequence, varying = model.sequence, chosen(varying, np.arange(settings.DRY_RUN_ROWS) % rows)
    gaps = {name: trials for name in sequence.cells if (trials := _passed_empty(model, name))}
    is_partial = any(0 < len(given) < len(sequence.responses) for given in sequence.given)
    if not gaps and not is_partial:
        return
    dry_run = UnresampledRun(model, model.route, varying, settings.DRY_RUN_ROWS)
    outputs: Outputs = {}
    counts: dict[int, dict[Path, int]] = {}
    with np.errstate(all="ignore"):
        for trial, copies, outputs[trial] in dry_run.steps([0]):
            counts[trial] = _nan_counts(copies)
            if model.likelihood and not dry_run.drew:
                _check_partial(copies, trial)
        _check_state(model, gaps, counts)
        for name, trials in gaps.items():
            if not any(isinstance(cell, str) for cell in sequence.cells[name]):
                _check_outputs(dry_run, name, trials, outputs)


def _passed_empty(model: ParticipantModel, name: str) -> list[int]:
    """Return the trials at which a method gets NaN for a column, but for the response weighed."""
    sequence = model.sequence
    runs = {"see": [True] * sequence.length, "learn": model.learns}
    if name not in sequence.responses:
        runs[model.likelihood or "respond"] = sequence.answered.tolist()
    callers = [runs[method] for method in runs if name in model.methods.get(method, ())]
    cells = enumerate(sequence.cells[name]) if callers else ()
    return [t for t, cell in cells if is_missing(cell) and any(each[t] for each in callers)]


def _nan_counts(copies: Particles) -> dict[Path, int]:
    return {
        path: int(np.isnan(each).sum())
        for path, each in contents(copies.object)
        if isinstance(each, float) or (isinstance(each, np.ndarray) and each.dtype.kind == "f")
    }


def _check_state(
    model: ParticipantModel, gaps: dict[str, list[int]], counts: dict[int, dict[Path, int]]
) -> None:
    """Raise ModelMistake if a NaN comes into the state at a gap, and stays there."""
    empty = {trial: name for name in reversed(gaps) for trial in gaps[name]}
    paused = np.array([*counts])
    # Pauses at which a value that is only passed on from a gap would have been replaced.
    later = [t for before, t in pairwise(paused) if not {*range(before, t + 1)} & empty.keys()]
    for trial in sorted(empty):
        earlier = paused[paused < trial + (trial == 0)]
        following = later[np.searchsorted(later, trial) :][: settings.NAN_LASTING_TRIALS]
        if not len(earlier) or len(following) < 2:
            continue
        for path, count in counts[earlier[-1]].items():
            after = (counts[each].get(path, 0) for each in following)
            if not count and all(after):
                raise ModelMistake(
                    f"{empty[trial]!r} is empty at trial {trial + 1}, and the model lets that NaN "
                    f"into {spelled(path)}. {_ADVICE}",
                    trial,
                )


def _check_outputs(dry_run: UnresampledRun, name: str, trials: list[int], outputs: Outputs) -> None:
    """Raise ModelMistake if an empty cell makes the outputs NaN, or acts as infinite."""
    model, is_tested = dry_run.model, _tests_for_nan(dry_run.model.cls)
    spoiled = _first_nan(outputs, trials[0]) if model.likelihood or not is_tested else None
    if spoiled is not None and (real := model.sequence.real(name)):
        filled = _filled(dry_run, name, trials, real[0])
        if spoiled in filled and _first_nan({spoiled: filled[spoiled]}, 0) is None:
            raise _mistake(name, trials, spoiled, f"`{model.likelihood or 'respond'}` gives NaN")
    if not is_tested:
        low, high = (_filled(dry_run, name, trials, value) for value in (-np.inf, np.inf))
        if (trial := first_difference(low, high)) is not None and any(
            first_difference({trial: outputs[trial]}, each) is None for each in (low, high)
        ):
            raise _mistake(name, trials, trial, "the model takes it for an extreme value")


def _mistake(name: str, trials: list[int], shows_at: int, effect: str) -> ModelMistake:
    trial = max(each for each in trials if each <= max(shows_at, trials[0]))
    return ModelMistake(
        f"{name!r} is empty at trial {trial + 1}, and so {effect}. {_ADVICE}", trial
    )


def _first_nan(outputs: Outputs, start: int) -> int | None:
    """Return the first trial from `start` at which no copy gives a value."""
    for trial, given in outputs.items():
        if trial >= start and any(are_missing(each).all() for each in given.values()):
            return trial
    return None


def _filled(dry_run: UnresampledRun, name: str, trials: list[int], value: float) -> Outputs:
    """Return the outputs with a value in the gaps, as far as the model can take that."""
    other, sequence, found = copy(dry_run), copy(dry_run.model.sequence), {}
    if name in sequence.responses:
        size = other.rows * other.count
        other.learned_instead = {trial: {name: np.full(size, value)} for trial in trials}
    else:
        cells = [value if is_missing(each) else each for each in sequence.cells[name]]
        sequence.cells = sequence.cells | {name: cells}
        other.model = replace(other.model, sequence=sequence)
        other.model.learns = dry_run.model.learns
    with suppress(Exception):
        for trial, _, outputs in other.steps([0]):
            found[trial] = outputs
    return found


def _tests_for_nan(cls: type) -> bool:
    """Return whether the class ever asks if a value is NaN. It then means what it does with one."""
    return any(_IS_TEST(name) for code in code_of(cls) for name in code.co_names)


def _check_partial(copies: Particles, trial: int) -> None:
    """Raise ModelMistake if part of a response is less likely than a whole one with it."""
    sequence = copies.sequence
    if not sequence.given[trial]:
        return
    for name in {*sequence.responses} - {*sequence.given[trial], *sequence.fractional}:
        codes, asked = set(sequence.real(name)), Alternatives(copies, trial, Calling())
        if len(codes) <= MOST_CODES:
            part = asked.stated({})
            part = np.exp(part) if copies.model.is_in_logs else part
            if any((asked.chance({name: code}) > part * (1 + 1e-6)).any() for code in codes):
                raise ModelMistake(
                    f"{name!r} is missing at trial {trial + 1}, and `{copies.model.likelihood}` "
                    "takes the NaN for a response. Return the chance of the rest, summed over its "
                    "values",
                    trial,
                )
