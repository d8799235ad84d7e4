"""Regressions on products of inputs, chosen step by step as in MARS (Friedman 1991)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from bayesweep.adaptive.surrogate_likelihood import settings

Term = tuple[int, ...]  # the inputs that are multiplied; none for the constant


class Predictors:
    """Standardised inputs at the `real` rows, and at the places where a prediction is `asked`."""

    def __init__(self, most: int, rows: int, places: int) -> None:
        self._real, self._squares = np.empty((2, most, rows))
        self.asked, self.count = np.empty((most, places)), 0

    @property
    def real(self) -> np.ndarray:
        """The inputs at the simulated rows, by input and row."""
        return self._real[: self.count]

    @property
    def squares(self) -> np.ndarray:
        """The squares of `real`."""
        return self._squares[: self.count]

    def add(self, real: np.ndarray, asked: np.ndarray | float) -> int | None:
        """Add an input, and return its number, or None if it is constant.

        No prediction leaves the rows' range.
        """
        centre, spread = real.mean(), real.std()
        if not spread > 1e-12 * abs(centre):
            return None
        limit = settings.INPUT_LIMIT
        own = self._real[self.count] = ((real - centre) / spread).clip(-limit, limit)
        self._squares[self.count] = own * own
        self.asked[self.count] = np.clip((asked - centre) / spread, own.min(), own.max())
        self.count += 1
        return self.count - 1


def design(terms: Sequence[Term], inputs: np.ndarray) -> np.ndarray:
    """Return the design matrix, by term and row."""
    values = np.ones((len(terms), inputs.shape[1]))
    for row, term in zip(values, terms, strict=True):
        for factor in term:
            row *= inputs[factor]
    return values


def solve_ridge(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve normal equations, with a slight ridge that keeps them solvable."""
    return np.linalg.solve(gram + np.diag(1e-10 * gram.diagonal() + 1e-12), right)


class StepwiseRegression:
    """Weighted least squares, whose terms can grow. The first `kept` are never dropped."""

    def __init__(
        self, inputs: Predictors, kept: Sequence[Term], parents: Sequence[Term] = ()
    ) -> None:
        self._inputs, self._parents, self._kept = inputs, parents, len(kept)
        self.terms, self.values = list(kept), design(kept, inputs.real)
        self.slopes = np.zeros(len(kept))

    @property
    def fitted(self) -> np.ndarray:
        """The fitted values at the simulated rows."""
        return self.slopes @ self.values

    @property
    def predicted(self) -> np.ndarray:
        """The fitted values at the places that are asked for."""
        return self.slopes @ design(self.terms, self._inputs.asked)

    def fit(self, response: np.ndarray, weights: np.ndarray) -> None:
        """Fit the slopes of the present terms."""
        weighted = self.values * weights
        self.slopes = solve_ridge(weighted @ self.values.T, weighted @ response)

    def select(self, response: np.ndarray, weights: np.ndarray, passes: int) -> None:
        """Fit and add terms in turn, for noise whose variance is in proportion to 1 / `weights`."""
        self.fit(response, weights)
        for _ in range(passes):
            residuals = response - self.fitted
            precision = weights / max(np.mean(weights * residuals**2), 1e-24)
            if not self.grow(precision * residuals, precision, is_scaled=False):
                return
            self.fit(response, weights)

    def grow(self, score: np.ndarray, weights: np.ndarray, is_scaled: bool = True) -> bool:
        """Add the terms that pass a score test (Rao 1948). `weights` are the scores' variances."""
        room = min(settings.MOST_TERMS, len(score) // settings.ROWS_PER_TERM) - len(self.terms)
        if room <= 0 or not (candidates := self._shortlist(score, weights)):
            return False
        values = design(candidates, self._inputs.real)
        both, old = np.concatenate([self.values, values]), len(self.terms)
        gram, slopes = (both * weights) @ both.T, both @ score
        overlap = solve_ridge(gram[:old, :old], gram[:old, old:])
        rest = gram[old:, old:] - gram[old:, :old] @ overlap
        slopes, least = slopes[old:] - slopes[:old] @ overlap, 1e-7 * gram.diagonal()[old:] + 1e-12
        factors = np.array([len(each) for each in candidates])
        penalties = settings.TERM_PENALTY + settings.FACTOR_PENALTY * (factors - 1)
        chosen: list[int] = []
        unexplained = 1.0
        while len(chosen) < room:
            gains = np.where(rest.diagonal() > least, slopes**2 / rest.diagonal().clip(least), 0)
            best = int(np.argmax(gains / unexplained - penalties))
            if gains[best] / unexplained < penalties[best]:
                break
            chosen.append(best)
            if not is_scaled:  # the noise is judged anew after each term
                unexplained = max(unexplained - gains[best] / len(score), 1e-9)
            along = rest[best] / rest[best, best]
            slopes, rest = slopes - along * slopes[best], rest - np.outer(along, rest[best])
        self.terms += [candidates[each] for each in chosen]
        self.values = np.concatenate([self.values, values[chosen]])
        self.slopes = np.append(self.slopes, np.zeros(len(chosen)))
        return bool(chosen)

    def add_pair(self, response: np.ndarray, precision: np.ndarray) -> bool:
        """Add the best product of two inputs, which may count though neither does alone."""
        real, score = self._inputs.real, precision * (response - self.fitted)
        if not len(real) or len(self.terms) >= len(score) // settings.ROWS_PER_TERM:
            return False
        real, score = real[:, -settings.PAIR_ROWS :], score[-settings.PAIR_ROWS :]
        weighted = real * score
        gains = np.square(weighted @ real.T) / (np.square(weighted) @ np.square(real).T + 1e-300)
        term = tuple(sorted(divmod(int(gains.argmax()), len(real))))
        if gains.max() < settings.PAIR_PENALTY or term in self.terms:
            return False
        self.terms.append(term)
        self.values = design(self.terms, self._inputs.real)
        self.fit(response, precision)
        return True

    def prune(self, response: np.ndarray, precision: np.ndarray) -> None:
        """Drop the terms that only stood in for ones that came later."""
        weighted = self.values * precision
        inverse = solve_ridge(weighted @ self.values.T, np.eye(len(self.terms)))
        slopes, kept = inverse @ (weighted @ response), np.ones(len(self.terms), bool)
        while len(free := np.flatnonzero(kept)[self._kept :]):
            losses = slopes[free] ** 2 / inverse.diagonal()[free].clip(1e-300)
            if losses.min() > settings.TERM_PENALTY / 2:
                break
            kept[worst := free[losses.argmin()]] = False
            along = inverse[worst] / inverse[worst, worst]
            slopes = slopes - along * slopes[worst]
            inverse = inverse - np.outer(along, inverse[worst])
        self.terms = [term for term, is_kept in zip(self.terms, kept, strict=True) if is_kept]
        self.values, self.slopes = self.values[kept], slopes[kept]

    def fit_logistic(
        self, hits: np.ndarray, offset: np.ndarray, weights: np.ndarray, passes: int
    ) -> None:
        """Fit and add terms on the logit scale. A weak prior holds the fit to `offset`."""
        chances = self._newton(hits, offset, weights)
        for _ in range(passes):
            # A term that is chosen for one surprising hit would only fit that hit.
            variances = (chances * (1 - chances) + np.square(hits - chances)) / 2
            if not self.grow(weights * (hits - chances), weights * variances):
                return
            chances = self._newton(hits, offset, weights)

    def _newton(self, hits: np.ndarray, offset: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Fit the logistic slopes by Newton's method, and return the fitted chances."""
        pull = np.append(0.1, np.ones(len(self.terms) - 1))

        def judged(slopes: np.ndarray) -> tuple[float, np.ndarray]:
            """Return the penalised loss and the chances."""
            odds = offset + slopes @ self.values
            losses = np.log1p(np.exp(-np.abs(odds))) + odds.clip(0) - hits * odds
            return weights @ losses + pull @ slopes**2 / 2, expit(odds)

        loss, chances = judged(self.slopes)
        for _ in range(settings.NEWTON_STEPS):
            slope = self.values @ (weights * (hits - chances)) - pull * self.slopes
            gram = (self.values * (weights * chances * (1 - chances))) @ self.values.T
            step = np.linalg.solve(gram + np.diag(pull), slope)
            if step @ slope < 0.02:
                break
            while (tried := judged(self.slopes + step))[0] > loss and step @ slope > 1e-6:
                step /= 2
            self.slopes, (loss, chances) = self.slopes + step, tried
        return chances

    def _shortlist(self, score: np.ndarray, weights: np.ndarray) -> list[Term]:
        """Return the best candidates among each input, its square, and it times each term."""
        inputs = self._inputs
        known = dict.fromkeys([*self.terms, *self._parents])
        parents = [term for term in known if len(term) < settings.MOST_FACTORS]
        values = design(parents, inputs.real)
        slopes = np.vstack([(values * score) @ inputs.real.T, inputs.squares @ score])
        spreads = (values * values * weights) @ inputs.squares.T
        gains = slopes**2 / (np.vstack([spreads, 2 * spreads[0]]) + 1e-300)
        found: dict[Term, None] = {}
        for place in np.argsort(-gains, axis=None)[: 2 * settings.SHORTLIST]:
            row, factor = divmod(int(place), inputs.count)
            term = tuple(sorted([*(parents[row] if row < len(parents) else [factor]), factor]))
            if term not in self.terms and len(found) < settings.SHORTLIST:
                found[term] = None
        return list(found)
