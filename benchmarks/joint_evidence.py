"""Error and coverage of joint Bayes factors, in cases where the exact factor is known."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from joint_cases import HELD_OUT, TUNED, Case, forgetting, psychometric, useless

from bayesweep.data.observed import Observed
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.findings import Findings, find
from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import DONE, RowBatch
from bayesweep.store.layout import Layout, ModelLayout
from bayesweep.store.simulations import Simulations
from bayesweep.store.writer import Writer

Rows = tuple[Mapping[str, np.ndarray], np.ndarray]  # parameters, and (statistic, row)
PEOPLE = 27


def named(values: object) -> dict[str, float]:
    return {f"s{k}": float(value) for k, value in enumerate(values)}


@contextmanager
def findings(question: ComparisonRequest, **models: Rows) -> Iterator[Findings]:
    """From a real store."""
    layouts, pieces = {}, []
    for name, (parameters, values) in models.items():
        rows, names = values.shape[1], tuple(named(values[:, 0]))
        layouts[name] = ModelLayout(rows, 1, tuple(parameters), names)
        status, point = np.full(rows, DONE, np.int8), np.zeros(rows, np.int32)
        settings = np.reshape([*parameters.values()], (-1, rows))
        pieces.append(RowBatch(name, 0, status, point, settings, names, values))
    with tempfile.TemporaryDirectory() as folder:
        Writer.create(path := Path(folder, "s.zarr"), Layout().with_models(layouts)).commit(pieces)
        yield find(AnalysisContext.of(Simulations.open(path), question))


def logs(found: Findings) -> np.ndarray:
    rows = found.factors.query("estimator == 'joint' and model == 'a'")
    with np.errstate(divide="ignore"):
        return np.log(rows[["bayes_factor", "low", "high"]].to_numpy())


def trial(make: Callable, draws: int, extra: int, seed: int) -> np.ndarray:
    """The logs of the exact factor, the estimate and its interval's ends."""
    case: Case = make(rng := np.random.default_rng(seed))
    observed = named([*case.observed, *(each[0] for each in useless(rng, 1, extra))])
    a, b = (
        ({}, np.array([*simulator(rng, draws), *useless(rng, draws, extra)], float))
        for simulator in (case.model, case.against)
    )
    with findings(ComparisonRequest([Observed("x", observed)], joint=True), a=a, b=b) as found:
        return np.r_[case.exact, logs(found)[0]]


def people(make: Callable, trials: tuple[int, int], draws: int, seed: int) -> np.ndarray:
    """As `trial`, for each of many people whose designs differ in their number of trials."""
    rng = np.random.default_rng(seed)
    cases = [make(rng, count) for count in rng.integers(*trials, PEOPLE)]
    person = {"person": np.tile(np.arange(PEOPLE, dtype=float), draws)}
    a, b = (
        np.stack([getattr(case, side)(rng, draws) for case in cases], axis=2).astype(float)
        for side in ("model", "against")
    )
    a, b = ((person, each.reshape(len(each), -1)) for each in (a, b))
    observed = [Observed(str(k), named(c.observed), {"person": k}) for k, c in enumerate(cases)]
    with findings(ComparisonRequest(observed, joint=True), a=a, b=b) as found:
        return np.column_stack([[case.exact for case in cases], logs(found)])


def report(label: str, results: np.ndarray) -> None:
    exact, value, low, high = results.T
    given = ~np.isnan(value)
    errors, widths = np.abs(value - exact)[given], (high - low)[given]
    sizes = (np.median(errors), errors.max(), np.median(widths)) if given.any() else ()
    covered = f"{np.count_nonzero((low <= exact) & (exact <= high))}/{len(exact)}"
    cells = [f"{each:.2f}" for each in sizes] or [""] * 3
    print("|", " | ".join([label, covered, *cells, f"{np.count_nonzero(~given)}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a part of a case's name")
    parser.add_argument(
        "--held-out", action="store_true", help="cases that played no part in tuning"
    )
    parser.add_argument("--people", action="store_true", help="27 designs, each with --draws")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--draws", type=int, default=50_000)
    parser.add_argument("--useless", type=int, nargs="+", default=[0, 6])
    options = parser.parse_args()
    seeds = 2000 + np.arange(options.seeds)  # tuning used those under 2000
    print("| Case | Useless | Covered | Median error | Worst | Width | Bounds |")
    print("|---|" + "--:|" * 6)
    for low, high in [(38, 43), (15, 60)] if options.people else ():
        make = psychometric if options.held_out else forgetting
        results = np.vstack([people(make, (low, high), options.draws, seed) for seed in seeds])
        report(f"{make.__name__}, {low} to {high - 1} trials | 0", results)
        exact, value = np.sum(results[~np.isnan(results[:, 1]), :2], axis=0)
        print(f"The estimates sum to {value:.1f}, and their exact values to {exact:.1f}")
    for name, make in ({} if options.people else HELD_OUT if options.held_out else TUNED).items():
        if not options.cases or any(part in name for part in options.cases):
            for extra in options.useless:
                results = [trial(make, options.draws, extra, seed + 100 * extra) for seed in seeds]
                report(f"{name} | {extra}", np.array(results))
    print(f"\n{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main()
