"""Prior draws that were made elsewhere: which rows and columns of a table are a model's."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from bayesweep.data.large_table import LargeTable, TableBatch
from bayesweep.data.observed import listed
from bayesweep.study.limits import MAX_ROWS, MAX_STATISTICS
from bayesweep.study.problems import Problem, under
from bayesweep.study.schema import ImportSpec
from bayesweep.study.where import evaluate_where, names_in
from bayesweep.wording import counted

MOST_WORDS = 1000  # of a column, that are kept to find a slip in `where`


def survey(
    path: Path, specs: Mapping[str, ImportSpec]
) -> tuple[dict[str, tuple[int, list[str]]], list[str]]:
    """Check a table in one pass, for all the models that take rows from it.

    Returns each one's count of rows and its statistics, and cautions about what none of them takes.
    """
    first = ("models", next(iter(specs)), "imported", "file")
    with under(*first):
        table = _opened(path, specs)
    surveys = {model: _Survey(table, model, spec) for model, spec in specs.items()}
    deciding = dict.fromkeys(name for spec in specs.values() for name in _deciding(table, spec))
    unclaimed, example = 0, ""
    for batch, numbers in _converted(table, first):
        is_left = ~np.any([each.add(batch, numbers) for each in surveys.values()], axis=0)
        if is_left.any() and not unclaimed:
            row = int(is_left.argmax())
            cells = ((name, batch.values(name).tolist()[row]) for name in deciding)
            said = " and ".join(
                f"{n} is {'empty' if v is None or v != v else repr(v)}" for n, v in cells
            )
            example = f"{table.unit} {batch.places[row]}, where {said:.120}"
        unclaimed += int(is_left.sum())
    conditions = " ".join(spec.where or "" for spec in specs.values())
    named = {word[1:-1] for word in re.findall(r"""'[^']*'|"[^"]*\"""", conditions)}
    found = {model: each.found(named) for model, each in surveys.items()}
    used = {*deciding, *(name for spec in specs.values() for name in spec.parameters)}
    cautions = []
    for kind, names in ("hold no numbers", table.words), ("are its index", table.row_names):
        if own := [name for name in table.names if name in names and name not in used]:
            cautions.append(f"these columns of {path.name} {kind}, and are left out: {listed(own)}")
    if unclaimed:
        rows = counted(unclaimed, "row")
        cautions.append(f"no model's `where` keeps {rows} of {path.name} (first: {example})")
    return found, cautions


def imported_rows(
    path: Path, specs: Mapping[str, ImportSpec], statistics: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, int, TableBatch]]:
    """Yield the models' rows in the table's order: the model, the first row's number, a batch."""
    table, starts = _opened(path, specs), dict.fromkeys(specs, 0)
    table.numeric.update(*statistics.values())
    for batch in table:
        for model, spec in specs.items():
            if len(own := batch[_kept(batch, spec)]):
                yield model, starts[model], own
                starts[model] += len(own)


def _opened(path: Path, specs: Mapping[str, ImportSpec]) -> LargeTable:
    required = [name for spec in specs.values() for name in spec.parameters]
    named = [name for spec in specs.values() for name in names_in(spec.where or "")]
    return LargeTable(path, required, [name for name in named if name not in ("true", "false")])


def _converted(
    table: LargeTable, key: tuple[str, ...]
) -> Iterator[tuple[TableBatch, dict[str, np.ndarray]]]:
    with under(*key):
        for batch in table:
            found = {name: batch.numbers(name) for name in table.names}
            yield batch, {name: values for name, values in found.items() if values is not None}


def _deciding(table: LargeTable, spec: ImportSpec) -> list[str]:
    return [name for name in names_in(spec.where or "") if name in table.names]


def _kept(batch: TableBatch, spec: ImportSpec) -> np.ndarray:
    if spec.where is None:
        return np.ones(len(batch), bool)
    table = batch.table
    columns = dict.fromkeys(table.names, np.array(np.nan))  # for the advice on a slip
    columns |= {name: batch.values(name) for name in _deciding(table, spec)}
    try:
        kept = evaluate_where(spec.where, columns, of_rows=True, may_lack_words=True)
    except Problem:  # a column that has had only gaps so far may be one of numbers after all
        columns |= dict.fromkeys(columns.keys() - table.numeric - table.words, np.array(np.nan))
        kept = evaluate_where(spec.where, columns, of_rows=True, may_lack_words=True)
    return np.broadcast_to(kept, len(batch))


class _Survey:
    """What one pass over a table finds out about one model's rows."""

    def __init__(self, table: LargeTable, model: str, spec: ImportSpec) -> None:
        self._table, self._spec, self._key = table, spec, ("models", model, "imported")
        self._rows = 0
        self._filled: set[str] = set()  # the columns with a number in some row of the model
        # Of the columns in `where`: their values in the whole table, and in the model's rows.
        self._seen: dict[str, set] = {name: set() for name in _deciding(table, spec)}
        self._own: dict[str, set] = {name: set() for name in self._seen}

    def add(self, batch: TableBatch, numbers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return which rows of a batch are the model's. Refuse a parameter that is not finite."""
        with under(*self._key, "where"):
            kept = _kept(batch, self._spec)
        for name, seen in self._seen.items():
            values = batch.values(name)
            if len(seen) <= MOST_WORDS:
                seen.update(values[values == values].tolist())
            if len(self._own[name]) < 2:
                self._own[name].update(values[kept].tolist())
        self._rows += int(kept.sum())
        unfilled = numbers.keys() - self._filled
        self._filled |= {name for name in unfilled if not np.isnan(numbers[name][kept]).all()}
        for name in self._spec.parameters:
            is_wrong = kept & ~np.isfinite(numbers.get(name, np.nan))
            if is_wrong.any():
                fault = "has no finite value" if name in numbers else "holds words, not numbers"
                advice = "" if self._spec.where else " If the row is another model's, add `where`."
                place = batch.place(int(is_wrong.argmax()))
                raise Problem(f"{place}: {name!r} {fault}.{advice}", *self._key, "parameters")
        return kept

    def found(self, named: set[str]) -> tuple[int, list[str]]:
        """Return the model's count of rows and its statistics, once the whole table is read.

        `named` are the words in the `where` of any model of the table.
        """
        table, spec = self._table, self._spec
        with under(*self._key):
            self._check_where()
            self._check_spellings(named)
            if table.first_gap and not (spec.where or spec.parameters):
                raise Problem(
                    f"{table.path}, line {table.first_gap}: is empty. Delete it or, if it is a "
                    "dataset whose statistics are all undefined, write NA for them",
                    "file",
                )
            # A column that only tells this model's rows from the others' is no statistic.
            labels = {name for name, own in self._own.items() if len(own) == 1}
            kept = self._filled - labels - {*spec.parameters, *table.row_names}
            if not 1 <= len(kept) <= MAX_STATISTICS:
                raise Problem(
                    f"{table.path} has {len(kept):,} columns of numbers besides the parameters, "
                    f"and must have from 1 to {MAX_STATISTICS:,} statistics",
                    "file",
                )
            if self._rows > MAX_ROWS:
                raise Problem(f"{table.path} has more than the limit of {MAX_ROWS:,} rows", "file")
        return self._rows, [name for name in table.names if name in kept]

    def _check_where(self) -> None:
        """Refuse a `where` that keeps no row, or that names a word which is in no row at all."""
        if self._spec.where is None:
            return
        if all(0 < len(seen) <= MOST_WORDS for seen in self._seen.values()):
            columns = {}
            for name, seen in self._seen.items():
                kind = float if name in self._table.numeric else object
                values = [each for each in seen if kind is object or isinstance(each, float)]
                columns[name] = np.resize(np.array(sorted(values, key=str), kind), MOST_WORDS)
            with under("where"):
                evaluate_where(self._spec.where, columns, of_rows=True)
        if not self._rows:
            raise Problem(f"keeps no row of {self._table.path}", "where")

    def _check_spellings(self, named: set[str]) -> None:
        meant = {_folded(word): word for word in named}
        for name, seen in self._seen.items():
            for word in sorted(each for each in seen - named if isinstance(each, str)):
                if twin := meant.get(_folded(word)):
                    raise Problem(
                        f"some rows have {word!r} in place of {twin!r}. Spell them alike or, if "
                        f"they are another model's, add: and {name} != {word!r}",
                        "where",
                    )


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".")
