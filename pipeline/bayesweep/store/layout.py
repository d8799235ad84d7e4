"""What a store holds and where: models, columns and chunk shapes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from bayesweep.errors import InputError, RunError
from bayesweep.shared_files import read_shared
from bayesweep.simulators.row_batch import PENDING
from bayesweep.store.chunks import ChunkedArray

FORMAT_VERSION = 3  # earlier formats read as they stand. See migration.py for running them

CHUNK_ROWS = 2**16  # half a MB a column: few files, yet cheap for a commit to rewrite
MAX_CHUNK_VALUES = 2**20  # wide statistics get shorter chunks, so that a commit stays cheap


@dataclass(frozen=True)
class ModelLayout:
    """One model's rows, grid points and columns in the store."""

    rows: int
    points: int = 1
    parameters: tuple[str, ...] = ()
    # Empty until the model has given its first dataset.
    statistics: tuple[str, ...] = ()
    # For parameters stored as codes, what each code stands for.
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """The store's models, columns and chunk shapes.

    Models and columns are only ever appended, so an index keeps its meaning.
    """

    seed: int = 0
    software: Mapping[str, str] = field(default_factory=dict)
    models: Mapping[str, ModelLayout] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    statistics: tuple[str, ...] = ()
    chunk_rows: int = CHUNK_ROWS
    # Columns in a chunk: all that there were when the array first had any.
    parameter_width: int = 0
    statistic_width: int = 0

    @classmethod
    def read(cls, store: Path) -> Self:
        """Read the layout from a store's root metadata."""
        path = store / "zarr.json"
        try:
            attributes = json.loads(read_shared(path))["attributes"]
            check_format(attributes["format_version"], store)
            fields = attributes["layout"]
            models = {name: ModelLayout(**_tupled(each)) for name, each in fields["models"].items()}
        except InputError:
            raise
        except (FileNotFoundError, ValueError, KeyError) as error:
            raise RunError(
                f"{path} is damaged or missing ({error}). Restore it from a copy, "
                f"or delete {store} to simulate everything again."
            ) from error
        return cls(attributes["seed"], attributes["software"], **_tupled(fields, models=models))

    def attributes(self) -> dict[str, Any]:
        """Return the layout as the attributes of the store's root."""
        fields = asdict(self)
        return {
            "format_version": FORMAT_VERSION,
            "seed": fields.pop("seed"),
            "software": fields.pop("software"),
            "layout": fields,
        }

    def with_models(self, models: Mapping[str, ModelLayout]) -> Self:
        """Return this layout with these models added, or replaced where they stand."""
        merged = {**self.models, **models}
        parameters = _appended(self.parameters, [each.parameters for each in merged.values()])
        statistics = _appended(self.statistics, [each.statistics for each in merged.values()])
        return replace(
            self,
            models=merged,
            parameters=parameters,
            statistics=statistics,
            parameter_width=self.parameter_width or len(parameters),
            statistic_width=self.statistic_width or len(statistics),
        )

    @property
    def rows(self) -> int:
        """The most rows that any model has."""
        return max((model.rows for model in self.models.values()), default=0)

    def arrays(self, store: Path) -> dict[str, ChunkedArray]:
        """Return the arrays in the order of a commit: status, the only authority, comes last."""
        rows = self.chunk_rows
        return {
            "parameters": self._columns(store / "parameters", self.parameter_width),
            "point": ChunkedArray(store / "point", "<i4", -1, rows),
            "statistics": self._columns(store / "statistics", self.statistic_width),
            "status": ChunkedArray(store / "status", "i1", PENDING, rows),
        }

    def _columns(self, folder: Path, width: int) -> ChunkedArray:
        rows = self.chunk_rows
        while rows * width > MAX_CHUNK_VALUES and rows % 2 == 0:
            rows //= 2
        return ChunkedArray(folder, "<f8", float("nan"), rows, width or 1)

    def columns(self, model: str, array: str) -> list[int]:
        """Return where a model's `parameters` or `statistics` stand in that array."""
        place = {name: column for column, name in enumerate(getattr(self, array))}
        return [place[name] for name in getattr(self.models[model], array)]

    def index(self, model: str) -> int:
        """Return a model's position along the first axis."""
        return list(self.models).index(model)


def check_format(version: int, path: Path) -> None:
    """Refuse a format that is newer than this release."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this bayesweep reads up to "
            f"{FORMAT_VERSION}. It was written by a newer release: upgrade bayesweep."
        )


def _appended(known: tuple[str, ...], groups: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *(name for group in groups for name in group)]))


def _tupled(fields: dict[str, Any], **others: Any) -> dict[str, Any]:
    return fields | {key: tuple(fields[key]) for key in ("parameters", "statistics")} | others
