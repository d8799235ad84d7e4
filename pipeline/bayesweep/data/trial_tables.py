"""From long tables of trials to participants, as a study's `data` describes them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesweep.data import names as naming
from bayesweep.data.conditions import rows_meeting
from bayesweep.data.observed import listed
from bayesweep.data.order import check_order, sorted_rows
from bayesweep.data.participants import EVERYONE, EXCLUDE, Participant
from bayesweep.data.patterns import Sources
from bayesweep.data.people import People
from bayesweep.data.pruning import pruned
from bayesweep.data.sheets import Sheet, read_sheet, with_gaps
from bayesweep.data.table_files import EmptyTable
from bayesweep.data.table_values import GAPS, MISSING, Column
from bayesweep.data.tables import as_argument
from bayesweep.errors import InputError, suggest
from bayesweep.study.limits import MAX_OBSERVED
from bayesweep.study.problems import Problem, under
from bayesweep.study.schema import DataSpec
from bayesweep.study.where import names_in


class TrialTables:
    """A study's tables, read and checked.

    Models name the columns in `named`. Headers match those, `wanted`, `spec` and each other in
    any letter case.
    """

    def __init__(
        self, spec: DataSpec, sources: Sources, named: Collection[str], wanted: Collection[str] = ()
    ) -> None:
        self._sources = sources
        self._arguments = {*named, *spec.by, *spec.responses, *spec.outcomes}
        self.spec = spec = spec.renamed(self._spelled)
        self._labels = [*spec.by, *filter(None, [spec.group])]
        conditions = names_in(" ".join(filter(None, [spec.where, spec.scored, spec.held_out])))
        own = [*(spec.order or ()), *(spec.missing if isinstance(spec.missing, dict) else ())]
        # The columns that the study or a model names.
        self.named = [*self._labels, *spec.responses, *spec.outcomes, *named, *own]
        self.named += map(self._spelled, conditions)
        self.empty: list[Path] = []  # abandoned sessions
        self.cautions: list[str] = []
        self.lacks_responses = False  # some table is only a design
        self._known = dict.fromkeys(sources.recorded.exclude if sources.recorded else ())
        asked = [*self.named, *wanted]
        self._people = sources.people and People(sources.people, spec.by, asked, self._labels)
        self._sheets = {sheet.path: sheet for sheet in self._read(asked)}
        if self.lacks_responses:  # so that a model plays every trial, though none was answered
            self.spec = spec.model_copy(update={"no_response": "weigh"})
        self._names = {path: self._names_in(sheet) for path, sheet in self._sheets.items()}
        self._check_names_given(own)
        self._kept: dict[Path, np.ndarray] = {}  # the rows that are trials
        self.participants = self._participants(self._trials())  # in order of appearance
        _check_groups(self.participants)
        if not sources.is_checked:
            check_order(self.participants, named)
        if self._people:
            self.cautions += self._people.cautions(self._known)
            self._check_people(self._people, named)

    def pruned(self, path: Path, used: Collection[str] | None, separator: str) -> bytes:
        """Return a file's `used` columns, or all, without the rows of people not in the study."""
        if self._people and path == self._sources.people:
            present = {name for own in self._names.values() for name in pd.unique(own)}
            kept = self._people.names.isin(present - {*self.spec.exclude})
            sheet = self._people.sheet.rows(kept)
            return pruned(sheet, used, self.spec, np.ones(kept.sum(), bool), separator)
        if not self.has_rows(path):
            return b""
        kept = self._are_included(path)
        sheet = self._sheets[path].rows(kept)
        return pruned(sheet, used, self.spec, self._kept[path][kept], separator)

    def has_rows(self, path: Path) -> bool:
        """Return whether a file has trials of anyone who is not excluded."""
        return path in self._sheets and bool(self._are_included(path).any())

    def _are_included(self, path: Path) -> np.ndarray:
        return ~pd.Index(self._names[path]).isin(self.spec.exclude)

    def _spelled(self, name: str) -> str:
        """Return a header such as Probe.ACC as Probe_ACC, if a model or the study names it so."""
        is_argument = not name.isidentifier() and as_argument(name) in self._arguments
        return as_argument(name) if is_argument else name

    def _read(self, asked: list[str]) -> Iterator[Sheet]:
        spec, paths = self.spec, list(self._sources.files)
        if not spec.by:
            if not self._sources.is_checked:
                naming.check_one_file_each(paths)
            self._file_names = dict(zip(paths, naming.file_names(paths), strict=True))
        required = [*self._labels]
        if not self._sources.may_lack_responses:
            required += [*spec.responses, *spec.outcomes]
        if self._people:
            asked = [*asked, *self._people.sheet.columns]
            required = [n for n in required if n in spec.by or n not in self._people.sheet.columns]
        for path, cells in self._sources.files.items():
            try:
                sheet = read_sheet(path, required, asked, self._labels, cells)
            except EmptyTable:
                if len(self.empty) == len(paths) - 1:
                    raise
                self.empty.append(path)
                self._known |= dict.fromkeys(self._owners(path) or [path.stem])
            except InputError:
                # A session that broke off may lack columns, which is no fault if it is left out.
                if not (owners := self._owners(path)) or not {*owners} <= {*spec.exclude}:
                    raise
                self._known |= dict.fromkeys(owners)
            else:
                asked = list(dict.fromkeys([*asked, *sheet.columns]))
                yield self._with_responses(sheet)
        if self.empty:
            files = listed(_shortly(path, paths) for path in self.empty)
            self.cautions.append(f"these files have no trials, and are left out: {files}")

    def _with_responses(self, sheet: Sheet) -> Sheet:
        """Return a design with empty columns for any responses and outcomes that it lacks."""
        spec, columns, lines = self.spec, dict(sheet.columns), sheet.lines.tolist()
        for name in [*spec.responses, *spec.outcomes] if self._sources.may_lack_responses else ():
            if name not in columns or GAPS.issuperset(columns[name].cells):
                columns[name] = Column(sheet.path, name, [""] * len(lines), lines)
                self.lacks_responses |= name in spec.responses
        return replace(sheet, columns=columns)

    def _owners(self, path: Path) -> list[str]:
        """Return whose file it is, as far as that can be told when it cannot be read as a whole."""
        by, cells = self.spec.by, self._sources.files[path]
        if not by:
            return [self._file_names[path]]
        if all(name in cells for name in by):
            return ["_".join(cells[name] for name in by)]
        with suppress(InputError):
            return [*filter(None, pd.unique(self._names_in(read_sheet(path, by, (), by, cells))))]
        return []

    def _names_in(self, sheet: Sheet) -> np.ndarray:
        if self.spec.by:
            return naming.row_names(sheet, self.spec.by)
        return np.full(len(sheet.lines), self._file_names[sheet.path], object)

    def _check_names_given(self, columns: Sequence[str]) -> None:
        """Refuse an unknown participant under `exclude`, or column under `order` or `missing`."""
        spec, recorded = self.spec, self._sources.recorded
        present = dict.fromkeys(n for own in self._names.values() for n in pd.unique(own) if n)
        for name in recorded.exclude if recorded else ():
            if name not in spec.exclude and name not in present:
                raise Problem(
                    f"the run folder keeps no rows of {name!r}, who was excluded. To bring them "
                    "back, run the study on your own tables",
                    "exclude",
                )
        self._known |= present
        listed_people = self._people.names if self._people else ()
        for position, name in enumerate(spec.exclude):
            if name not in self._known and name not in listed_people:
                advice = suggest(name, self._known)
                raise Problem(f"there is no dataset {name!r}. {advice:.200}", "exclude", position)
        self._known |= dict.fromkeys(spec.exclude)
        if not any(map(self.has_rows, self._sheets)):
            raise Problem("leaves no dataset", "exclude")
        sheets = [*self._sheets.values(), *([self._people.sheet] if self._people else [])]
        headers = dict.fromkeys(name for sheet in sheets for name in sheet.columns)
        for name in (name for name in columns if name not in headers):
            key = "order" if name in (spec.order or ()) else "missing"
            raise Problem(f"there is no column {name!r}. {suggest(name, headers):.200}", key)

    def _meeting(
        self, key: str, sheets: Sequence[Sheet], wanted: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        # A run folder's copy lacks the rows of excluded people, and so any word that only they had.
        is_same = getattr(self._sources.recorded, key, None) == getattr(self.spec, key)
        may_lack_words = self._sources.is_other or is_same
        return rows_meeting(self.spec, key, sheets, wanted, self._spelled, may_lack_words)

    def _trials(self) -> list[tuple[Sheet, np.ndarray, np.ndarray]]:
        """Return the rows that are trials, by file, with their names.

        A last array has two rows: which are scored, and which are held out.
        """
        spec, sheets = self.spec, list(self._sheets.values())
        if self._people:
            sheets = [self._people.joined(s, self._names[s.path], self.named) for s in sheets]
        included = [self._are_included(sheet.path) for sheet in sheets]
        self._kept = dict(zip(self._sheets, self._meeting("where", sheets, included), strict=True))
        names = {
            sheet.rows(kept): self._names[sheet.path][kept]
            for sheet, kept in zip(sheets, self._kept.values(), strict=True)
            if kept.any()
        }
        if not names:
            raise Problem("leaves no dataset", "exclude")
        if spec.by:
            for sheet in names:
                naming.check_cells(sheet, spec.by, "drop the row with `where`")
            naming.check_spelling(names, spec.by)
        self._note_lost({name for own in names.values() for name in pd.unique(own)})
        scored = self._meeting("scored", [*names], [np.ones(len(n), bool) for n in names.values()])
        held = self._meeting("held_out", [*names], scored) if spec.held_out else None
        held = held or [np.zeros_like(each) for each in scored]
        return [
            (with_gaps(sheet, spec), own, np.array([is_scored & ~is_held, is_held]))
            for (sheet, own), is_scored, is_held in zip(names.items(), scored, held, strict=True)
        ]

    def _note_lost(self, left: Collection[str]) -> None:
        """Name those whom `where` removes whole, unless it selects by name or group."""
        spec = self.spec
        lost: dict[str, None] = {}
        conditioned = {*map(self._spelled, names_in(spec.where or ""))}
        for path, sheet in self._sheets.items():
            names = self._names[path]
            is_named = np.all([sheet.columns[n].text("") != "" for n in spec.by], axis=0)
            own = names[self._are_included(path) & is_named]
            lost |= dict.fromkeys(name for name in pd.unique(own) if name not in left)
        if lost and not conditioned <= {*self._labels}:
            self.cautions.append(f"`where` keeps no trial of {listed(lost)}, so they are left out")
        if self._people:
            # A condition on a column that someone lacks would drop them for want of a row.
            needs_row = bool(conditioned & self._people.sheet.columns.keys() - {*spec.by})
            self._people.check_listed(
                [(sheet, self._names[path]) for path, sheet in self._sheets.items()],
                {*left, *lost} if needs_row else {*left},
            )

    def _participants(
        self, trials: Sequence[tuple[Sheet, np.ndarray, np.ndarray]]
    ) -> list[Participant]:
        spec, parts, scored = self.spec, defaultdict(list), defaultdict(list)
        for sheet, own, is_scored in trials:
            self.cautions += sheet.cautions
            codes, names = pd.factorize(own)
            places = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
            for name, rows in zip(names, places, strict=True):
                parts[name].append((sheet, rows))
                scored[name].append(is_scored[:, rows])
        if len(parts) > MAX_OBSERVED:
            limit = f"past the limit of {MAX_OBSERVED:,}"
            raise Problem(f"gives {len(parts):,} datasets, {limit}", "by")
        people, by_path = [], {*spec.by} <= {*self._sources.path_columns}
        for name, own_parts in parts.items():
            is_scored, is_held = np.hstack(scored[name])
            as_read = np.arange(len(is_scored))
            person = Participant(name, "", own_parts, as_read, is_scored, spec, by_path)
            if is_held.any() and not is_scored.any():
                where = f"{name!r} ({person.place(0)})"
                raise Problem(f"leaves no row of {where} to fit. {EXCLUDE}", "held_out")
            if not is_scored.any():
                raise Problem(f"keeps no row of {name!r} ({person.place(0)}). {EXCLUDE}", "scored")
            group = _group(person, spec.group) if spec.group else ""
            order = sorted_rows(person, spec.order) if spec.order else person.order
            person = replace(person, group=group, order=order, scored=is_scored[order])
            people.append(replace(person, held_out=is_held[order]) if spec.held_out else person)
        return people

    def _check_people(self, people: People, named: Collection[str]) -> None:
        """Refuse a faulty cell in the columns of `people` that models name.

        A word among ages shows only beside the others' ages, and not in one person's file.
        """
        present = people.names.isin([person.name for person in self.participants])
        sheet = with_gaps(people.sheet.rows(present), self.spec)
        with under("people"):
            for name in (n for n in named if n in sheet.columns and n not in self._labels):
                sheet.columns[name].values(GAPS)


def _shortly(path: Path, paths: Sequence[Path]) -> str:
    """Return a file's name, with its folder if another has the same name."""
    is_unique = sum(each.name == path.name for each in paths) == 1
    return path.name if is_unique else f"{path.parent.name}/{path.name}"


def _check_groups(people: Sequence[Participant]) -> None:
    """Refuse two spellings of one group, as Control and control. Genotypes Aa and aa are two."""
    seen: dict[str, Participant] = {}
    for person in (each for each in people if len(each.group) > 2):
        if (first := seen.setdefault(naming.loosely(person.group), person)).group != person.group:
            raise Problem(
                f"{person.name!r} is in {person.group!r}, but {first.name!r} is in "
                f"{first.group!r}. If that is one group, spell it alike. If not, rename one",
                "group",
            )


def _group(person: Participant, column: str) -> str:
    """Return a participant's group, whose label may stand on only some of their rows."""
    cells = person.cells(column)
    labels = [label for label in pd.unique(cells) if label not in MISSING]

    def place(label: str) -> str:
        sheet, row = person.row_of(int(np.argmax(cells == label)))
        return sheet.columns[column].place(row)  # which may be in the table of people

    if not labels:
        raise Problem(f"{place(cells[0])}: {person.name!r} has none", "group")
    if len(labels) > 1:
        by = ", ".join([column, *person.spec.by])
        advice = f" If these are two people, say `by: [{by}]`" if person.spec.by else ""
        change = f"{person.name!r} changes from {labels[0]!r} to {labels[1]!r}.{advice}"
        raise Problem(f"{place(labels[1])}: {change}", "group")
    if labels[0] == EVERYONE:
        advice = "stands for everyone. Use another label"
        raise Problem(f"{place(EVERYONE)}: {EVERYONE!r} {advice}", "group")
    return str(labels[0])
