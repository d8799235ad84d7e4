"""The results that a run folder keeps beside its simulations."""

import shutil
import warnings

import pandas as pd
import xarray as xr

from bayesweep.store.export import write_csv
from bayesweep.store.files import PARTIAL, discard
from bayesweep.store.folder import RunFolder


def write_evidence(folder: RunFolder, dataset: xr.Dataset, bayes_factors: pd.DataFrame) -> None:
    """Each result appears whole or not at all."""
    partial = folder.path / f".evidence{PARTIAL}"
    shutil.rmtree(partial, ignore_errors=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        dataset.to_zarr(partial, mode="w", zarr_format=3, consolidated=True)
    discard(folder.evidence)
    partial.rename(folder.evidence)
    write_csv(folder.bayes_factors, bayes_factors)
