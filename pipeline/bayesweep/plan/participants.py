"""A study's participants, and the designs on which its simulators run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesweep.data.observed import Observed
from bayesweep.data.patterns import Sources
from bayesweep.data.trials import Trials
from bayesweep.errors import InputError
from bayesweep.study.schema import DataSpec

if TYPE_CHECKING:
    from bayesweep.data.participants import Participant


@dataclass(frozen=True)
class EarlierRun:
    """What a run folder already holds of designs and of imported tables."""

    folder: Path = Path()
    # A column that is added to the table, or made the group, then does not make every design new.
    columns: Sequence[str] | None = None
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of designs, by model
    surveys: Mapping[str, Any] = field(default_factory=dict)  # of imported tables


class Participants(list["Participant"]):
    """The people in a study's tables, in order, with what holds for all of them."""

    def __init__(
        self, spec: DataSpec, sources: Sources, named: Collection[str], earlier: EarlierRun
    ) -> None:
        """Read the tables. `named` are the columns that models name."""
        from bayesweep.data.trial_tables import TrialTables  # only now is pandas needed

        self.earlier = earlier
        self.tables = TrialTables(spec, sources, named, earlier.columns or ())
        self.spec = self.tables.spec
        super().__init__(self.tables.participants)

    @cached_property
    def design_columns(self) -> list[str]:
        """The columns that simulators get as a participant's design."""
        if self.earlier.columns is not None:
            return list(self.earlier.columns)
        names = (name for each in self for name in each.trials.design_columns)
        return [name for name in dict.fromkeys(names) if name != self.spec.group]

    @cached_property
    def designs(self) -> dict[str, Trials]:
        """Each participant's design, with their responses hidden."""
        return {p.name: p.trials.keeping(self.design_columns).blinded() for p in self}

    @cached_property
    def limiting_columns(self) -> list[str]:
        """The design columns that say which responses were on offer."""
        from bayesweep.data.options import limiting_columns

        return limiting_columns([each.trials for each in self])

    def keys_for(self, model: str) -> list[str]:
        """Return the keys of the designs on which a model is simulated.

        Rows are never taken out of a run, so a design stays when its participant has gone.
        """
        own = sorted({each.key for each in self.designs.values()})
        return list(dict.fromkeys([*self.earlier.keys.get(model, ()), *own]))

    @property
    def unsummarised(self) -> list[Observed]:
        """An observed dataset without statistics for each participant."""
        return [Observed(p.name, {}, cautions=p.cautions, group=p.group) for p in self]

    @property
    def faults(self) -> dict[str, InputError]:
        """The error of each column that simulators do not get."""
        faults = {name: fault for p in self for name, fault in p.faults.items()}
        labels = (*self.spec.by, self.spec.group)
        return {name: fault for name, fault in faults.items() if name not in labels}

    @property
    def unreadable(self) -> list[str]:
        """A caution for each of those columns."""
        return [f"simulators do not get the column {n!r}. {why}" for n, why in self.faults.items()]
