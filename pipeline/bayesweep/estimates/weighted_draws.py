"""One model's posterior for one observed dataset, by whatever route it was found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import TYPE_CHECKING

import numpy as np

from bayesweep.estimates.notes import Note
from bayesweep.estimates.weights import Weights

if TYPE_CHECKING:
    import xarray as xr

CHAINS = 4  # ArviZ's diagnostics expect several
DIMENSIONS = "chain", "draw", "observed"  # a parameter of such a name gets an underscore


@dataclass(frozen=True)
class WeightedDraws:
    """A posterior as weighted values of its parameters, with draws from its prior."""

    parameters: Mapping[str, np.ndarray]  # those that vary; words are text or objects
    weights: np.ndarray
    prior: Mapping[str, np.ndarray]  # values of each, to set the posterior beside
    prior_weights: np.ndarray | None = None  # None where those are equally weighted
    is_approximate: bool = False  # from a regression on the datasets nearest to the observed one
    # By parameter, how often 95% intervals held the true value of held-out datasets.
    coverage: Mapping[str, float] = field(default_factory=dict)
    reasons: tuple[Note, ...] = ()  # why the draws cannot be trusted, and so give no numbers
    worth: float | None = None  # in independent draws, if these already repeat one another

    @property
    def effective(self) -> float:
        """The number of independent draws that these are worth."""
        return self.worth or Weights(self.weights).effective

    def summaries(self) -> Iterator[tuple]:
        """Yield each parameter's row for the table of posteriors, from its name on.

        A parameter made of words gets a row for each word, whose mean is its probability.
        """
        for name, values in self.parameters.items():
            prior = self.prior[name]
            trust = self.effective, self.coverage.get(name, np.nan), self.reasons
            if self.reasons:
                yield name, *[np.nan] * 6, *trust
                continue
            if values.dtype.kind in "iuf":
                ends = np.quantile(
                    values, [0.025, 0.5, 0.975], weights=self.weights, method="inverted_cdf"
                )
                spread = _moments(prior, self.prior_weights)[1]
                yield name, *_moments(values, self.weights), *ends, spread, *trust
                continue
            for word in self.words(name):
                moments = _moments(values == word, self.weights)
                spread = _moments(prior == word, self.prior_weights)[1]
                yield f"{name}={word}", *moments, *[np.nan] * 3, spread, *trust

    def words(self, name: str) -> list[str]:
        """Return the words that a parameter takes, in its prior or its posterior."""
        return list(dict.fromkeys([*self.prior[name].tolist(), *self.parameters[name].tolist()]))

    def resampled(self, draws: int) -> dict[str, np.ndarray]:
        """Return equally weighted draws of each parameter, shaped (chain, draw).

        No more rows are drawn than these are worth, and the repeats of a row stand together, as a
        Markov chain's would. Otherwise they would pass for independent draws in any diagnostic.
        """
        rng, weights = np.random.default_rng(0), Weights(self.weights)
        rows = weights.resample(min(draws, max(round(self.effective), 1)), rng)
        codes = [np.unique(each[rows], return_inverse=True)[1] for each in self.parameters.values()]
        kinds = np.unique([np.zeros_like(rows), *codes], axis=1, return_inverse=True)[1].ravel()
        rows = rows[np.argsort(rng.permutation(len(rows))[kinds], kind="stable")]
        chains = next(each for each in (CHAINS, 2, 1) if draws % each == 0)
        rows = rows[np.arange(draws) * len(rows) // draws].reshape(chains, -1)
        return {name: values[rows] for name, values in self.parameters.items()}

    def tree(self, draws: int) -> "xr.DataTree":
        """Return `dataset` as the posterior group of an ArviZ tree."""
        import xarray as xr

        return xr.DataTree.from_dict({"posterior": self.dataset(draws)})

    def dataset(self, draws: int) -> "xr.Dataset":
        """Return the `resampled` draws as ArviZ expects them, with a 0 or 1 for each word."""
        import xarray as xr

        columns, coordinates = {}, {}
        for name, values in self.resampled(draws).items():
            own = f"{name}_" if name in DIMENSIONS else name
            if values.dtype.kind not in "iuf":
                words = sorted(self.words(name), key=str)
                values = np.stack([values == word for word in words], -1).astype(np.int8)
                coordinates[f"{own}_dim_0"] = np.array([*map(str, words)], object)
            columns[own] = values
            coordinates |= zip(DIMENSIONS, map(np.arange, values.shape[:2]), strict=False)
        attributes = {"inference_library": "bayesweep", "effective_draws": self.effective}
        return xr.Dataset(dict(_variables(columns)), coordinates, attributes)


def _variables(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[str, tuple]]:
    """Yield xarray's variables. Elements such as rates[0] and rates[1] become one."""
    rest = dict(columns)
    for name in (each.removesuffix("[0]") for each in columns if each.endswith("[0]")):
        own = list(takewhile(rest.__contains__, (f"{name}[{k}]" for k in count())))
        if name not in columns:
            rest[name] = np.stack([*map(rest.pop, own)], -1)
    for name, each in rest.items():
        yield name, (("chain", "draw", f"{name}_dim_0")[: each.ndim], each)


def _moments(values: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.average(np.square(values - mean), weights=weights) ** 0.5)
