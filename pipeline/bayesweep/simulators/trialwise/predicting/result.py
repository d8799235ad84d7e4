"""One model's predictions for one participant, as they are stored."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesweep.simulators.trialwise.predicting.quantities import Quantity, names_of

GIVEN = ("past", "all")
SUMMARIES = ("mean", "sd", "low", "high")


class Flag(IntEnum):
    """Why a row has no number, or what qualifies it. The values are stored."""

    NONE = 0
    UNRESOLVED = 1
    MISSHAPEN = 2
    UNLEARNED = 3


@dataclass
class Predictions:
    """What a model says of each trial, the sessions that it played, and their statistics."""

    quantities: list[Quantity] = field(default_factory=list)
    # By quantity, `GIVEN`, trial and `SUMMARIES`.
    values: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 0, 4)))
    flags: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 0)))
    held_out: list[float] = field(default_factory=list)  # a `Score`, if any trial is held out
    # By the name of a response's quantity: each stretch's first and last trial, its real mean, and
    # the central 95% of the plays' means.
    stretches: dict[str, list[list[float]]] = field(default_factory=dict)
    played: np.ndarray = field(default_factory=lambda: np.empty(0))  # a Parquet table's bytes
    statistics: list[str] = field(default_factory=list)  # that `summary` gives
    # By statistic: the real value, and then each play's.
    summarised: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    failures: dict[str, str] = field(default_factory=dict)  # by part: trials, plays or summary

    @property
    def names(self) -> list[str]:
        """The quantities' names."""
        return names_of(self.quantities)

    def plays(self) -> pd.DataFrame:
        """Return the columns that the model and its task set, with a row for each trial played."""
        return pd.read_parquet(io.BytesIO(self.played.tobytes()), use_threads=False)

    def keep_plays(self, played: Mapping[str, np.ndarray]) -> None:
        """Store columns that are shaped (play, trial)."""
        table = pd.DataFrame({name: values.ravel() for name, values in played.items()})
        self.played = np.frombuffer(table.to_parquet(compression="zstd"), np.uint8)

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        plain = json.dumps({name: each for name, each in vars(self).items() if name not in arrays})
        return arrays | {"plain": np.frombuffer(plain.encode(), np.uint8)}

    @classmethod
    def from_stored(cls, stored: Mapping[str, np.ndarray]) -> Self:
        """Return the predictions that `to_stored` gave."""
        given = {**stored, **json.loads(stored["plain"].tobytes())}
        given["quantities"] = [Quantity(*each) for each in given["quantities"]]
        return cls(**{name: each for name, each in given.items() if name != "plain"})

    @classmethod
    def from_format_2(cls, series: list[dict[str, Any]]) -> Self:
        """Return the predictions that format 2 kept in a fit: only means, given the past."""
        found = cls([Quantity("respond", each["response"], each["word"]) for each in series])
        means = np.array([each["predicted"] for each in series], float)
        found.values = np.full((len(series), len(GIVEN), means.shape[1], len(SUMMARIES)), np.nan)
        found.values[:, 0, :, 0], found.flags = means, np.zeros(found.values.shape[:3], np.int8)
        pairs = zip(found.names, series, strict=True)
        found.stretches = {name: each["played"] for name, each in pairs if "played" in each}
        return found
