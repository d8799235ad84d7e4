"""What a reader should know about a result, as data. `report/notes.py` puts it into words."""

from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple


class Severity(Enum):
    """How a note bears on the result that carries it."""

    REMARK = auto()  # the number stands
    CAVEAT = auto()  # it stands, and the note holds for all that comes from the same rows or data
    REASON = auto()  # why there is a bound, or nothing, in place of a number


class Code(Enum):
    """What a note says. No code is stored, so any may be renamed."""

    TEXT = auto()  # words that were made elsewhere, such as a caution in run.json

    # A model's rows.
    NO_ROWS = auto()
    MISSING_POINTS = auto()
    ALL_FAILED = auto()
    NONE_IN_NEW_PRIOR = auto()
    NO_DESIGN = auto()
    PENDING_ROWS = auto()
    FAILED_ROWS = auto()
    SHARED_DRAWS = auto()
    NEW_PRIOR = auto()

    # One statistic.
    NEVER_GIVEN = auto()
    NEVER_REACHED = auto()
    FEW_NEAR = auto()
    NONE_SO_EXTREME = auto()
    UNRESOLVED = auto()  # plain counts near the value disagree with a smooth fit
    FEW_DATASETS = auto()
    POINT_MASS = auto()
    SOME_UNDEFINED = auto()

    # Several statistics, from the prior's rows.
    APPROXIMATE = auto()
    FROM_PRIOR = auto()
    PRIOR_SAYS_MORE = auto()  # than the adaptive rounds beside its rows
    OUTSIDE_ALL = auto()
    FEW_COMPLETE = auto()
    TOO_MANY_STATISTICS = auto()
    FEW_NEAR_STATISTIC = auto()
    FEW_ALIKE = auto()
    UNRESOLVED_STATISTIC = auto()

    # Adaptive rounds of either kind.
    PENDING_ADAPTIVE_ROWS = auto()
    FAILED_ADAPTIVE_ROWS = auto()
    TOO_MANY_FAILED = auto()
    BEYOND_PRIOR = auto()  # the posterior lies further into a prior's tail than rows can go

    # A trialwise model's predictions.
    TRIAL_UNRESOLVED = auto()
    NOT_BY_COPY = auto()
    UNLEARNED = auto()
    NO_PREDICTIONS = auto()
    HELD_OUT_SURPRISE = auto()

    # The rounds of a trialwise model.
    UNCHECKED = auto()
    NO_ROUNDS = auto()  # no row counts yet
    EXPLORATIONS_DISAGREE = auto()  # up to the cap, each found modes that the others had not
    HEAVY_TAIL = auto()  # a few rows hold the weight
    ROUNDS_DISAGREE = auto()
    TOO_NOISY = auto()  # a heavy tail, with as many copies as are allowed
    ALL_ZERO = auto()  # no row gave the responses, though one that was not tried might
    IMPOSSIBLE = auto()  # every row that the model has gives them an exact chance of zero
    UNDERFLOW = auto()  # `likelihood` rounds to zero where the posterior may lie
    BIASED = auto()  # unscored trials tell so much of a hidden state that the copies are too few

    # A population.
    PENDING_POPULATION = auto()
    OTHER_POPULATION = auto()  # the comparison is of other people or priors than were fitted
    POPULATION_MODES = auto()
    POPULATION_HEAVY_TAIL = auto()
    POPULATION_NOT_SMOOTH = auto()  # the evidence still depends on the floor under the spreads
    NULL_UNREACHED = auto()  # the rows or draws do not serve the model without an effect

    # A surrogate likelihood.
    NOT_WHOLE = auto()  # a fraction, where the model gives whole numbers
    CONTRADICTED = auto()  # a statistic follows from the others in the model, but not in the data
    UNDEFINED = auto()  # hardly a row gives all the statistics
    UNREACHED = auto()  # no row came near an observed value
    TOO_FEW_ROWS = auto()
    NOISELESS = auto()  # a statistic is nearly a function of the parameters and other statistics
    REFITS_DISAGREE = auto()
    FOLLOWS_IN_SOME = auto()
    EXACT_IN_SOME = auto()

    # A factor.
    UNLIKE_ALL = auto()
    SAME_CONSTANT = auto()
    TOO_EXTREME = auto()

    # Several observed datasets.
    ONE_MODEL_ASSUMED = auto()
    SOME_IMPOSSIBLE = auto()
    SOME_FACTORS_BOUNDED = auto()
    SOME_EVIDENCE_BOUNDED = auto()

    # A posterior from the prior's rows.
    BEYOND_NEAREST = auto()
    MISCALIBRATED = auto()


class Note(NamedTuple):
    """A code, its severity, and the values that its wording needs. Equal notes are said once."""

    code: Code
    severity: Severity
    items: tuple[tuple[str, Hashable], ...] = ()  # the values, sorted by name

    @classmethod
    def remark(cls, code: Code, **values: Hashable) -> "Note":
        """Return a note on a number that stands."""
        return cls(code, Severity.REMARK).with_values(**values)

    @classmethod
    def caveat(cls, code: Code, **values: Hashable) -> "Note":
        """Return a note on everything that comes from one model's rows, or from one dataset."""
        return cls(code, Severity.CAVEAT).with_values(**values)

    @classmethod
    def reason(cls, code: Code, **values: Hashable) -> "Note":
        """Return a note on why there is no number."""
        return cls(code, Severity.REASON).with_values(**values)

    @property
    def values(self) -> dict[str, Any]:
        """The values, by name."""
        return dict(self.items)

    def with_values(self, **values: Hashable) -> "Note":
        """Return this note with further values, such as names that only the caller knows."""
        return self._replace(items=tuple(sorted((self.values | values).items())))


def collect(notes: Iterable[Note | None]) -> tuple[Note, ...]:
    """Return each note once, in the order given but with the caveats last. Skip any None."""
    distinct = dict.fromkeys(filter(None, notes))
    return tuple(sorted(distinct, key=lambda note: note.severity is Severity.CAVEAT))


def as_caveats(cautions: Iterable[str]) -> tuple[Note, ...]:
    """Return cautions that are already text, such as an observed dataset's, as notes."""
    return tuple(Note.caveat(Code.TEXT, text=each) for each in cautions)
