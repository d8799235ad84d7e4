"""Random-effects model selection: its error, its time, and how far its seeds disagree."""

import json
import time
from pathlib import Path

import numpy as np

from bayesweep.inference.group.errors import EvidenceMatrix
from bayesweep.inference.group.selection import select
from bayesweep.inference.group.simplex import posterior

KNOWN = Path(__file__).parents[1] / "tests/fixtures/group.json"
MARGIN = 0.2  # of each log evidence's 95% interval


def cases(people: int, models: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(1)
    noise, own = rng.normal(size=(people, models)), rng.integers(models, size=people)
    distinct = noise + 4 * np.eye(models)[own]
    places = np.linspace(0, 2, models)
    return {
        "distinct": distinct,
        "one winner": noise + 6 * np.eye(models)[0],
        "near duplicates": distinct[:, np.arange(models) // 2] + 0.02 * noise,
        "a continuum": -0.5 * (places[own, None] + noise[:, :1] - places) ** 2,
        "flat": 0.01 * noise,
        "a tenth are bounds": np.where(rng.random(noise.shape) < 0.1, np.nan, distinct),
    }


def worst_error(case: dict) -> float:
    value = np.array(case["log_evidence"], float)
    (found,), _ = select(
        EvidenceMatrix.of_logs(np.array([value] * 5), np.zeros(value.shape, int)), []
    )
    return max(abs(getattr(found, name)[0] - exact).max() for name, exact in case["exact"].items())


def seconds(matrix: EvidenceMatrix, groups: list[np.ndarray]) -> float:
    start = time.process_time()
    select(matrix, groups)
    return time.process_time() - start


def main() -> None:
    for name, case in json.loads(KNOWN.read_text()).items():
        print(f"{name}: the largest error is {worst_error(case):.4f}")
    print("| Participants × models | Evidence | Seconds | In two groups | SD of exceedance |")
    print("|---|---|--:|--:|--:|")
    for people, models in (27, 5), (1000, 10):
        for name, value in cases(people, models).items():
            low, high = np.nan_to_num(value, nan=-np.inf) - MARGIN, np.nan_to_num(value) + MARGIN
            shared = np.tile(np.arange(models), (people, 1))
            matrix = EvidenceMatrix.of_logs(np.array([value, low, high, low, high]), shared)
            times = [seconds(matrix, each) for each in ([], np.array_split(np.arange(people), 2))]
            runs = [posterior(matrix.evidence, np.random.default_rng(seed)) for seed in range(4)]
            shares = [np.bincount(r.points.argmax(axis=0), r.weights, models) for r in runs]
            spread = np.std(shares, axis=0, ddof=1).max()
            figures = f"{times[0]:.1f} | {times[1]:.1f} | {spread:.3f}"
            print(f"| {people:,} × {models} | {name} | {figures} |")


if __name__ == "__main__":
    main()
