"""One observed value under every model: its likelihoods, and the factors between them."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from bayesweep.estimates.intervals import UNKNOWN, Estimate, Ratio, ratio
from bayesweep.estimates.notes import Code, Note, Severity, collect
from bayesweep.inference.counts.targets import Target
from bayesweep.inference.prior_rows import Design

ATYPICAL = 0.01  # a p-value below this; 0.05 would flag a sound model on most sets of statistics


class Weighs(IntEnum):
    """What an estimator's evidence is of. The earlier use more of the data, and lead a finding."""

    TRIALS = 0
    STATISTICS = 1  # several together
    STATISTIC = 2
    TAIL = 3  # no likelihood, so it gives no sum, no probabilities and no finding


TOGETHER = Weighs.TRIALS, Weighs.STATISTICS


@dataclass(frozen=True)
class Likelihood:
    """One model's evidence for one observed dataset. All but `estimate` may be left out."""

    estimate: Estimate = UNKNOWN
    notes: tuple[Note, ...] = ()  # the estimate's reason is added to these
    design: Design = ()
    draws: Hashable = ()  # a model's likelihoods with the same value here share their errors
    final: bool = False  # more draws would not give it an estimate
    constant: float | None = None  # the one value that the model gives
    target: Target | None = None  # None where the model has no datasets to offer
    below: float = math.nan  # the share of the model's datasets below the observed value
    p_value: float = math.nan  # the share as far out

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", collect([*self.notes, self.estimate.reason]))

    @property
    def reasons(self) -> tuple[Note, ...]:
        """The notes that say why there is no number."""
        return tuple(note for note in self.notes if note.severity is Severity.REASON)

    @property
    def caveats(self) -> tuple[Note, ...]:
        """The notes that hold for every statistic."""
        return tuple(note for note in self.notes if note.severity is Severity.CAVEAT)

    @property
    def is_approximate(self) -> bool:
        """Whether it comes from a classifier, whose interval is only approximate."""
        return any(note.code is Code.APPROXIMATE for note in self.notes)


@dataclass(frozen=True)
class Comparison:
    """One estimator's likelihoods of one observed value, under every model."""

    observed: str
    statistic: str
    estimator: str
    kind: str  # probability or density
    by_model: dict[str, Likelihood]
    notes: tuple[Note, ...] = ()  # for every model, such as the observed dataset's cautions
    is_relative: bool = False  # the likelihoods share an unknown factor
    is_log_evidence: bool = False  # they are absolute, and are given as logs
    weighs: Weighs = Weighs.STATISTIC  # `find` sets it, from the estimator
    # Any ratios that are better known than either likelihood, by model and against.
    ratios: Mapping[tuple[str, str], Ratio] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str]:
        """The observed dataset and the statistic."""
        return self.observed, self.statistic

    @cached_property
    def is_approximate(self) -> bool:
        """Whether any likelihood comes from a classifier."""
        return any(each.is_approximate for each in self.by_model.values())

    @property
    def fits_no_model(self) -> bool:
        """Whether the observed value is atypical of every model."""
        return all(each.p_value < ATYPICAL for each in self.by_model.values())

    @property
    def is_constant_as_observed(self) -> bool:
        """Whether every model always gives the observed value."""
        sides = self.by_model.values()
        return all(each.constant is not None and not each.estimate.is_bound for each in sides)

    def ratio(self, model: str, against: str) -> Ratio:
        """Return one model's likelihood over another's."""
        top, bottom = self.by_model[model].estimate, self.by_model[against].estimate
        return self.ratios.get((model, against)) or ratio(top, bottom)
