"""A population as it is stored: each person's rounds within it, and one file for the whole."""

import io
import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesweep.shared_files import read_shared
from bayesweep.store.adaptive import AdaptiveModel, TrialwiseModel
from bayesweep.store.files import sync, write_atomically
from bayesweep.store.identity import digest
from bayesweep.store.packs import ZIP_FAULTS

FEWEST_ROWS = 50  # that a person counts as pending before their first round
_PLAIN = "plain"  # the array that holds all other values, as JSON


@dataclass(frozen=True)
class PopulationModel(TrialwiseModel):
    """A trialwise model's rows within its population, which depend on who else is in the study.

    They share their packs with its one-by-one fits, and so are set aside with them.
    """

    @classmethod
    def of(cls, model: TrialwiseModel) -> Self:
        """Return the model with a key of their own for each person.

        People with equal trials must not share rows, or their errors would add up.
        """
        keys, seen = {}, dict[str, int]()
        for name, key in model.keys.items():
            seen[key] = seen.get(key, 0) + 1
            keys[name] = f"{key}.{seen[key]}"
        own = cls(*(getattr(model, each.name) for each in fields(model)))
        return replace(own, keys=keys, rows=FEWEST_ROWS)

    @classmethod
    def having(cls, models: dict[str, AdaptiveModel]) -> dict[str, Self]:
        """Return one for each of these models that has a population."""
        found = TrialwiseModel.among(models).items()
        return {name: cls.of(each) for name, each in found if each.population}

    @cached_property
    def fit_id(self) -> str:
        """The start of its fits' file names."""
        return f"{self.record.fit_id(self.name, True, self.resolutions)}-population"

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides the population's result."""
        assert self.population is not None
        return digest([self.fit_id, self.code_id, self.keys, self.population.to_json()], 16)

    def read(self) -> dict[str, Any]:
        """Return what `write` stored. It is empty if it is damaged, or of another population."""
        try:
            with np.load(io.BytesIO(read_shared(self.files.population))) as stored:
                plain = json.loads(bytes(stored[_PLAIN]))
                if plain.pop("identity") != self.identity:
                    return {}
                return plain | {name: stored[name] for name in stored if name != _PLAIN}
        except (FileNotFoundError, *ZIP_FAULTS):
            return {}

    def write(self, values: dict[str, Any]) -> None:
        """Store how far the population's fit has got, or its result, as arrays and plain values."""
        arrays: dict[str, Any] = {k: v for k, v in values.items() if isinstance(v, np.ndarray)}
        plain = {k: v for k, v in values.items() if k not in arrays} | {"identity": self.identity}
        arrays[_PLAIN] = np.frombuffer(json.dumps(plain).encode(), np.uint8)
        np.savez(content := io.BytesIO(), **arrays)
        write_atomically(self.files.population, content.getvalue())
        sync(self.folder)

    @property
    def has_result(self) -> bool:
        """Whether the fit of the whole population has ended."""
        return "log_evidence" in self.read()
