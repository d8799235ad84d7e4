"""A committee of small neural networks that tells which model gave a dataset.

All members train at once, as stacked arrays, each on its own bootstrap of the datasets.
Each statistic is two inputs, one in each half of a row.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

MEMBERS = 4
HIDDEN = (32, 32)
BATCH = 384
FEWEST_STEPS, MOST_STEPS, EPOCHS = 200, 2000, 12
RATE = 0.012
SPARSITY = 0.4  # over the root of the number of datasets: the pull to zero on an input's weights
HEEDED = 0.12  # the relevance above which that pull slackens, and below which it grows
DECAY = 2.0  # over the number of datasets: the penalty on all squared weights
BLOCK = 1024  # datasets scored at once, which fit the processor's cache
REACH = 8.0  # inputs are cut off here

Layer = tuple[np.ndarray, np.ndarray]  # weights (member, in, out) and biases (member, 1, out)


@dataclass(frozen=True)
class Committee:
    layers: list[Layer]

    @classmethod
    def trained(
        cls, x: np.ndarray, model: np.ndarray, weights: np.ndarray, models: int
    ) -> "Committee":
        """Minimises the weighted cross-entropy with Adam. The same data give the same result."""
        rng = np.random.default_rng(0)
        sizes = [x.shape[1], *HIDDEN, models]
        flat, layers = _allocate(sizes)
        gradient, slopes = _allocate(sizes)
        for matrix, _ in layers:
            matrix[...] = rng.normal(0, matrix.shape[1] ** -0.5, matrix.shape)
        datasets = weights.sum() ** 2 / np.square(weights).sum()
        steps = int(np.clip(EPOCHS * datasets / BATCH, FEWEST_STEPS, MOST_STEPS))
        x, truth = np.clip(x, -REACH, REACH), np.eye(models, dtype=np.float32)[model]
        mean, square = np.zeros_like(flat), np.zeros_like(flat)
        for step, batch in enumerate(_batches(rng, weights, steps), 1):
            _backpropagate(layers, slopes, x.take(batch, axis=0), truth.take(batch, axis=0))
            _penalise(layers, slopes, float(datasets), adapt=4 * step > steps)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (np.square(gradient) - square)
            rate = RATE * min(1, 2 * (1 - step / steps)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            flat -= rate * mean / (np.sqrt(square) + 1e-6)
            flat[np.abs(flat) < 1e-8] = 0  # on the way to subnormal numbers, which are slow
        return cls(layers)

    @property
    def relevance(self) -> np.ndarray:
        """How much each statistic is heeded, relative to the most heeded one."""
        return _relevance(self.layers[0][0])

    def opinions(self, x: np.ndarray) -> np.ndarray:
        """Each member's log probabilities, shaped (member, model, dataset)."""
        x = np.clip(x, -REACH, REACH)
        blocks = [_forward(self.layers, x[i : i + BLOCK])[-1] for i in range(0, len(x) + 1, BLOCK)]
        logits = np.concatenate(blocks, axis=1).transpose(0, 2, 1).copy()
        logits -= logits.max(axis=1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """Shaped (model, dataset)."""
        pooled = np.exp(self.opinions(x).mean(axis=0, dtype=np.float64).clip(-600))
        return pooled / pooled.sum(axis=0)


def _allocate(sizes: list[int]) -> tuple[np.ndarray, list[Layer]]:
    """Layers as views of one array, so that a step of Adam is a few operations."""
    shapes = [(MEMBERS, rows, b) for a, b in pairwise(sizes) for rows in (a, 1)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    flat = np.zeros(ends[-1], np.float32)
    views = [part.reshape(s) for part, s in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
    return flat, list(zip(views[::2], views[1::2], strict=True))


def _batches(rng: np.random.Generator, weights: np.ndarray, steps: int) -> np.ndarray:
    """Shaped (step, member, dataset). Datasets recur in proportion to their weights."""
    draws, members = steps * BATCH, []
    for _ in range(MEMBERS):
        running = np.cumsum(weights * rng.exponential(size=len(weights)))
        counts = np.diff(np.floor(running / running[-1] * draws).astype(int), prepend=0)
        members.append(rng.permutation(np.repeat(np.arange(len(weights), dtype=np.int32), counts)))
    return np.reshape(members, (MEMBERS, steps, BATCH)).swapaxes(0, 1)


def _forward(layers: list[Layer], x: np.ndarray) -> list[np.ndarray]:
    outputs = [x]
    for depth, (matrix, bias) in enumerate(layers, 1):
        output = outputs[-1] @ matrix
        output += bias
        outputs.append(output if depth == len(layers) else np.maximum(output, 0, out=output))
    return outputs


def _backpropagate(
    layers: list[Layer], slopes: list[Layer], x: np.ndarray, truth: np.ndarray
) -> None:
    *inputs, logits = _forward(layers, x)
    error = np.exp(np.clip(logits, -20, 20, out=logits))
    error /= error @ np.ones((error.shape[2], 1), np.float32)
    error -= truth
    error /= BATCH
    ones = np.ones((1, BATCH), np.float32)
    for depth in reversed(range(len(layers))):
        np.matmul(inputs[depth].swapaxes(1, 2), error, out=slopes[depth][0])
        np.matmul(ones, error, out=slopes[depth][1])
        if depth:
            error = error @ layers[depth][0].swapaxes(1, 2).copy()
            error *= inputs[depth] > 0


def _penalise(layers: list[Layer], slopes: list[Layer], datasets: float, adapt: bool) -> None:
    """An adaptive group lasso silences the statistics that tell nothing, and spares the rest."""
    for (matrix, _), (slope, _) in zip(layers, slopes, strict=True):
        slope += DECAY / datasets * matrix
    first, slope = layers[0][0], slopes[0][0]
    norms = np.sqrt(np.square(first).sum(axis=2, keepdims=True))
    pull = SPARSITY / datasets**0.5 * first / (norms + 1e-4)
    if adapt:
        pull *= np.tile(np.square(HEEDED / _relevance(first)).clip(0.1, 6), 2)[:, None]
    slope += pull


def _relevance(first: np.ndarray) -> np.ndarray:
    squares = np.square(first).sum(axis=2).reshape(MEMBERS, 2, -1).sum(axis=1)
    norms = np.sqrt(squares).mean(axis=0) + 1e-3
    return norms / norms.max()
