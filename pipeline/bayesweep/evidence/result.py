"""The evidence that a comparison returns."""

from collections.abc import Callable
from functools import cached_property

import pandas as pd

from bayesweep.evidence.checks.basis import Basis
from bayesweep.evidence.checks.fit import fit_table
from bayesweep.evidence.checks.joint import joint_comparisons
from bayesweep.evidence.checks.posterior import Posterior, find_posteriors, posterior_table
from bayesweep.evidence.checks.recovery import CALIBRATION_COLUMNS, Recovery, find_recovery
from bayesweep.evidence.comparison import Comparison
from bayesweep.evidence.curves import Curve
from bayesweep.evidence.graph import Scheduler
from bayesweep.evidence.overall import overall_table
from bayesweep.evidence.overview import Overview
from bayesweep.evidence.probabilities import probability_table

FACTOR_COLUMNS = ["observed", "statistic", "estimator", "model", "against"]
FACTOR_COLUMNS += ["bayes_factor", "low", "high", "note"]
LIKELIHOOD_COLUMNS = ["observed", "statistic", "estimator", "model", "kind"]
LIKELIHOOD_COLUMNS += ["likelihood", "low", "high", "datasets", "note"]
DECISIVE = 100  # on Jeffreys' scale


class Evidence:
    """Bayes factors, the likelihoods behind them, and each model's distribution of each statistic.

    `curves` holds the distributions by (model, statistic). `effective_draws` says how many equally
    weighted datasets each model's usable rows are worth. The rest is computed when first read.
    """

    def __init__(
        self,
        comparisons: list[Comparison],
        curves: dict[tuple[str, str], Curve],
        effective_draws: dict[str, float],
        overviews: dict[str, Overview],
        find_sensitivity: Callable[[Scheduler], pd.DataFrame],
        basis: Basis,
    ) -> None:
        self._basis = basis
        self._comparisons = comparisons
        self._overviews = overviews
        self._find_sensitivity = find_sensitivity
        self.curves = curves
        self.effective_draws = effective_draws

    @cached_property
    def bayes_factors(self) -> pd.DataFrame:
        """A row for each ordered pair of models. A bound has NaN for its `bayes_factor`."""
        rows = [
            (each.observed, each.statistic, each.estimator, model, against, *ratio[:3], note)
            for each in self._comparisons + self._joint
            for model, against, ratio, note, _ in each.factors()
        ]
        return _table(rows, FACTOR_COLUMNS, numbers=["bayes_factor", "low", "high"])

    @cached_property
    def likelihoods(self) -> pd.DataFrame:
        """Each model's density or probability of each observed value."""
        rows = []
        for each in self._comparisons:
            for model, likelihood in each.by_model.items():
                value, low, high, datasets, floor, ceiling = likelihood.estimate
                names = each.observed, each.statistic, each.estimator, model, each.kind
                note = "; ".join((*likelihood.notes, *likelihood.caveats))
                rows.append((*names, value, low * floor, high * ceiling, datasets, note))
        return _table(rows, LIKELIHOOD_COLUMNS, numbers=["likelihood", "low", "high", "datasets"])

    @cached_property
    def overall(self) -> pd.DataFrame:
        """Log factors summed over the observed datasets; empty unless there are several."""
        return overall_table(self._comparisons + self._joint)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """Density factors with one parameter of `model` held between `start` and `stop`.

        It reads the store again, and covers the first five observed datasets.
        """
        return self._find_sensitivity(self._basis.scheduler)

    @cached_property
    def model_probabilities(self) -> pd.DataFrame:
        """Each model's posterior probability, if the compared ones were equally likely before."""
        return probability_table(self._comparisons + self._joint)

    @cached_property
    def fit(self) -> pd.DataFrame:
        """Where the observed values fall among each model's datasets, singly and jointly."""
        return fit_table(self._basis)

    @cached_property
    def recovery(self) -> Recovery | None:
        """How well the statistics tell the models apart. None without datasets of two models."""
        return find_recovery(self._basis)

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        """The parameters of each model's datasets nearest to the first 100 observed ones."""
        return posterior_table(self._posteriors)

    @cached_property
    def _posteriors(self) -> list[Posterior]:
        return find_posteriors(self._basis)

    @cached_property
    def _joint(self) -> list[Comparison]:
        return joint_comparisons(self._basis) if self._basis.question.joint else []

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


def finish_on_workers(evidence: Evidence, checks: bool) -> None:
    """Read the store for all that will be shown, and let go of the scheduler, which may close."""
    if evidence._comparisons:
        _ = evidence.bayes_factors, evidence.fit
        if checks:
            _ = evidence.recovery, evidence.sensitivity, evidence.posteriors
    evidence._basis.scheduler = None


def tables_of(evidence: Evidence) -> dict[str, pd.DataFrame]:
    """Every result, by the name of its file. None is left out, so none outlives its comparison."""
    names = "bayes_factors likelihoods overall model_probabilities fit sensitivity posteriors"
    tables = {name: getattr(evidence, name) for name in names.split()}
    confusion = pd.DataFrame(columns=["simulated", "chosen", "share"])
    calibration = pd.DataFrame(columns=CALIBRATION_COLUMNS)
    if recovery := evidence.recovery:
        confusion = recovery.confusion.stack().rename("share").reset_index()
        calibration = recovery.calibration
    return tables | {"confusion": confusion, "calibration": calibration}


def settled(evidence: Evidence, ratio: float) -> bool:
    """Whether each factor's interval is within `ratio` either way, or is a decisive bound.

    What more draws cannot mend is left aside: a constant statistic, an impossible observed value,
    a design that was not simulated, and the widening for failed rows. So are joint factors,
    whose intervals are approximate.
    """
    return bool(evidence._comparisons) and all(
        final or factor.imprecision <= ratio or factor.strength >= DECISIVE
        for comparison in evidence._comparisons
        for _, _, factor, _, final in comparison.factors()
    )


def _table(rows: list[tuple], columns: list[str], numbers: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(numbers, float))
