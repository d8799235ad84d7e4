"""Raw data that a run was not made for, put through its `summary` without simulating."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any

from bayesweep.data.observed import Observed, listed, names_of, without
from bayesweep.data.raw_form import RawForm
from bayesweep.errors import InputError
from bayesweep.simulators.cohort import Cohort, files_matching
from bayesweep.simulators.functions import Functions
from bayesweep.simulators.inputs import Inputs
from bayesweep.store.folder import RunFolder
from bayesweep.store.trials import data_notes, earlier_designs
from bayesweep.study.definition import Definition
from bayesweep.study.problems import under
from bayesweep.study.schema import StudySpec
from bayesweep.workflow.real_data import from_files, from_participants


def summarised_for(
    folder: RunFolder, spec: StudySpec, designs: Collection[str], data: Any, exclude: Any
) -> list[Observed]:
    """`data` is a table, a pattern or several, to be read as the study reads its own."""
    given = [data] if isinstance(data, str | PathLike) else data
    if not isinstance(given, list | tuple) or not given:
        raise InputError("data: give the path of a table, a pattern, or a list of them")
    if spec.summary is None or "form" not in (notes := data_notes(folder)):
        raise InputError(
            f"{folder.given} does not know how to summarise raw data. Run its study with `data` "
            "and a `summary` first; rows that it already has are not simulated again."
        )
    with under("data"):
        paths = [Path(each).expanduser() for each in files_matching([*map(str, given)], Path())]
    with under("summary"):
        code = Functions(Inputs(Definition.read(folder.path))).find(spec.summary, ("summary",)).code
    form = RawForm.from_json(notes["form"])
    with code.loaded() as summary:
        if isinstance(spec.data, list):
            return without(exclude, list(from_files(paths, summary, form, spec.match)))
        # The study's own exclusions name its own participants, and others may share those names.
        reading = spec.data.model_copy(update={"exclude": names_of(exclude)})
        with under("data"):
            cohort = Cohort(reading, paths, spec.match, earlier_designs(folder), is_other=True)
        if designs and (new := [n for n, own in cohort.designs.items() if own.key not in designs]):
            raise InputError(
                f"the run has no simulations on the design of {listed(new)}. A design includes "
                "which responses are missing. Add the table to the study's `data`, and run it "
                "again: only what is new is simulated."
            )
        return list(from_participants(cohort, summary, form, spec.match, bool(designs)))
