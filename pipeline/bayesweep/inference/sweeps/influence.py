"""Sobol's first-order and total indices, from the rows that a run already has."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial import cKDTree
from scipy.special import stdtrit

from bayesweep.inference.sweeps import settings
from bayesweep.inference.sweeps.emulator import Basis, LeastSquares, select_terms, with_tails
from bayesweep.inference.sweeps.sample import SweepSample, SweptParameter, quantile_bins
from bayesweep.waiting import at_step

UNEXPLAINED = "unexplained"
INDICES = [f"{index}{end}" for index in ("first_order", "total") for end in ("", "_low", "_high")]
COLUMNS = ["statistic", "parameter", *INDICES, "note"]


class SweptModel(NamedTuple):
    """A sample of a model's rows, and the indices of some of its statistics."""

    sample: SweepSample
    influence: pd.DataFrame


def influence(sample: SweepSample, statistics: Sequence[str]) -> pd.DataFrame:
    """Return the indices of each statistic and parameter, or a note on why there are none."""
    names, rows = [*(each.name for each in sample.parameters), UNEXPLAINED], []
    obstacle = _obstacle(sample)
    design = None if obstacle else Design.of(sample)
    for name, y in zip(statistics, sample.statistics(statistics), strict=True):
        at_step(f"the statistic {name}")
        found, note = design.indices(y) if design else (None, obstacle)
        values = np.full((len(names), len(INDICES)), np.nan) if found is None else found
        rows += [
            (name, parameter, *own, note) for parameter, own in zip(names, values, strict=True)
        ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _obstacle(sample: SweepSample) -> str:
    """Return why no statistic of the model can have indices, or nothing."""
    if len(sample) < settings.FEWEST_ROWS:
        return f"too few rows have finished ({len(sample)})"
    if not sample.parameters:
        return "no parameter varies"
    if len(sample.parameters) > settings.MOST_PARAMETERS:
        return f"more than {settings.MOST_PARAMETERS} parameters vary"
    if any(np.isnan(each.values).any() for each in sample.parameters):
        return "some rows lack a parameter's value"
    if names := sample.dependent:
        return (
            f"{' and '.join(names[:6])} are dependent, so no share of the variance belongs to one "
            "alone. Sweep independent parameters, such as one and its ratio to the other"
        )
    planned = min(sample.most, sample.record.rows)
    if len(sample) < planned and (len(sample.record.points) > 1 or not sample.priors):
        return "the run is unfinished, and its finished rows may not cover all values evenly"
    return ""


@dataclass(frozen=True)
class Design:
    """Where a sample's rows lie among the parameters."""

    parameters: Sequence[SweptParameter]
    basis: Basis
    point: np.ndarray
    points: int
    unit: np.ndarray  # rows that share a draw of the priors are one unit, and are held out together

    @classmethod
    def of(cls, sample: SweepSample) -> "Design":
        """Return the design of a sample."""
        unit = sample.draw + (0 if sample.shares_draws else sample.point * (sample.draw.max() + 1))
        unit = np.unique(unit, return_inverse=True)[1]
        if sample.has_draws or not sample.draw.any():
            # Every fourth point of a Sobol sequence, or of a grid, covers only a part of the space.
            unit = np.random.default_rng(0).permutation(unit.max() + 1)[unit]
        basis = Basis.of(sample.parameters, int(unit.max()) + 1)
        return cls(sample.parameters, basis, sample.point, len(sample.record.points), unit)

    def indices(self, y: np.ndarray) -> tuple[np.ndarray | None, str]:
        """Return a statistic's `INDICES` for each parameter and the rest, or why it has none."""
        defined = np.isfinite(y)
        missing = f"it failed or is undefined in {np.mean(~defined):.1%} of the rows"
        few = "the points share too few Sobol draws. Add draws, or use `sampling: random`"
        if len(np.unique(self.unit[defined])) < settings.FEWEST_ROWS:
            return None, few if defined.all() else missing
        if np.mean(~defined) > settings.MOST_MISSING and self._explains(defined):
            return None, f"{missing}, depending on the parameters. Give those rows a value"
        y = y[defined] / (np.abs(y[defined]).max() or 1)
        if y.std() < 1e-13:
            return None, "it is constant"
        y = (y - y.mean()) / y.std()
        if np.sum(y**2) ** 2 / np.sum(y**4) < min(settings.FEWEST_TELLING, len(y) / 10):
            return None, "a few extreme rows make most of its variance. Try its log, or more draws"
        found = Decomposition(self, defined, y).indices()
        if not (found[:, [2, 5]] - found[:, [1, 4]]).max() <= settings.WIDEST_INTERVAL:
            return None, "the rows are too few for an emulator to follow it. Add draws"
        return found, "" if defined.all() else f"{missing}, which are left out"

    def _explains(self, defined: np.ndarray) -> bool:
        """Return whether the parameters say which rows have a value."""
        y = (defined - defined.mean()) / defined.std()
        gains = select_terms(self.basis, y).gains()[1:]
        return bool(gains.sum() > settings.SURE_GAIN)


class Decomposition:
    """A standardised statistic's variance, split among the terms of its emulator."""

    def __init__(self, design: Design, rows: np.ndarray, y: np.ndarray) -> None:
        self.design, self.rows, self.y = design, rows, y
        self.basis = design.basis if rows.all() else design.basis[rows]
        self.unit = np.unique(design.unit[rows], return_inverse=True)[1]
        self.fold = self.unit % settings.FOLDS
        self.folds = int(self.fold.max()) + 1
        if self.is_saturated:
            self.fit = LeastSquares(self.basis, self.basis.every_term(), y)
        else:
            self.fit = with_tails(self.basis, select_terms(self.basis, y), y)
        self._cross_validate()

    @cached_property
    def is_saturated(self) -> bool:
        """Whether each point of a small grid has repeats, so that its mean needs no emulator."""
        design = self.design
        cells = math.prod(len(np.unique(each.values)) for each in design.parameters)
        is_whole = cells == np.prod(np.bincount(self.basis.owner) + 1.0) <= settings.MOST_CELLS
        if not (is_whole and all(each.is_grid for each in design.parameters)):
            return False
        pairs = np.unique(design.point[self.rows] * settings.FOLDS + self.fold)
        return bool(np.bincount(pairs // settings.FOLDS, minlength=design.points).min() > 1)

    def _cross_validate(self) -> None:
        """Leave out each fold, for held-out residuals and for the coefficients' variances."""
        fit = self.fit
        self.held_out, self.shifts = np.empty(len(self.y)), np.empty((self.folds, len(fit.terms)))
        variances = np.zeros(len(fit.terms))
        for k, shift in enumerate(self.shifts):
            part, residuals = fit.design[:, self.fold == k], fit.residuals[self.fold == k]
            shift[:] = cho_solve(cho_factor(fit.gram - part @ part.T), part @ residuals)
            self.held_out[self.fold == k] = residuals + shift @ part
            # A fit's own residuals are as much too small as held-out ones are too large.
            variances += shift * cho_solve(fit.factor, part @ residuals)
        self.errors = fit.residuals * self.held_out
        self.shares = fit.coefficients**2 - variances
        self.variance = self.shares[1:].sum() + self.errors.mean()

    def indices(self) -> np.ndarray:
        """Return `INDICES` for each parameter, and then for what is unexplained."""
        owners = [set(self.basis.owner[list(term)].tolist()) for term in self.fit.terms]
        explained, error = self._share(np.array([bool(each) for each in owners]))
        parameters = self.design.parameters
        missed = np.zeros((len(parameters), 3))
        if not self.is_saturated:
            missed[:] = [self._missed_effect(each) for each in parameters]
        added, doubt = missed[:, 0].sum(), np.linalg.norm(missed[:, 1])
        rest, error = max(1 - explained - added, 0), math.hypot(error, doubt)
        misfit = 0 if self.is_saturated else min(rest + error, self._misfit(rest, added))
        found = []
        for k, (own, own_error, more) in enumerate(missed):
            row = []
            alone, among = ([each == {k} for each in owners], [k in each for each in owners])
            for terms, beyond in (alone, more), (among, max(misfit, more)):
                share, half = self._share(np.array(terms))
                share, half = share + own, math.hypot(half, own_error)
                row += [share, share - half, share + half + beyond]
            found.append(row)
        found.append([rest, rest - error, rest + error] * 2)
        return np.clip(np.add(found, np.tile([0, -1, 1], 2) * settings.EXACT_ENOUGH), 0, 1)

    def _share(self, terms: np.ndarray) -> tuple[float, float]:
        """Return some terms' share of the variance, and the half-width of its 95% interval."""
        fit, share = self.fit, self.shares[terms].sum() / self.variance
        weights = np.r_[0, (terms - share)[1:]] * fit.coefficients
        by_row = -share * self.errors
        if any(each.marginal is None for each in self.design.parameters):
            # The rows also say how the parameters are spread, with an error of their own.
            part, whole = (terms * fit.coefficients) @ fit.design, self.y - fit.residuals
            by_row = by_row + part * (2 * whole - part) - share * whole**2
        moves = 2 * self.shifts @ weights + np.bincount(self.fold, by_row - by_row.mean()) / len(
            by_row
        )
        error = stdtrit(self.folds - 1, 0.975) * np.linalg.norm(moves) / self.variance
        return float(share), float(error)

    def _missed_effect(self, parameter: SweptParameter) -> tuple[float, float, float]:
        """Return the share that the residuals' means have along a parameter, as at a step.

        With it come the half-width of its interval, and how much more may lie in finer detail.
        """
        values, residuals = parameter.values[self.rows], self.held_out
        if not parameter.is_grid:  # rows that share a draw would share the other priors' misfit
            sizes = np.bincount(self.unit)
            values, residuals = (np.bincount(self.unit, e) / sizes for e in (values, residuals))
        counts = [max(len(values) // size, 2) for size in settings.BIN_ROWS]
        found = [_between(residuals, quantile_bins(values, each)) for each in counts]
        shares, errors = np.transpose(found) / self.variance
        if not (is_clear := shares > settings.CLEAR_EFFECT * errors).any():
            return 0.0, 0.0, max(shares[0], 0) + 2 * errors[0]
        best = np.argmax(np.where(is_clear, shares - errors, -1))
        finer = max(shares[-1] - shares[min(best, len(shares) - 2)], 0)
        return shares[best], 2 * errors[best], finer

    def _misfit(self, rest: float, added: float) -> float:
        """Return how much of the unexplained share may be the emulator's misfit, and no noise."""
        if rest < settings.LEAST_MISFIT:
            return 1.0
        shared = settings.LEFT_PER_FALL * (self._shared_by_neighbours() - added)
        return max(self._still_to_learn(), shared, settings.LEAST_MISFIT)

    def _still_to_learn(self) -> float:
        """Return what more rows would explain, judged by how much worse a quarter of them do."""
        few = np.random.default_rng(0).permutation(self.unit.max() + 1)[self.unit] % 4 == 0
        smaller = select_terms(self.basis[few], self.y[few])
        errors = self.y[~few] - smaller.coefficients @ self.basis[~few].at(smaller.terms)
        fall = np.mean(errors**2 - self.held_out[~few] ** 2)
        return float(settings.LEFT_PER_FALL * fall / self.variance)

    def _shared_by_neighbours(self) -> float:
        """Return the share that each residual has in common with the nearest.

        Noise has none. This finds structure that no number of the emulator's terms would follow.
        """
        return max(self._common_share(places) for places in self._projections())

    def _projections(self) -> Iterator[np.ndarray]:
        """Yield the rows' ranks in ever more of the parameters, from those that matter most."""
        ranks = self.basis.columns[self.basis.degree == 1]
        weight = np.zeros(len(ranks))
        for term, share in zip(self.fit.terms, self.shares, strict=True):
            weight[self.basis.owner[list(term)]] += share
        order = np.argsort(-weight, kind="stable")
        for count in sorted({min(each, len(ranks)) for each in settings.NEIGHBOUR_DIMENSIONS}):
            yield ranks[order[:count]].T

    def _common_share(self, places: np.ndarray) -> float:
        jitter = np.random.default_rng(0).normal(0, 1e-6, places.shape)  # breaks a grid's ties
        nearest = cKDTree(places + jitter).query(places + jitter, [2], eps=0.5)[1][:, 0]
        products = self.held_out * self.held_out[nearest]
        common, error = products.mean(), products.std() * math.sqrt(2 / len(products))
        return float(common / self.variance) if common > 3 * error else 0.0


def _between(values: np.ndarray, bins: np.ndarray) -> tuple[float, float]:
    """Return the mean square of the bins' true means, and its standard error if they are all 0."""
    others = np.maximum(np.bincount(bins) - 1, 1)
    sums, squares, fourths = (np.bincount(bins, values**power) for power in (1, 2, 4))
    variance = np.sum(2 * (squares**2 - fourths) / others**2).clip(0)
    return np.sum((sums**2 - squares) / others) / len(values), math.sqrt(variance) / len(values)
