"""A model whose rows come from a table, in place of a simulator."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from bayesweep.data.observed import Observed, listed
from bayesweep.errors import suggest
from bayesweep.plan.inputs import InputFile
from bayesweep.study.problems import Problem
from bayesweep.study.schema import ImportSpec, StudySpec


@dataclass(frozen=True)
class ImportedPlan:
    """An imported model's table, and what a pass over it found."""

    file: InputFile
    spec: ImportSpec
    rows: int
    statistics: Sequence[str]
    left_out: dict[str, list[str]]  # cautions about its table, under a key for all who share that

    @property
    def parameters(self) -> tuple[str, ...]:
        """The parameters' names, in the store's order."""
        return tuple(sorted(set(self.spec.parameters)))

    @property
    def stored_bytes(self) -> int:
        """The size of its rows in the store."""
        return 8 * self.rows * (len(self.parameters) + len(self.statistics))

    @property
    def meaning(self) -> dict[str, Any]:
        """All that decides its rows, as run.json records it."""
        return _meaning(self.file, self.spec)

    @property
    def survey(self) -> dict[str, Any]:
        """What the pass found, which the run keeps so as to resume without reading the table."""
        return {json.dumps(self.meaning): [self.rows, self.statistics]} | self.left_out

    def cautions(self, name: str, observed: Sequence[Observed]) -> Iterator[str]:
        """Yield cautions about what is left out of the table, and what it lacks."""
        yield from chain(*self.left_out.values())
        own = {each.casefold() for each in self.statistics}
        wanted = dict.fromkeys(key for each in observed for key in each.values)
        if lacking := [key for key in wanted if key.casefold() not in own]:
            yield (
                f"the rows of {name} in {self.file.path.name} have no statistic {listed(lacking)}, "
                f"and are weighed only on the others. {suggest(lacking[0], self.statistics):.200}"
            ).rstrip(".")


def plan_imports(
    study: StudySpec, files: Mapping[str, InputFile], surveyed: Mapping[str, Any]
) -> dict[str, ImportedPlan]:
    """Return the plan of each imported model.

    `surveyed` is what an earlier run found. Models that share a table share a pass over it.
    """
    specs = {name: each.imported for name, each in study.models.items() if each.imported}
    known, plans = dict(surveyed), {}
    keys = {name: json.dumps(_meaning(files[name], spec)) for name, spec in specs.items()}
    for name, spec in specs.items():
        for position, matched in enumerate(study.match):
            if matched not in spec.parameters:
                message = (
                    f"the imported model {name!r} must list {matched!r} among its `parameters`"
                )
                raise Problem(message, "match", position)
        alike = {
            other: own for other, own in specs.items() if files[other].digest == files[name].digest
        }
        if (together := json.dumps(sorted(keys[each] for each in alike))) not in known:
            from bayesweep.data.imported import survey  # only now are Arrow and pandas needed

            found, known[together] = survey(files[name].path, alike)
            known = {keys[each]: own for each, own in found.items()} | known
        rows, statistics = known[keys[name]]
        plans[name] = ImportedPlan(files[name], spec, rows, statistics, {together: known[together]})
    return plans


def _meaning(file: InputFile, spec: ImportSpec) -> dict[str, Any]:
    return {
        "file content": file.digest,
        "where": spec.where and " ".join(spec.where.split()),
        "parameters": sorted(set(spec.parameters)),
    }
