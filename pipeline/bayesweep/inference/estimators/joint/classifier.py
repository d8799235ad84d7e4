"""A classifier of models, trained on a part of each one's sample. The other rows are held out."""

from collections.abc import Iterable
from dataclasses import dataclass

import dask
import numpy as np

from bayesweep.inference.basis import Basis, View
from bayesweep.inference.counts.shape import HUGE
from bayesweep.inference.estimators.joint.network import Committee
from bayesweep.inference.graph import Opaque
from bayesweep.inference.samples import Sample
from bayesweep.inference.scale import Scale
from bayesweep.inference.usable import Design, WeightedRows

TRAINING_SHARE = 0.8  # of a sample, and never more than half of a model's rows
ROWS_IN_ALL, ROWS_IN_EACH = 200_000, 4000  # of a model, to train on: many contests share them
FEWEST_ROWS = 40  # of each model


@dataclass(frozen=True)
class Contest:
    """Which models' rows are to be told apart, and by what."""

    view: View
    designs: tuple[tuple[str, Design], ...]  # by model
    # By model and statistic, the steps to spread evenly where only some models move in steps.
    steps: tuple[tuple[float, ...], ...] = ()

    @property
    def models(self) -> list[str]:
        return [model for model, _ in self.designs]

    def defined(self, position: int, rows: WeightedRows) -> tuple[np.ndarray, np.ndarray]:
        """As `View.defined`, for the model at this position."""
        values, places = self.view.defined(rows)
        if self.steps and len(places):
            spread = np.random.default_rng([0x57E9, rows.row[0]]).uniform(-0.5, 0.5, values.shape)
            values += np.array(self.steps[position])[:, None] * spread
        return values, places


@dataclass(frozen=True)
class Features:
    """Each statistic twice. Its place on the scale resolves crowded values and point masses, but
    bends the straight boundaries that its plain value keeps."""

    scale: Scale
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Features":
        low, centre, high = np.quantile(values.clip(-HUGE, HUGE), [0.16, 0.5, 0.84], axis=1)
        return cls(Scale.of(values), centre, np.where(high > low, (high - low) / 2, np.inf))

    def __call__(self, values: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
        """Shaped (dataset, input). The first half is the position."""
        with np.errstate(over="ignore"):
            plain = ((values.T.clip(-HUGE, HUGE) - self.centre) / self.spread).clip(-50, 50)
        tamed = 3 * np.arcsinh(plain.astype(np.float32) / 3)
        return np.hstack([self.scale(values) if positions is None else positions, tamed])


@dataclass(frozen=True)
class Classifier:
    inputs: Features
    committee: Committee
    held_out: list[float]  # by model: the rows with this ticket or a greater one


def classifiers(basis: Basis, contests: Iterable[Contest]) -> dict[Contest, Classifier | None]:
    """None where there is too little to learn from."""
    contests = list(contests)
    most = max(ROWS_IN_ALL // max(len(contests), 1), ROWS_IN_EACH)
    graphs = {
        contest: dask.delayed(_train)(
            Opaque((contest, [basis.samples[d] for d in contest.designs], most))
        )
        for contest in contests
        if contest not in basis.memo
    }
    basis.memo |= basis.compute(graphs)
    return {contest: basis.memo[contest] for contest in contests}


def _train(job: Opaque) -> Classifier | None:
    contest, samples, most = job.value
    if min(map(len, samples)) < FEWEST_ROWS:
        return None
    values, weights = [], []
    for position, sample in enumerate(samples):
        rows = sample.rows[np.arange(_training_rows(sample, most))]
        own, places = contest.defined(position, rows)
        values.append(own)
        # Undefined datasets stay in the denominator.
        weights.append(rows.weights[places] / rows.weights[~rows.failed].sum())
    if sum(map(len, weights)) < FEWEST_ROWS // 2:
        return None
    inputs = Features.of(np.hstack([own[:, :10_000] for own in values]))
    model = np.repeat(np.arange(len(samples)), [len(each) for each in weights])
    x = inputs(np.hstack(values))
    committee = Committee.trained(x, model, np.concatenate(weights), len(samples))
    return Classifier(inputs, committee, [s.keys[_training_rows(s, most)] for s in samples])


def _training_rows(sample: Sample, most: int) -> int:
    return min(int(TRAINING_SHARE * len(sample)), sample.seen // 2, most)
