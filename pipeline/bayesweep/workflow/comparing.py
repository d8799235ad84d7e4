"""The evidence as users get it."""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np
import pandas as pd

from bayesweep.errors import InputError, suggest
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.inference.checks.recovery import CALIBRATION_COLUMNS, Recovery
from bayesweep.inference.findings import Findings
from bayesweep.inference.population import FittedPopulation
from bayesweep.report.notes import join_notes, word, word_all
from bayesweep.workflow.trial_results import play_frames, trial_frames

if TYPE_CHECKING:
    import xarray as xr

DRAWS = 4000
SAVED_TOGETHER = 100  # observed datasets, whose draws take 3 MB a parameter
MAX_HELD_ROWS = 2 * 10**7  # of a table of trials or plays in memory
MAX_DRAWS = 10**7  # of a posterior: far more than any holds, and still little memory


class Evidence:
    """Bayes factors, the likelihoods behind them, and each model's distribution of each statistic.

    `curves` holds the distributions by (model, statistic). `effective_draws` says how many equally
    weighted datasets each model's usable rows are worth. `model_probabilities` start from the
    models' weights. The checks read the store again when they are first asked for.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.curves = findings.curves
        self.effective_draws = {m: each.effective for m, each in findings.overviews.items()}
        self.model_probabilities = join_notes(findings.probabilities)

    @cached_property
    def bayes_factors(self) -> pd.DataFrame:
        """A row for each ordered pair of models. A bound has NaN for its `bayes_factor`."""
        return join_notes(self._findings.factors)

    @cached_property
    def likelihoods(self) -> pd.DataFrame:
        """Each model's density or probability of each observed value."""
        return join_notes(self._findings.likelihoods)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """Log factors summed over the observed datasets; empty unless there are several."""
        return join_notes(self._findings.overall)

    @cached_property
    def log_evidence(self) -> pd.DataFrame:
        """The natural log of each model's evidence, where an estimator finds it by itself."""
        return join_notes(self._findings.log_evidence)

    @cached_property
    def group(self) -> pd.DataFrame:
        """How frequent each model is among the observed datasets; empty without several."""
        return join_notes(self._findings.group)

    @cached_property
    def population_evidence(self) -> pd.DataFrame:
        """The natural log of each model's evidence as a population; empty without `population`."""
        return join_notes(self._findings.populations.evidence)

    @cached_property
    def population_factors(self) -> pd.DataFrame:
        """The log factor of each model's population over each other's."""
        return join_notes(self._findings.populations.factors)

    @cached_property
    def population(self) -> pd.DataFrame:
        """Each parameter's median, centre, spread and effects, with each effect's factor."""
        return join_notes(self._findings.populations.table)

    @property
    def population_sensitivity(self) -> pd.DataFrame:
        """Each effect's log factor under other values of `effect_sd`."""
        return self._findings.populations.sensitivity

    @property
    def sensitivity(self) -> pd.DataFrame:
        """The factors with one parameter of `model` held between `start` and `stop`."""
        return self._findings.checks.sensitivity

    @property
    def fit(self) -> pd.DataFrame:
        """Where the observed values fall among each model's datasets, singly and jointly."""
        return self._findings.checks.fit

    @property
    def recovery(self) -> Recovery | None:
        """How well the statistics tell the models apart. None without datasets of two models."""
        return self._findings.checks.recovery

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        """A summary of each parameter, for each observed dataset and model."""
        return join_notes(self._findings.posteriors)

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Each model's log predictive score of each participant's `held_out` trials."""
        return join_notes(self._findings.predictions.held_out)

    @property
    def play_checks(self) -> pd.DataFrame:
        """Each statistic of `summary`: the real value, among those of a model's own plays."""
        return self._findings.predictions.checks

    def trials(self, model: str, observed: str | int | None = None) -> pd.DataFrame:
        """Return what a model recorded and predicted at each trial, for one participant or all.

        `given` is `past` for filtered values, and `all` for smoothed ones.
        """
        return _held(trial_frames(self._findings, model, self._people(observed)), "trials")

    def plays(self, model: str, observed: str | int | None = None) -> pd.DataFrame:
        """Return the sessions that a model played from its posterior, as a table like the data."""
        return _held(play_frames(self._findings, model, self._people(observed)), "plays")

    def _people(self, observed: str | int | None) -> list[str]:
        return [] if observed is None else [observed_named(self._findings, observed)]

    def posterior(
        self,
        model: str,
        observed: str | int | None = None,
        draws: int = DRAWS,
        population: bool = False,
        log_likelihood: bool = False,
    ) -> "xr.DataTree":
        """Return equally weighted draws of a model's parameters, as ArviZ expects them.

        `observed` names the dataset, if there are several. The draws repeat stored rows: the
        attribute `effective_draws` says how many independent ones they are worth. With
        `population` they are that participant's within the population or, if none is named, the
        population's medians, centres, spreads and effects. `log_likelihood` adds each trial's, for
        LOO, by running the model's code.
        """
        found = self._findings.checks.posteriors
        if model not in found.models:
            raise InputError(f"no compared model is {model!r}. {suggest(model, found.models)}")
        if not isinstance(draws, Integral) or not 1 <= draws <= MAX_DRAWS:
            raise InputError(f"draws: must be a whole number from 1 to {MAX_DRAWS:,}")
        weighted = self._draws(model, observed, population)
        tree = weighted.tree(draws)
        if log_likelihood:
            import xarray as xr

            from bayesweep.workflow.pointwise import pointwise

            fitted = self._findings.request.selected_trialwise.get(model)
            if not fitted or (population and observed is None):
                raise InputError("log_likelihood: is for one participant's trialwise model")
            name = observed_named(self._findings, observed)
            trials, logs = pointwise(fitted, name, weighted.resampled(draws))
            own = {"_".join(fitted.responses): (("chain", "draw", "trial"), logs)}
            places = {key: tree.posterior[key] for key in ("chain", "draw")} | {"trial": trials}
            tree["log_likelihood"] = xr.Dataset(own, places)
        return tree

    def _draws(self, model: str, observed: str | int | None, population: bool) -> WeightedDraws:
        if population:
            fitted = population_of(self._findings, model)
            if observed is None:
                return fitted.draws()
            name = observed_named(self._findings, observed)
            return fitted.draws_of(fitted.population.people.index(name))
        name, found = observed_named(self._findings, observed), self._findings.checks.posteriors
        if not (weighted := found.of(name, model)):
            own = (c.by_model.get(model) for c in self._findings.comparisons if c.observed == name)
            reasons = [note for each in own if each for note in each.reasons]
            reasons += found.reasons(name, model)
            why = (
                word(reasons[-1]) if reasons else "no parameter varies, or it has too few datasets"
            )
            raise InputError(f"there is no posterior of {model} for {name!r}: {why}")
        return weighted

    def __repr__(self) -> str:
        return self.bayes_factors.to_string(
            index=False, na_rep="", float_format="{:.3g}".format, max_rows=60, max_colwidth=60
        )

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self.bayes_factors.to_html(
                index=False, escape=True, na_rep="", float_format="{:.3g}".format, max_rows=200
            )
        # Jupyter would typeset whatever stands between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'


def findings_of(evidence: Evidence) -> Findings:
    """Return the findings behind what `run.compare()` gave, and refuse anything else."""
    if not isinstance(evidence, Evidence):
        raise InputError(f"give what `run.compare()` returns, not a {type(evidence).__name__}")
    return evidence._findings  # noqa: SLF001


def population_of(findings: Findings, model: str) -> FittedPopulation:
    """Return a model's population, or raise an InputError that says why it has no posterior."""
    if not (fitted := findings.populations.by_model.get(model)):
        raise InputError(f"{model!r} was not fitted as a population: that takes `population: true`")
    if not fitted.has_posterior:
        why = word_all(fitted.notes) or "no parameter varies"
        raise InputError(f"the population of {model} has no posterior: {why}")
    return fitted


def observed_named(findings: Findings, given: str | int | None) -> str:
    """Return the name of the observed dataset that is meant, or raise an InputError."""
    names = [each.name for each in findings.request.observed]
    if given is None and len(names) != 1:
        many = f"name one of the {len(names):,} datasets" if names else "nothing was observed"
        raise InputError(f"observed: {many}")
    if given is not None and str(given) not in names:
        raise InputError(f"observed: no dataset is named {given!r}. {suggest(given, names)}")
    return names[0] if given is None else str(given)


def _held(frames: Iterable[pd.DataFrame], table: str) -> pd.DataFrame:
    """Return the participants' tables as one, unless that would fill the memory."""
    held, rows = [], 0
    for frame in frames:
        held.append(frame)
        if (rows := rows + len(frame)) > MAX_HELD_ROWS and len(held) > 1:
            raise InputError(
                f"everyone's {table} have over {MAX_HELD_ROWS:,} rows. Name one participant, or "
                f"write them to a file with `run.export(path, table={table!r})`"
            )
    columns = dict.fromkeys(name for each in sorted(held, key=len)[::-1] for name in each)
    return pd.concat(held, ignore_index=True)[[*columns]]


def write_posteriors(evidence: Evidence, path: Path) -> None:
    """Write a Zarr node for each model, as `posterior` gives it, with the datasets side by side."""
    import xarray as xr

    found, store = (
        findings_of(evidence).checks.posteriors,
        {"consolidated": False, "zarr_format": 3},
    )
    xr.DataTree().to_zarr(path, mode="w", **store)  # type: ignore[call-overload]
    names, begun = list(found.table.observed.unique()), set()
    for start, model in product(range(0, len(names), SAVED_TOGETHER), found.models):
        some = names[start : start + SAVED_TOGETHER]
        if sets := {n: each.dataset(DRAWS) for n in some if (each := found.of(n, model))}:
            together = xr.concat(sets.values(), "observed", join="outer", combine_attrs="drop")
            worth = [each.effective_draws for each in sets.values()]
            together = together.assign_coords(
                observed=np.array(list(sets), object), effective_draws=("observed", worth)
            )
            how = {"append_dim": "observed"} if model in begun else {"mode": "a"}
            together = together.transpose("chain", "draw", ...)
            together.to_zarr(path, group=f"{_node(model)}/posterior", **how, **store)  # type: ignore[call-overload]
            begun.add(model)


def population_draws(evidence: Evidence) -> "xr.DataTree":
    """Return a node for each model's population, as `posterior` gives it."""
    import xarray as xr

    found = findings_of(evidence).populations.with_posterior.items()
    nodes = {f"{_node(model)}/posterior": each.draws().dataset(DRAWS) for model, each in found}
    return xr.DataTree.from_dict(nodes)


def _node(model: str) -> str:
    """Return a model's name as that of a node, which becomes a folder's."""
    return quote(model, safe="").replace(".", "%2E").replace("__", "%5F_")


def tables_of(evidence: Evidence) -> dict[str, pd.DataFrame]:
    """Return every result by the name of its file, even if empty, so that no old file stays."""
    names = "bayes_factors likelihoods overall model_probabilities fit sensitivity posteriors"
    names += " group log_evidence"
    if any(each.population for each in findings_of(evidence).request.trialwise.values()):
        names += " population population_evidence population_factors population_sensitivity"
    if findings_of(evidence).request.trialwise:
        names += " held_out play_checks"
    tables = {name: getattr(evidence, name) for name in names.split()}
    confusion = pd.DataFrame(columns=["simulated", "chosen", "share"])
    calibration = pd.DataFrame(columns=CALIBRATION_COLUMNS)
    if recovery := evidence.recovery:
        confusion = recovery.confusion.stack().rename("share").reset_index()
        calibration = recovery.calibration
    return tables | {"confusion": confusion, "calibration": calibration}
