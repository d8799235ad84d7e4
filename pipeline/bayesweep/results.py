"""A run folder as its user sees it. Only `report` runs any of the study's code."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bayesweep.errors import InputError, suggest
from bayesweep.store.folder import RunFolder
from bayesweep.store.manifest import read_points
from bayesweep.store.simulations import Simulations
from bayesweep.store.status import run_status
from bayesweep.study.observed import Observed, observed_from, with_names_of
from bayesweep.study.parameters import Constant, parse_priors
from bayesweep.study.priors import Prior
from bayesweep.study.schema import StudySpec

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bayesweep.comparing import Evidence
    from bayesweep.evidence.question import Question


class Run:
    """The simulations in a run folder. Get one from `bayesweep.run` or `bayesweep.open_run`."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._folder = RunFolder.existing(path)
        self._store = Simulations.open(self._folder.store)
        self._evidence: Evidence | None = None  # the study's own, if the driver has just found it

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def models(self) -> list[str]:
        return list(self._store.models)

    @property
    def simulations(self) -> "xr.Dataset":
        """The store, lazily. Unlike plain `xarray.open_zarr`, it notices a deleted chunk."""
        from bayesweep.store.lazy import lazy_dataset

        return lazy_dataset(self._current_store())

    @property
    def observed(self) -> "pd.DataFrame":
        """A row for each observed dataset, by name: its statistics and its `match` parameters."""
        import pandas as pd

        self._current_store()
        datasets = self._observed()
        names = pd.Index([each.name for each in datasets], name="name")
        return pd.DataFrame([each.design | each.values for each in datasets], index=names)

    def status(self) -> dict[str, Any]:
        """What `bayesweep status --json` prints."""
        return run_status(self._folder)

    def table(self, model: str) -> "pd.DataFrame":
        """A row for each finished dataset: its point, parameters, statistics and status."""
        import pandas as pd

        from bayesweep.store.frames import frames

        return pd.concat(frames(self._current_store(model), model, self._whole_parameters(model)))

    def grid(self, model: str, summary: Literal["mean", "sd", "count"] = "mean") -> "xr.Dataset":
        """Each statistic, summarised over every point's draws, with a dimension for each axis."""
        from bayesweep.store.by_point import grid_dataset

        if summary not in (known := ("mean", "sd", "count")):
            raise InputError(f"there is no summary {summary!r}. {suggest(summary, known)}")
        store = self._current_store(model)
        return grid_dataset(store, model, read_points(self._folder, model), summary)

    def export(self, path: str | PathLike[str]) -> int:
        """Write every finished dataset to a .csv or .parquet file, and return how many."""
        from bayesweep.store.export import export_rows

        store = self._current_store()
        whole = {model: self._whole_parameters(model) for model in store.models}
        return export_rows(store, Path(path).expanduser(), whole)

    def compare(
        self,
        observed: "Mapping[str, Any] | pd.DataFrame | str | PathLike[str] | None" = None,
        *,
        models: Sequence[str] | None = None,
        statistics: Sequence[str] | None = None,
        priors: Mapping[str, Any] | None = None,
        joint: bool | Sequence[str] | None = None,
    ) -> "Evidence":
        """Bayes factors from the stored datasets. The run is not changed.

        `observed` is values by statistic, a DataFrame or a table's path; by default the study's.
        `priors` reweights the draws to other priors, given by "model.parameter".
        `joint` adds the evidence in these statistics together, or with True in all that the models
        share; by default, as the study says.
        """
        from bayesweep.comparing import Evidence
        from bayesweep.evidence.basis import Basis
        from bayesweep.evidence.findings import find

        store = self._current_store()
        question = self._question(observed, models, statistics, priors, joint)
        return Evidence(find(Basis.of(store, question)))

    def report(self) -> Path:
        """Write report.html into the run folder. This runs the study's `panels`."""
        from bayesweep.reporting import write_report

        return write_report(self)

    def __repr__(self) -> str:
        status = self.status()
        counts = ", ".join(f"{status[key]:,} {key}" for key in ("done", "failed", "pending"))
        return f"<Run {str(self._folder.given)!r} of {', '.join(status['models'])}: {counts}>"

    def _repr_html_(self) -> str:
        import pandas as pd

        status = self.status()
        table = pd.DataFrame(status["models"]).T.to_html(escape=True)
        heading = f"<p>Run <code>{escape(str(self._folder.given))}</code>: {status['state']}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}</div>'

    @cached_property
    def _spec(self) -> StudySpec:
        return StudySpec.model_validate(self._folder.record["study"])

    def _current_store(self, model: str | None = None) -> Simulations:
        """The run may have been extended since it was opened, or may still be running."""
        store, record = Simulations.open(self._folder.store), self._folder.read_record()
        if record != self._folder.record:
            vars(self).pop("_spec", None)
        self._store, self._folder.record = store, record
        if model is not None and model not in store.models:
            raise InputError(f"the run has no model {model!r}. {suggest(model, store.models)}")
        return store

    def _observed(self, given: Any = None) -> list[Observed]:
        if given is None:
            observed = [Observed(**each) for each in self._folder.record["observed"]]
        else:
            observed = observed_from(given, self._spec.match)
        return with_names_of(self._store.layout.statistics, observed)

    def _question(
        self,
        observed: Any = None,
        models: Sequence[str] | None = None,
        statistics: Sequence[str] | None = None,
        priors: Mapping[str, Any] | None = None,
        joint: bool | Sequence[str] | None = None,
    ) -> "Question":
        from bayesweep.evidence.question import Question

        simulated = {
            model: {name: each for name, each in spec.parameters.items() if isinstance(each, Prior)}
            for model, spec in self._spec.models.items()
        }
        question = Question(
            observed=self._observed(observed),
            specs=self._spec.statistics,
            priors=simulated,
            new_priors=parse_priors(priors or {}),
            models=[models] if isinstance(models, str) else models,
            statistics=[statistics] if isinstance(statistics, str) else statistics,
            sobol_points={
                model: read_points(self._folder, model)
                for model, priors in simulated.items()
                if priors and self._spec.sampling == "sobol"
            },
        )
        return question.with_joint(joint, self._spec.joint, self._store.models)

    def _whole_parameters(self, model: str) -> set[str]:
        axes = read_points(self._folder, model).axes
        whole = {name for name, axis in axes.items() if axis.array().dtype.kind == "i"}
        for name, each in self._spec.models[model].parameters.items():
            is_small_integer = (
                isinstance(each, Constant) and type(each.value) is int and abs(each.value) < 2**63
            )
            if is_small_integer or (isinstance(each, Prior) and each.discrete):
                whole.add(name)
        return whole


def open_run(path: str | PathLike[str]) -> Run:
    """Open a run folder, finished or not, without running any of its study's code."""
    return Run(path)
