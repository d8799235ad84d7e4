"""A run folder as its user sees it. Opening it runs none of its study's code."""

from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesweep.errors import InputError, suggest
from bayesweep.store.folder import RunFolder
from bayesweep.waiting import waiting
from bayesweep.workflow.status import run_status
from bayesweep.workflow.stored_run import StoredRun

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bayesweep.workflow.comparing import Evidence


class Run:
    """The simulations in a run folder. Get one from `bayesweep.run` or `bayesweep.open_run`."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._folder = RunFolder.existing(path)
        StoredRun(path)  # refuses a damaged store now; each use opens it again, as it may grow

    @property
    def path(self) -> Path:
        """The run folder."""
        return self._folder.path

    @property
    def models(self) -> list[str]:
        """The names of the run's models."""
        return StoredRun(self.path).models

    @property
    def simulations(self) -> "xr.Dataset":
        """The store, lazily. Unlike plain `xarray.open_zarr`, it notices a deleted chunk."""
        from bayesweep.store.lazy import lazy_dataset

        return lazy_dataset(StoredRun(self.path).store)

    @property
    def observed(self) -> "pd.DataFrame":
        """A row for each observed dataset, by name: its statistics and its `match` parameters."""
        import pandas as pd

        datasets = StoredRun(self.path).observed()
        names = pd.Index([each.name for each in datasets], name="name")
        return pd.DataFrame([each.design | each.values for each in datasets], index=names)

    def status(self) -> dict[str, Any]:
        """Return what `bayesweep status --json` prints."""
        return run_status(self._folder)

    def table(self, model: str) -> "pd.DataFrame":
        """Return a row for each finished dataset: its point, parameters, statistics and status."""
        import pandas as pd

        from bayesweep.store.adaptive_rows import adaptive_frames
        from bayesweep.store.frames import frames

        run = StoredRun(self.path, model)
        if model not in run.store.models:
            return pd.concat(adaptive_frames(run.trialwise[model])).set_index("row")
        return pd.concat(frames(run.store, model, run.whole_parameters(model)))

    def grid(self, model: str, summary: str | float = "mean") -> "xr.Dataset":
        """Summarise each statistic over every point's draws, with a dimension for each axis.

        `summary` is mean, sd, count or median, or a quantile's level, such as 0.95.
        """
        from bayesweep.store.by_point import grid_dataset

        is_level = isinstance(summary, int | float) and 0 <= summary <= 1
        if summary not in (known := ("mean", "sd", "count", "median")) and not is_level:
            advice = f"{suggest(summary, known)} A quantile is a number from 0 to 1."
            raise InputError(f"there is no summary {summary!r}. {advice}")
        run = StoredRun(self.path, model)
        return grid_dataset(
            run.store, model, run.points(model), 0.5 if summary == "median" else summary
        )

    def influence(
        self, model: str, statistics: str | Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """Return Sobol's first-order and total indices, for these statistics or for all.

        Where the rows cannot give them they are NaN, and `note` says why.
        """
        from bayesweep.inference.sweeps.influence import influence
        from bayesweep.workflow.sweeps import columns_of, varied_sample

        run = StoredRun(self.path, model)
        with waiting("Finding which parameters matter"):
            return influence(varied_sample(run, model), columns_of(run, model, statistics))

    def sweep(
        self,
        model: str,
        statistic: str,
        x: str,
        y: str | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """Return a statistic's mean, sd and quantiles in bins of `x` and `y`, as in `plots.sweep`.

        `at` holds other parameters at values.
        """
        from bayesweep.workflow.sweeps import effect_table

        by = list(dict.fromkeys(filter(None, [x, y])))
        return effect_table(StoredRun(self.path, model), model, statistic, by, at or {})

    def export(self, path: str | PathLike[str], table: str = "rows") -> int:
        """Write a table of all models to a .csv or .parquet file, and return how many rows it has.

        It is the finished `rows`, or what `compare().trials` or `compare().plays` gives.
        """
        from bayesweep.store.export import export_frames, export_rows

        if table not in (known := ("rows", "trials", "plays")):
            raise InputError(f"there is no table {table!r}. {suggest(table, known)}")
        run = StoredRun(self.path)
        if table != "rows":
            from bayesweep.workflow.trial_results import frames_of_all

            return export_frames(
                Path(path).expanduser(), partial(frames_of_all, run.findings(), table)
            )
        whole = {model: run.whole_parameters(model) for model in run.store.models}
        return export_rows(run.store, Path(path).expanduser(), whole, run.adaptive)

    def compare(
        self,
        observed: "Mapping[str, Any] | pd.DataFrame | str | PathLike[str] | None" = None,
        *,
        models: Sequence[str] | None = None,
        statistics: Sequence[str] | None = None,
        priors: Mapping[str, Any] | None = None,
        joint: bool | Sequence[str] | None = None,
        data: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
        exclude: Sequence[str | int] = (),
    ) -> "Evidence":
        """Return Bayes factors from the stored datasets. The run is not changed.

        `observed` is values by statistic, a DataFrame or a table's path; by default the study's.
        `priors` reweights the draws to other priors, given by "model.parameter" or "*.parameter".
        `joint` adds the evidence in these statistics together, or with True in all that the models
        share; by default, as the study says. `data` is other raw data, which goes through the
        study's `summary`. `exclude` names datasets to leave out.
        """
        from bayesweep.workflow.comparing import Evidence

        asked = {"models": models, "statistics": statistics, "priors": priors, "joint": joint}
        return Evidence(
            StoredRun(self.path).findings(observed=observed, data=data, exclude=exclude, **asked)
        )

    def report(self) -> Path:
        """Write report.html into the run folder. This runs the study's `panels`."""
        from bayesweep.workflow.reporting import write_report

        return write_report(StoredRun(self.path), self)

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


def open_run(path: str | PathLike[str]) -> Run:
    """Open a run folder, finished or not, without running any of its study's code."""
    return Run(path)
