"""Evidence from a store alone, without a study or a run folder."""

import tempfile

import xarray as xr

from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.dataset import evidence_arrays
from bayesweep.inference.findings import find, is_settled
from bayesweep.report import terminal
from bayesweep.store.folder import RunFolder
from bayesweep.store.outputs import write_results
from bayesweep.workflow.comparing import Evidence, findings_of


def reduce_evidence(store, request, scheduler=None):
    return Evidence(find(AnalysisContext.of(store, request, scheduler)))


def settled(evidence, ratio):
    return is_settled(findings_of(evidence).checks._context, ratio)


def evidence_dataset(evidence):
    """Return what xarray reads back from evidence.zarr."""
    with tempfile.TemporaryDirectory() as path:
        write_results(folder := RunFolder(path), {}, *evidence_arrays(findings_of(evidence)))
        return xr.open_zarr(folder.evidence).load()


def evidence_text(evidence, checks=False):
    return terminal.evidence_text(findings_of(evidence), checks)
