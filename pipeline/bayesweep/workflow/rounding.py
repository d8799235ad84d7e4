"""Notices the statistics that a command rounded as it printed them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bayesweep.data.observed import listed
from bayesweep.simulators.row_batch import DONE
from bayesweep.store.simulations import Simulations

ROWS, FEWEST_ROWS = 1000, 20  # that are looked at
DECIMALS = range(4, 9)  # fewer are as likely to be a share of 100 or of 1,000
FEWEST_STEPS = 20  # of the last decimal, across the middle half of the values
_JSONLITE = re.compile(rb"\b(toJSON|write_json)\s*\(")


def rounded(store: Simulations, model: str, files: Sequence[Path]) -> Iterator[str]:
    """Yield a caution if some of a command's statistics have lost most of their digits.

    `files` are the run's copies of what the command names.
    """
    rows = store.read(model, 0, min(ROWS, store.models[model].rows))
    scripts = (
        each.read_bytes() for each in files if each.suffix in (".R", ".r") and each.is_file()
    )
    by_jsonlite = any(_JSONLITE.search(text) and b"digits" not in text for text in scripts)
    names = []
    for name, values in rows.statistics.items():
        values = values[(rows.status == DONE) & np.isfinite(values)]
        if len(values) >= FEWEST_ROWS and (
            _is_coarse(values) or (by_jsonlite and not values.any())
        ):
            names.append(name)
    if names:
        cure = "Give jsonlite `digits = NA`" if by_jsonlite else "Print all their digits"
        yield f"the command of {model} seems to round {listed(names)} to few digits or none. {cure}"


def _is_coarse(values: np.ndarray) -> bool:
    needed = (k for k in range(DECIMALS.stop) if np.array_equal(values, values.round(k)))
    decimals, spread = next(needed, None), np.ptp(np.quantile(values, [0.25, 0.75]))
    step = 0 if decimals is None or decimals not in DECIMALS else 10.0**-decimals
    # Six digits are also C++'s default. Where the middle half is one value, that is no rounding.
    if decimals != 0 and spread and all(float(f"{each:g}") == each for each in values):
        step = max(step, 10.0 ** (np.floor(np.log10(np.abs(values).max())) - 5))
    # Sixteenths and the like end after a few decimals too, but are exact in binary.
    is_exact = np.array_equal(values * 256, (values * 256).round())
    return bool(spread < FEWEST_STEPS * step) and not is_exact
