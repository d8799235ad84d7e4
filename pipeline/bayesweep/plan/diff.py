"""Compares a study with its run folder, and gives each model's fate. It changes no file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Self

from bayesweep.errors import InputError
from bayesweep.plan.model import ModelPlan
from bayesweep.plan.records import imported_record, new_record
from bayesweep.plan.study import Plan
from bayesweep.simulators.code.opened_files import changed_files
from bayesweep.simulators.row_batch import DONE
from bayesweep.store.adaptive import TrialwiseModel, read_adaptive
from bayesweep.store.fit_files import FitFiles
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import ModelRecord, digest, extended
from bayesweep.store.manifest import read_records
from bayesweep.store.simulations import Simulations
from bayesweep.wording import counted, duration

MOST_LISTED = 5  # in a refusal, which must stay short


class Fate(Enum):
    """What becomes of a model's stored rows."""

    NEW = auto()  # it has none, so it may change freely
    KEPT = auto()  # they are the study's, and may be added to
    ACCEPTED = auto()  # the code has changed, but --accept-code-change keeps them
    OUTDATED = auto()  # they are another model's: the run is refused, or --redo sets them aside


@dataclass(frozen=True)
class ModelDiff:
    """One model's stored record beside the one that the study gives it."""

    fate: Fate
    old: ModelRecord | None  # None if the folder lacks the model
    new: ModelRecord | None  # None if the study lacks it
    redefined: list[str] = field(default_factory=list)  # what differs, other than code
    recoded: list[str] = field(default_factory=list)  # what differs in code, or the files it read

    @property
    def is_unchanged(self) -> bool:
        """Whether the folder has the model just as the study gives it, and found no fault in it."""
        return bool(self.old and not (self.old.unsound or self.redefined or self.recoded))

    @property
    def keeps_rows(self) -> bool:
        """Whether it has rows that the run goes on from."""
        return self.fate in (Fate.KEPT, Fate.ACCEPTED)


@dataclass(frozen=True)
class Diff:
    """Each model's fate, by name. A trialwise model that plays alone has one in each dict."""

    folder: RunFolder
    prior_rows: dict[str, ModelDiff]  # and with them any joint rounds
    trialwise: dict[str, ModelDiff]  # of its fits to the participants' trials
    accepts_code: bool

    @classmethod
    def between(
        cls,
        folder: RunFolder,
        plan: Plan,
        draws: Mapping[str, int],
        accept_code_change: bool = False,
        redo: bool = False,
    ) -> Self:
        """Compare the folder with a study whose models are to have so many `draws`.

        With `redo`, rows once kept under new code are outdated too, unless accepted again.
        """

        def compared(
            name: str, old: ModelRecord | None, has_rows: bool, model: ModelPlan | None, count: int
        ) -> ModelDiff:
            new, edits = None, list[str]()
            if model:
                new = new_record(plan, model, count, old)
                if old:  # the files stay under watch, though new code may never run to read them
                    edits, files = changed_files(
                        old.files, model.code.home, bool(plan.study.run_folder)
                    )
                    new = replace(new, files=files)
                if old and redo and old.has_earlier_rows and not accept_code_change:
                    edits.append("some of its rows are from earlier code")
            elif count and name in plan.imported:
                new = imported_record(name, plan.imported[name])
            return _model_diff(name, old, new, edits, has_rows, accept_code_change)

        records, with_rows = read_records(folder), _with_prior_rows(folder)
        names = [name for name in plan.spec.models if name in plan.models or name in plan.imported]
        prior = {
            n: compared(n, records.get(n), n in with_rows, plan.models.get(n), draws.get(n, 1))
            for n in dict.fromkeys([*names, *with_rows])
        }
        stored = TrialwiseModel.among(read_adaptive(folder))
        fitted = [name for name, each in stored.items() if each.has_rows]
        classes = {name: each.model for name, each in plan.trialwise.items()}
        trialwise = {
            n: compared(
                n, stored[n].record if n in stored else None, n in fitted, classes.get(n), 0
            )
            for n in dict.fromkeys([*classes, *fitted])
        }
        return cls(folder, prior, trialwise, accept_code_change)

    @property
    def outdated(self) -> list[str]:
        """The models that have rows which do not belong to the study."""
        return list(dict.fromkeys(name for name, _ in self._outdated()))

    def check(self, redo: bool = False) -> None:
        """Raise InputError if the study cannot go on in this folder."""
        if self.outdated and not redo:
            raise self._refusal()
        for name, each in self.prior_rows.items():
            if each.keeps_rows and each.old and each.new:  # this checks the limit on rows
                points = each.old.points.extended_to(each.new.points)[0]
                extended(each.old, points, each.new.draws, each.old.rows)
            is_same = not (each.redefined or each.recoded or self.accepts_code)
            if each.old and each.old.unsound and is_same:
                raise InputError(
                    f"{name} is as it was when this was found: {each.old.unsound}\n"
                    "If you have mended it outside its Python code, pass --accept-code-change."
                )

    def of_fits(self, name: str) -> ModelDiff | None:
        """Return the diff that decides whether a model's adaptive fits stay."""
        return self.trialwise.get(name) or self.prior_rows.get(name)

    def outdated_fits(self) -> list[FitFiles]:
        """Return the files of the outdated fits, whether or not the study still asks for them."""
        names = (n for n in self.outdated if (own := self.of_fits(n)) and own.fate is Fate.OUTDATED)
        return [FitFiles(self.folder.rounds, digest(name)) for name in names]

    def describe_outdated(self) -> str:
        """Say how many rows are outdated, and what they cost as far as that was recorded."""
        store, names = Simulations.open(self.folder.store), self.outdated
        prior = (name for name, each in self.prior_rows.items() if each.fate is Fate.OUTDATED)
        rows = sum(int(store.counts(name)[DONE]) for name in prior)
        fits = [files.status(name) for files in self.outdated_fits() for name in files.names()]
        listed = ", ".join(names[:MOST_LISTED]) + (", ..." if names[MOST_LISTED:] else "")
        said = f"the {counted(rows + sum(each.done for each in fits), 'row')} of {listed}"
        if seconds := sum(each.seconds for each in fits):
            said += f" (which took {'over ' if rows else ''}{duration(seconds)} of CPU)"
        return said

    def _outdated(self) -> Iterator[tuple[str, ModelDiff]]:
        every = (*self.prior_rows.items(), *self.trialwise.items())
        return ((name, each) for name, each in every if each.fate is Fate.OUTDATED)

    def _refusal(self) -> InputError:
        """Return the error that lists what has changed, and what the user can do."""
        models = [each for _, each in self._outdated()]
        lines = [
            line
            for each in models
            for line in each.redefined + ([] if self.accepts_code else each.recoded)
        ]
        advice = (
            f"Pass --redo to set aside {self.describe_outdated()}, and simulate afresh what the "
            "study still has. All other rows are kept.\nOr undo the change, or use another --out."
        )
        every = (*self.prior_rows.items(), *self.trialwise.items())
        accepted = [n for n, e in every if e.keeps_rows and e.old and e.old.has_earlier_rows]
        if accepted and not self.accepts_code:
            advice += (
                f" --redo also redoes {', '.join(dict.fromkeys(accepted))}, where some rows are "
                "from earlier code, unless you add --accept-code-change."
            )
        if not any(each.redefined for each in models):
            advice += (
                " If the edit changes no result, or only mends a crash, pass --accept-code-change."
            )
        listed = "".join(f"  {line}\n" for line in dict.fromkeys(lines))
        return InputError(
            f"the rows in {self.folder.given} belong to a different study:\n{listed}{advice}"
        )


def _model_diff(
    name: str,
    old: ModelRecord | None,
    new: ModelRecord | None,
    edits: list[str],
    has_rows: bool,
    accepts_code: bool,
) -> ModelDiff:
    """Decide a model's fate. `edits` are the changes to the files that its old code read."""
    if new is None:
        gone = f"models.{name}: is in the run, but not in the study"
        return ModelDiff(Fate.OUTDATED, old, new, [gone])
    if old is None:
        return ModelDiff(Fate.NEW, old, new)
    recoded = [f"models.{name}: {each}" for each in edits[:MOST_LISTED]]
    if old.source != new.source:
        # Several digests are of the simulator, and then of its summary or task.
        part = "" if " + " in old.source + new.source else ".simulator"
        recoded.insert(0, f"models.{name}{part}: its code was {old.source}, now {new.source}")
    found = ModelDiff(Fate.NEW, old, new, _differences(old, new), recoded)
    if not has_rows:
        return found
    if redefined := found.redefined or _lost_points(name, old, new):
        return replace(found, fate=Fate.OUTDATED, redefined=redefined)
    if recoded or old.unsound:
        return replace(found, fate=Fate.OUTDATED if recoded and not accepts_code else Fate.ACCEPTED)
    return replace(found, fate=Fate.KEPT)


def _with_prior_rows(folder: RunFolder) -> list[str]:
    """Return the models that have finished rows from the prior, in the store or in receipts."""
    models = Simulations.open(folder.store).models if folder.store.is_dir() else {}

    def has_rows(name: str, record: ModelRecord) -> bool:
        if record.unsound:
            return any(each["rows"] for each in record.earlier_sources)
        receipts = folder.receipts.glob(f"{record.rows_id(name)}-*")
        return bool(models[name].statistics) or any(receipts)

    return [n for n, record in read_records(folder).items() if n in models and has_rows(n, record)]


def _differences(old: ModelRecord, new: ModelRecord) -> list[str]:
    """Return the changes, other than of code, that would make the old rows mean something else."""

    def shown(meaning: Mapping[str, object], key: str) -> str:
        return json.dumps(meaning[key]) if key in meaning else "not given"

    absent = object()
    return [
        f"{key}: was {shown(old.meaning, key)}, now {shown(new.meaning, key)}"
        for key in old.meaning | new.meaning
        if old.meaning.get(key, absent) != new.meaning.get(key, absent)
    ]


def _lost_points(model: str, old: ModelRecord, new: ModelRecord) -> list[str]:
    """Return a line on the stored grid points that the study no longer has, if there are any."""
    if not len(lost := old.points.extended_to(new.points)[1]):
        return []
    example = old.points.describe(lost[0])
    return [f"models.{model}: {len(lost):,} of its grid points are gone, such as {example}"]
