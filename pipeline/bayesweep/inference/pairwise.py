"""The ratios of all pairs of models in many comparisons at once, as arrays."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice, permutations

import numpy as np

from bayesweep.estimates.intervals import Estimates, Ratios, ratios
from bayesweep.estimates.notes import Code, Note, collect
from bayesweep.inference.comparison import Comparison, Likelihood

MOST_PAIRS = 2**16  # worked on at once, which bounds memory


class Pairwise:
    """Comparisons of equally many models. Arrays are shaped (comparison, model, against)."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = comparisons
        self.sides = [list(each.by_model.values()) for each in comparisons]
        own = Estimates.of([[each.estimate for each in row] for row in self.sides])
        self.is_other = ~np.eye(own.value.shape[1], dtype=bool)
        self.is_bound = np.isnan(own.value)
        constants = np.array([[each.constant for each in row] for row in self.sides], float)
        self.is_constant = ~np.isnan(constants)
        self.has_same_constant = np.isclose(constants[:, :, None], constants[:, None], 1e-12, 0)
        top, bottom = (Estimates(*(np.expand_dims(e, axis) for e in own)) for axis in (2, 1))
        # Both are sure where both models always give the observed value.
        is_sure = self.has_same_constant & ~np.isnan(top.value + bottom.value)
        self.top, self.bottom = (
            each._replace(low=np.where(is_sure, each.value, each.low)) for each in (top, bottom)
        )

    @classmethod
    def batches(cls, comparisons: Iterable[Comparison]) -> Iterator["Pairwise"]:
        """Yield the comparisons that have two or more models, in order, some at a time."""
        for models, run in groupby(comparisons, lambda each: len(each.by_model)):
            while models > 1 and (some := list(islice(run, MOST_PAIRS // models**2 + 1))):
                yield cls(some)

    @cached_property
    def ratios(self) -> Ratios:
        """Each model's likelihood over each other's."""
        found = ratios(self.top, self.bottom)
        for k, comparison in enumerate(self.comparisons):
            for pair, known in comparison.ratios.items():
                place = k, *map(list(comparison.by_model).index, pair)
                for column, value in zip(
                    found, (*known[:4], *known.logs, known.strength), strict=True
                ):
                    column[place] = value
        return found

    @property
    def is_final(self) -> np.ndarray:
        """Whether more draws would change nothing in each factor."""
        final = np.array([[each.final for each in row] for row in self.sides])
        are_constant = self.is_constant[:, :, None] & self.is_constant[:, None]
        is_hopeless = are_constant & (self.is_bound[:, :, None] == self.is_bound[:, None])
        return final[:, :, None] | final[:, None] | is_hopeless

    def notes(self) -> Iterator[tuple[Note, ...]]:
        """Yield the notes of each comparison's ordered pairs of models."""
        states = (
            self.has_same_constant,
            np.isnan(self.ratios.value),
            np.isnan(self.ratios.log_value),
        )
        flags = np.stack(states, -1)[:, self.is_other]
        for comparison, sides, own in zip(self.comparisons, self.sides, flags, strict=True):
            shared = comparison.notes
            if comparison.fits_no_model:
                shared = (*shared, Note.remark(Code.UNLIKE_ALL))
            # Most pairs have the same notes as another, or none.
            kinds: dict[tuple, int] = {}
            codes = [kinds.setdefault((each.notes, each.constant), len(kinds)) for each in sides]
            made: dict[tuple, tuple[Note, ...]] = {}
            for (j, k), state in zip(permutations(range(len(sides)), 2), own.tolist(), strict=True):
                if (key := (codes[j], codes[k], *state)) not in made:
                    made[key] = _notes(sides[j], sides[k], shared, *state)
                yield made[key]


def _notes(
    top: Likelihood,
    bottom: Likelihood,
    shared: tuple[Note, ...],
    has_same_constant: bool,
    lacks_value: bool,
    lacks_log: bool,
) -> tuple[Note, ...]:
    notes = [*collect([*top.notes, *bottom.notes]), *shared]
    if has_same_constant:
        notes.insert(0, Note.remark(Code.SAME_CONSTANT, value=top.constant))
    if lacks_value and not (notes and lacks_log):
        notes.insert(0, Note.reason(Code.TOO_EXTREME))
    return tuple(dict.fromkeys(notes))
