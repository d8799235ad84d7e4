"""The time and memory to import 10^6 rows of 100 statistics, as R saves them and as Parquet.

It needs 7 GB of disk. A first argument sets another number of rows.
"""

import resource
import sys
import tempfile
from pathlib import Path
from shutil import rmtree

import numpy as np
import pyarrow as pa
from measuring import measure
from pyarrow import csv, parquet

STATISTICS, BATCH = 100, 50_000
STUDY = """
observed: {{s0: 0.3, s1: 0.1, s2: -0.2}}
models:
  narrow: {{imported: {{file: {0}, where: model == 'narrow', parameters: [mean]}}}}
  wide: {{imported: {{file: {0}, where: model == 'wide', parameters: [mean, sd]}}}}
"""


def batch(start: int) -> pa.Table:
    rng = np.random.default_rng(start)
    is_wide, mean = rng.random(BATCH) < 0.5, rng.normal(size=BATCH)
    sd = np.where(is_wide, rng.uniform(1, 3, BATCH), 1)
    columns = {"": np.arange(start + 1, start + BATCH + 1).astype(str)}
    columns |= {"model": np.where(is_wide, "wide", "narrow"), "mean": mean}
    columns |= {"sd": pa.array(sd, mask=~is_wide)}
    # R writes 15 digits.
    return pa.table(columns | {f"s{k}": rng.normal(mean, sd).round(14) for k in range(STATISTICS)})


def write_tables(folder: Path, rows: int) -> None:
    batches = [batch(start) for start in range(0, rows, BATCH)]
    with csv.CSVWriter(folder / "table.csv", batches[0].schema) as writer:
        for each in batches:
            writer.write(each)
    # One row group, as pandas and R save it, is the hardest to stream.
    parquet.write_table(pa.concat_tables(batches).drop_columns(""), folder / "table.parquet")


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tables(folder, int(float(sys.argv[1])) if sys.argv[1:] else 10**6)
        print("| Table | Size | CPU seconds | Time, memory |\n|---|--:|--:|--:|")
        for name in "table.csv", "table.parquet":
            (folder / "study.yaml").write_text(STUDY.format(name))
            size, began = (folder / name).stat().st_size / 1e9, children_seconds()
            found = measure("run", "study.yaml", "--no-report", folder=folder)
            print(f"| {name} | {size:.1f} GB | {children_seconds() - began:.0f} | {found} |")
            rmtree(folder / "runs")
