"""What a reader should know about a result, as data. `report/notes.py` puts it into words."""

from collections.abc import Hashable
from enum import Enum, auto
from typing import Any, NamedTuple


class Severity(Enum):
    """How a note bears on the result that carries it."""

    REMARK = auto()  # the number stands
    CAVEAT = auto()  # it stands, and the note holds for all that comes from the same rows
    REASON = auto()  # why there is a bound, or nothing, in place of a number


class Code(Enum):
    """What a note says. No code is stored, so any may be renamed."""

    # Why adaptive rounds of either kind give no number.
    TOO_MANY_FAILED = auto()
    BEYOND_PRIOR = auto()  # the posterior lies further into a prior's tail than rows can go

    # Why the rounds of a trialwise model give none.
    PILOT = auto()  # no row counts yet
    HEAVY_TAIL = auto()  # a few rows hold the weight
    ROUNDS_DISAGREE = auto()
    TOO_NOISY = auto()  # a heavy tail, with as many copies as are allowed
    ALL_ZERO = auto()  # no row gave the responses, though one that was not tried might
    IMPOSSIBLE = auto()  # every row that the model has gives them an exact chance of zero
    UNDERFLOW = auto()  # `likelihood` rounds to zero where the posterior may lie
    BIASED = auto()  # unscored trials tell so much of a hidden state that the copies are too few

    # Why a surrogate likelihood gives none.
    NOT_WHOLE = auto()  # a fraction, where the model gives whole numbers
    CONTRADICTED = auto()  # a statistic follows from the others in the model, but not in the data
    UNDEFINED = auto()  # hardly a row gives all the statistics
    UNREACHED = auto()  # no row came near an observed value
    TOO_FEW_ROWS = auto()
    NOISELESS = auto()  # a statistic is nearly a function of the parameters and other statistics
    REFITS_DISAGREE = auto()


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
        """Return a note on everything that comes from one model's rows."""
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
