"""Trial runs that catch a model whose evidence would be wrong without any error."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any

import numpy as np

from bayesweep.errors import InputError
from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.agreement import check_agreement
from bayesweep.simulators.trialwise.copies import Copies, Route, Varying, chosen
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.script import for_each_copy, is_missing
from bayesweep.simulators.trialwise.state import Path, contents, spelled
from bayesweep.simulators.trialwise.weighing import Weigher

_ROWS, _COPIES = 4, 32  # 32 independent copies do not all give one response, and then all another
_SECONDS = 0.1  # of the model's own time in one run. A slow model is tried on its first trials
_FEWEST_TRIALS = 12
_APART, _PERIOD = 2, 5  # of every few trials, those in which two objects are left to drift apart
_MOST_CODES = 12  # more distinct responses than this are amounts, of which any may be rare
_FOREIGN_SHARE = 0.1
_OTHER_UNITS = 30  # a ratio of sizes beyond a poor fit, such as that of minutes to seconds
_USE_RNG = "Draw every random number from the `rng` that the method is given"

Outputs = dict[int, dict[str, np.ndarray]]  # by trial, what `respond` or `likelihood` returned


def find_mistakes(
    weigher: Weigher, rng: np.random.Generator, varying: Varying, rows: int
) -> list[str]:
    """What is wrong and how to mend it. The rows should be draws from the prior.

    Any error in the model's own code propagates.
    """
    found: list[str] = []

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except InputError as mistake:
            found.append(str(mistake))

    with noting():
        weigher.check(varying)
    routes: list[Route] = ["respond", "likelihood"]
    routes = [] if found else [each for each in routes if each in weigher.model.methods]
    for route in routes:
        with noting():
            _Rehearsal(weigher, route, int(rng.integers(2**62)), varying, rows).check()
    if not found:
        with noting():
            if len(routes) == 2:
                check_agreement(weigher, rng, varying, rows)
            elif routes == ["likelihood"]:  # which raises at a value that is no chance
                few = min(rows, _COPIES)
                weigher.weigh(rng, chosen(varying, slice(few)), few, _COPIES, floor=False)
    return list(dict.fromkeys(found))


class _Rehearsal:
    """Small runs without resampling, in which each call's random numbers are fixed in advance."""

    def __init__(self, weigher: Weigher, route: Route, seed: int, varying: Varying, rows: int):
        self.model, self.script, self.route, self.seed = weigher.model, weigher.script, route, seed
        self.rows = min(rows, _ROWS)
        self.varying = chosen(varying, slice(self.rows))
        self.layout = weigher.layout(route, varying, rows)
        self.end = self.script.length
        self.states: dict[int, dict[Path, np.ndarray]] = {}

    def check(self) -> None:
        first, drew = self._first_run()
        if (trial := _first_difference(first, self._run(self.seed))) is not None:
            raise ModelMistake(
                f"with the same `rng`, two objects gave different results at trial {trial + 1}. "
                f"{_USE_RNG}, and keep state on `self`, not in a global or the class"
            )
        if not drew and not all(self._are_alike(each) for each in first.values()):
            raise ModelMistake(f"equal copies differ, though `rng` is never used. {_USE_RNG}")
        if drew:
            self._check_state_is_whole(first)
        if drew and self.route == "respond":
            self._check_own_draws(first, self._run(self.seed + 1))
        if self.route == "respond":
            for name in self.script.responses:
                self._check_coding(name, [outputs[name] for outputs in first.values()])
        elif not drew:
            self._check_rows_apart(first)
            self._check_partial_responses()

    def _steps(
        self, seeds: list[int], varying: Varying | None = None
    ) -> Iterator[tuple[int, Copies, dict[str, np.ndarray]]]:
        """Pauses where copies would be resampled. The seeds are used in turn, call by call."""
        rng = np.random.default_rng(seeds[0])
        self.copies = copies = Copies(self.model, rng, varying or self.varying, self.rows, _COPIES)
        self.drew = position_of(rng) != position_of(np.random.default_rng(seeds[0]))
        start = {seed: np.random.PCG64(seed).state for seed in seeds}

        def reseed(call: int) -> Any:
            state = start[seeds[call % len(seeds)]]
            rng.bit_generator.state = state
            rng.bit_generator.advance(call + 1 << 64)  # type: ignore[attr-defined]
            return rng.bit_generator.state

        for trial in range(self.end):
            before = reseed(2 * trial)
            copies.see(trial)
            if self.script.given[trial]:
                returned = getattr(copies, self.route)(trial)
                outputs = returned if self.route == "respond" else {"likelihood": returned}
                self.drew |= rng.bit_generator.state != before
                yield trial, copies, {name: each.copy() for name, each in outputs.items()}
                before = reseed(2 * trial + 1)
                copies.learn(trial)
            self.drew |= rng.bit_generator.state != before

    def _run(self, seed: int, varying: Varying | None = None) -> Outputs:
        return {trial: outputs for trial, _, outputs in self._steps([seed], varying)}

    def _first_run(self) -> tuple[Outputs, bool]:
        found: Outputs = {}
        deadline = self.model.user_seconds + _SECONDS
        empty_values: list[tuple[int, int]] = []
        for trial, copies, outputs in self._steps([self.seed]):
            found[trial] = outputs
            state = self.layout.state(copies)
            if trial % _PERIOD == _APART:
                self.states[trial] = {path: each.copy() for path, each in state.items()}
            floats = [each for each in state.values() if each.dtype.kind == "f"]
            empty_values.append((trial, sum(int(np.isnan(each).sum()) for each in floats)))
            if self.route == "respond" == self.model.route:
                self.script.check_matchable(outputs)
            if len(found) >= _FEWEST_TRIALS and self.model.user_seconds > deadline:
                self.end = trial + 1
                break
        for path, each in contents(self.copies.object):
            is_global = each is np.random.mtrand._rand  # noqa: SLF001 - SciPy's objects hold it
            is_generator = isinstance(each, np.random.Generator | np.random.RandomState)
            if is_generator and each is not self.copies.rng and not is_global:
                raise ModelMistake(f"{spelled(path)} is a generator of its own. {_USE_RNG}")
        self._check_empty_cells(empty_values)
        return found, self.drew

    def _check_empty_cells(self, counts: list[tuple[int, int]]) -> None:
        """A NaN that stays in the state makes every comparison with it false, without an error."""
        named = [name for name in self.model.methods.get("learn", ()) if name in self.script.cells]
        for at, (trial, before) in enumerate(counts[:-_PERIOD]):
            empty = [name for name in named if is_missing(self.script.cells[name][trial])]
            later = counts[at + 1 : at + 1 + _PERIOD]
            recurs = any(is_missing(self.script.cells[n][t]) for n in empty for t, _ in later)
            if empty and not recurs and all(count > before for _, count in later):
                raise ModelMistake(
                    f"{empty[0]!r} is empty at trial {trial + 1}, and `learn` lets that NaN into "
                    "the state. Test for it with np.isnan, and skip what cannot be learned"
                )

    def _check_state_is_whole(self, first: Outputs) -> None:
        """An object that is handed another's state must go on as the other did."""
        apart = 2 * _APART + 1
        seeds = [self.seed + 1] * apart + [self.seed] * (2 * _PERIOD - apart)
        handed_at = None
        for trial, copies, outputs in self._steps(seeds):
            if trial in self.states:
                own, given = self.layout.state(copies), self.states[trial]
                if _shapes(own) == _shapes(given):
                    handed_at = trial
                    for path, array in own.items():
                        if array.flags.writeable:
                            array[...] = given[path]
                        elif not _same(array, given[path]):
                            handed_at = None
            elif (
                trial % _PERIOD > _APART
                and handed_at == trial - trial % _PERIOD + _APART
                and _first_difference({trial: outputs}, first) is not None
            ):
                raise ModelMistake(
                    f"at trial {trial + 1} the copies remember something random that cannot be "
                    "resampled: a single number, a list, or an array in a closure, a global or "
                    "the class. Keep it in an array on `self`, with a row for each copy"
                )

    def _check_own_draws(self, first: Outputs, second: Outputs) -> None:
        for trial, outputs in first.items():
            for name, values in outputs.items():
                one, other = (each.reshape(self.rows, -1) for each in (values, second[trial][name]))
                alike = (one == one[:, :1]).all(axis=1) & (other == other[:, :1]).all(axis=1)
                if (alike & (one[:, 0] != other[:, 0])).any():
                    raise ModelMistake(
                        f"all copies share one random number in {name!r}. Draw one for each, as "
                        "in rng.random(size)"
                    )

    def _check_rows_apart(self, first: Outputs) -> None:
        for row in {0, self.rows - 1} if self.varying else ():
            alone = self._run(self.seed, chosen(self.varying, np.full(self.rows, row)))
            own = slice(row * _COPIES, (row + 1) * _COPIES)
            for trial, outputs in first.items():
                if not _same(outputs["likelihood"][own], alone[trial]["likelihood"][own]):
                    raise ModelMistake(
                        f"at trial {trial + 1} a copy's `likelihood` depends on the other copies. "
                        "Look for a sum, mean or max that lacks its `axis`"
                    )

    def _check_partial_responses(self) -> None:
        if any(0 < len(given) < len(self.script.responses) for given in self.script.given):
            for trial, copies, outputs in self._steps([self.seed]):
                self._check_partial(trial, copies, outputs["likelihood"])

    def _check_partial(self, trial: int, copies: Copies, chances: np.ndarray) -> None:
        """A part of a response is at least as likely as any whole that it could be part of."""
        script = self.script
        for name in {*script.responses} - {*script.given[trial], *script.fractional}:
            codes = set(script.real(name))
            for code in codes if len(codes) <= _MOST_CODES else ():
                try:
                    whole = self._twin(copies).likelihood(
                        trial, {name: for_each_copy(code, copies.size)}
                    )
                except Exception:  # the code may not be among this trial's options
                    continue
                if (whole > chances * (1 + 1e-6)).any():
                    raise ModelMistake(
                        f"{name!r} is missing at trial {trial + 1}, and `likelihood` takes the NaN "
                        "for a response. Return the chance of the rest, summed over its values"
                    )

    def _twin(self, copies: Copies) -> Copies:
        twin = copy(copies)
        twin.object = deepcopy(copies.object)
        return twin

    def _check_coding(self, name: str, outputs: list[np.ndarray]) -> None:
        real = self.script.real(name)
        simulated = [v for each in outputs for v in each.tolist() if not is_missing(v)]
        if not real or not simulated:
            return
        said, seen = Counter(simulated), Counter(real)
        if max(len(said), len(seen)) <= _MOST_CODES:
            never = sum(count for code, count in seen.items() if code not in said) / len(real)
            foreign = sum(n for code, n in said.items() if code not in seen) / len(simulated)
            # Whole bins may hold different values, and a model with one response may be just bad.
            is_wrong = min(never, foreign) > _FOREIGN_SHARE and len(said) > 1
            is_wrong &= name not in self.script.widths
            ours, theirs = (
                ", ".join(sorted(repr(code + 0 if code in (0, 1) else code) for code in each))
                for each in (said, seen)
            )
        elif name in self.script.words:
            is_wrong, ours, theirs = (
                not said.keys() & seen.keys(),
                repr(simulated[0]),
                repr(real[0]),
            )
        else:
            low, high = np.quantile(real, [_FOREIGN_SHARE, 1 - _FOREIGN_SHARE])
            ratio = np.median(np.abs(simulated)) / max(abs(low), abs(high), 1e-300)
            is_apart = min(simulated) > high or max(simulated) < low
            is_wrong = is_apart and not 1 / _OTHER_UNITS < ratio < _OTHER_UNITS
            ours, theirs = (
                f"{min(simulated):.3g} to {max(simulated):.3g}",
                f"{low:.3g} to {high:.3g}",
            )
        if is_wrong:
            raise ModelMistake(
                f"`respond` gives {name!r} as {ours}, but the table has {theirs}. Use the table's "
                "codes and units"
            )

    def _are_alike(self, outputs: dict[str, np.ndarray]) -> bool:
        return all(_same(each, each[::_COPIES].repeat(_COPIES)) for each in outputs.values())


def _shapes(state: dict[Path, np.ndarray]) -> dict[Path, Any]:
    return {path: (each.shape, each.dtype) for path, each in state.items()}


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    if one.tobytes() == other.tobytes():
        return True
    if "f" in (one.dtype.kind, other.dtype.kind):  # a matrix product's last bits vary with place
        return np.allclose(one, other, rtol=1e-4, atol=1e-12, equal_nan=True)
    return bool(((one == other) | ((one != one) & (other != other))).all())


def _first_difference(ones: Outputs, others: Outputs) -> int | None:
    for trial, outputs in ones.items():
        if not all(_same(values, others[trial][name]) for name, values in outputs.items()):
            return trial
    return None
