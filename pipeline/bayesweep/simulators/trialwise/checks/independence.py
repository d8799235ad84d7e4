"""Catches a class whose copies cannot be resampled, or are not independent."""

import numpy as np

from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.checks.dry_run import (
    USE_RNG,
    Outputs,
    UnresampledRun,
    are_same,
    first_difference,
)
from bayesweep.simulators.trialwise.columns import are_missing
from bayesweep.simulators.trialwise.contents import Path, contents, spelled
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.particles import Particles, Route, Varying, chosen


def check_copies(
    estimator: LikelihoodEstimator, rng: np.random.Generator, varying: Varying, rows: int
) -> None:
    """Raise ModelMistake unless each copy has its own state and random numbers.

    The rows should be draws from the prior. Any error in the model's own code propagates.
    """
    for route in estimator.model.routes:
        with np.errstate(all="ignore"):
            _IndependenceCheck(estimator, route, int(rng.integers(2**62)), varying, rows).check()


class _IndependenceCheck:
    """Dry runs of one route of a model, compared with each other."""

    def __init__(
        self, estimator: LikelihoodEstimator, route: Route, seed: int, varying: Varying, rows: int
    ):
        self.model, self.route, self.seed = estimator.model, route, seed
        self.varying = chosen(varying, np.arange(settings.DRY_RUN_ROWS) % rows)
        self.dry_run = UnresampledRun(self.model, route, self.varying, settings.DRY_RUN_ROWS)
        self.layout = estimator.layout(route, varying, rows)
        self.states: dict[int, dict[Path, np.ndarray]] = {}

    def check(self) -> None:
        """Raise ModelMistake at the first check that fails."""
        dry_run, first = self.dry_run, self._first_run()
        drew = dry_run.drew
        if (trial := first_difference(first, dry_run.run(self.seed))) is not None:
            raise ModelMistake(
                f"with the same `rng`, two objects gave different results at trial {trial + 1}. "
                f"{USE_RNG}, and keep state on `self`, not in a global or the class"
            )
        if not drew and not all(_are_alike(each) for each in first.values()):
            raise ModelMistake(f"equal copies differ, though `rng` is never used. {USE_RNG}")
        if drew:
            self._check_state_is_whole(first)
        if drew and self.route == "respond":
            self._check_own_draws(first, dry_run.run(self.seed + 1))
        for row in (0, settings.DRY_RUN_ROWS - 1):  # one of them may hold the others' maximum
            self._check_copies_apart(np.roll(np.arange(settings.DRY_RUN_ROWS), -row))

    def _first_run(self) -> Outputs:
        """Return a run's outputs, keep some of its states, and refuse a second generator."""
        found: Outputs = {}
        for trial, copies, outputs in self.dry_run.steps([self.seed], is_brief=True):
            found[trial] = outputs
            if trial % settings.HANDOVER_PERIOD == settings.HANDOVER_TRIAL:
                self.states[trial] = {
                    p: each.copy() for p, each in self.layout.state(copies).items()
                }
        copies = self.dry_run.copies
        for path, each in contents(copies.object):
            is_global = each is np.random.mtrand._rand  # noqa: SLF001 - SciPy's objects hold it
            is_generator = isinstance(each, np.random.Generator | np.random.RandomState)
            if is_generator and each is not copies.rng and not is_global:
                raise ModelMistake(f"{spelled(path)} is a generator of its own. {USE_RNG}")
        return found

    def _check_state_is_whole(self, first: Outputs) -> None:
        """Check that an object that is handed another's state goes on as that one did."""
        apart = 2 * settings.HANDOVER_TRIAL + 1
        seeds = [self.seed + 1] * apart + [self.seed] * (2 * settings.HANDOVER_PERIOD - apart)
        handed_at = None
        for trial, copies, outputs in self.dry_run.steps(seeds):
            if trial in self.states:
                own, given = self.layout.state(copies), self.states[trial]
                if _shapes(own) == _shapes(given):
                    handed_at = trial
                    for path, array in own.items():
                        if array.flags.writeable:
                            array[...] = given[path]
                        elif not are_same(array, given[path]):
                            handed_at = None
            elif (
                trial % settings.HANDOVER_PERIOD > settings.HANDOVER_TRIAL
                and handed_at == trial - trial % settings.HANDOVER_PERIOD + settings.HANDOVER_TRIAL
                and first_difference({trial: outputs}, first) is not None
            ):
                raise ModelMistake(
                    f"at trial {trial + 1} the copies remember something random that cannot be "
                    "resampled: a single number, a list, or an array in a closure, a global or "
                    "the class. Keep it in an array on `self`, with a row for each copy"
                )

    def _check_own_draws(self, first: Outputs, second: Outputs) -> None:
        """Check that the copies do not all share one random number."""
        for trial, outputs in first.items():
            for name, values in outputs.items():
                one, other = (
                    each.reshape(settings.DRY_RUN_ROWS, -1)
                    for each in (values, second[trial][name])
                )
                alike = (one == one[:, :1]).all(axis=1) & (other == other[:, :1]).all(axis=1)
                if (alike & (one[:, 0] != other[:, 0])).any():
                    raise ModelMistake(
                        f"all copies share one random number in {name!r}. Draw one for each, as "
                        "in rng.random(size)"
                    )

    def _check_copies_apart(self, order: np.ndarray) -> None:
        """Check that the first row's copies do the same, whatever the others are like."""
        dry_run, own = self.dry_run, slice(settings.DRY_RUN_COPIES)
        mixed = chosen(self.varying, order)
        alone = chosen(self.varying, order[[0] * settings.DRY_RUN_ROWS])
        among_others, positions = dry_run.run(self.seed, mixed), dry_run.positions
        in_step: Outputs = {}
        dry_run.after_seeing = self._make_others_alike
        for trial, copies, outputs in dry_run.steps([self.seed], alone):
            # How many numbers a draw takes may depend on the parameters, which shifts later ones.
            if dry_run.positions[trial] != positions[trial]:
                break
            in_step[trial] = outputs
            self._make_others_alike(copies)
        dry_run.after_seeing = None
        if len(in_step) == len(among_others):
            found = first_difference(in_step, among_others, own)
        else:
            differing = [self._differing(mixed, alone, self.seed + 2)]
            differing += [self._differing(mixed, alone, self.seed + 4)] if differing[0] else []
            found = min(set.intersection(*differing), default=None)
        if found is not None:
            method = "respond" if self.route == "respond" else self.model.likelihood
            raise ModelMistake(
                f"by trial {found + 1}, what `{method}` gives for one copy depends on the other "
                "copies. Look for a sum, mean or max that lacks its `axis`, or a [0] that takes "
                "the first copy's value for all"
            )

    def _make_others_alike(self, copies: Particles) -> None:
        for array in self.layout.state(copies).values():
            if array.flags.writeable:
                array[settings.DRY_RUN_COPIES :] = array[0]

    def _differing(self, mixed: Varying, alone: Varying, seed: int) -> set[int]:
        """Return the trials by which the first row's outputs differ by more than chance."""
        copies = settings.RANK_TEST_COPIES
        many = UnresampledRun(self.model, self.route, mixed, settings.DRY_RUN_ROWS, copies)
        many.end = self.dry_run.end
        ones, others = many.run(seed), many.run(seed + 1, alone)
        found = set()
        for name in next(iter(ones.values()), ()):
            ranks = np.array(
                [_ranks(ones[t][name][:copies], others[t][name][:copies]) for t in ones]
            )
            for values in ranks, ranks.cumsum(axis=0):
                gaps = np.abs(values[:, 0].mean(axis=1) - values[:, 1].mean(axis=1))
                errors = np.sqrt(values.var(axis=2).sum(axis=1) / copies)
                differs = gaps > settings.RANK_TEST_STANDARD_ERRORS * errors + 1e-9
                found.update(np.array([*ones])[differs].tolist())
        return found


def _ranks(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the shares of both samples that lie below each value, in a row for each sample."""
    both = np.concatenate([one, other])
    if both.dtype.kind == "f":
        both = both.astype(np.float32)  # the last bits vary with place
    elif both.dtype == object:
        both = np.where(are_missing(both), "", both).astype(str)
    return np.searchsorted(np.sort(both), both).reshape(2, -1) / len(both)


def _are_alike(outputs: dict[str, np.ndarray]) -> bool:
    copies = settings.DRY_RUN_COPIES
    return all(are_same(each, each[::copies].repeat(copies)) for each in outputs.values())


def _shapes(state: dict[Path, np.ndarray]) -> dict[Path, object]:
    return {path: (each.shape, each.dtype) for path, each in state.items()}
