"""Gathers a report's subject from a run, calls the study's panels and writes the page."""

import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.collections import Collection
from matplotlib.figure import Figure

from bayesweep.inference.findings import Findings
from bayesweep.inference.sweeps.influence import SweptModel
from bayesweep.plan.code.functions import IN_MEMORY, Function, Functions
from bayesweep.plan.inputs import Inputs
from bayesweep.report.page import page
from bayesweep.report.subject import Panel, Picture, Subject
from bayesweep.report.text import printable
from bayesweep.simulators.code.portable import UserCode
from bayesweep.store.files import explaining_storage_faults, write_atomically
from bayesweep.study.definition import Definition
from bayesweep.waiting import waiting
from bayesweep.wording import number
from bayesweep.workflow.status import run_status
from bayesweep.workflow.stored_run import StoredRun
from bayesweep.workflow.sweeps import published_influence

MAX_PANEL_ROWS, MAX_PANEL_COLUMNS = 200, 40  # more is a file's job, not a page's
MAX_VECTOR_MARKS = 5000  # a denser scatter becomes pixels, or the page would crawl


@waiting("Writing the report")
def write_report(
    run: StoredRun,
    public_run: Any,
    findings: Findings | None = None,
    panels: Sequence[Function] = (),
    sweeps: Sequence[SweptModel] | None = None,
) -> Path:
    """Write report.html, and return its path.

    The study's panels are given `public_run`. The other arguments default to the folder's own.
    """
    folder = run.folder
    # Before the evidence, so that a live run is never called complete on a part of its rows.
    status = run_status(folder)
    findings = findings or run.findings()
    drawn = [
        _panel(public_run, str(reference), partial(_code, run, position, panels))
        for position, reference in enumerate(run.spec.report.panels)
    ]
    sweeps = published_influence(run) if sweeps is None else sweeps
    html = page(Subject(folder, run.spec, run.store, status, findings, drawn, sweeps))
    with explaining_storage_faults(folder.given):
        write_atomically(folder.report, html.encode())
    return folder.report


def _code(run: StoredRun, position: int, given: Sequence[Function]) -> UserCode:
    """Return the code of a panel: the one given, or else the run folder's copy."""
    if given:
        return given[position].code
    reference = run.spec.report.panels[position]
    if str(reference).startswith(IN_MEMORY):
        raise LookupError(
            "it was defined in a notebook or script: call bayesweep.run(study, out=...) there again"
        )
    functions = Functions(Inputs(Definition.read(run.folder.path)))
    return functions.find(reference, ("report", "panels", position)).code


def _panel(run: Any, reference: str, find_code: Callable[[], UserCode]) -> Panel:
    """Call a panel's function. Its docstring gives the title, and then the caption."""
    name = reference.rpartition(":")[2]
    title, caption = name.replace("_", " ").strip().capitalize(), ""
    try:
        with matplotlib.rc_context(), find_code().loaded() as function:
            if inspect.isfunction(function) and (described := inspect.getdoc(function)):
                title, _, caption = described.partition("\n")
            return _shown(function(run), title.rstrip("."), caption.strip())
    except (Exception, SystemExit) as error:
        problem = printable(f"{type(error).__name__}: {error}")
        warnings.warn(f"the report lacks the panel {name}. {problem}", stacklevel=2)
        return Panel(title.rstrip("."), problem=problem)


def _shown(result: Any, title: str, caption: str) -> Panel:
    """Return the panel that shows a figure or a table. Raise TypeError at anything else."""
    if isinstance(result, pd.Series | pd.DataFrame):
        return Panel(title, caption, table=_table(pd.DataFrame(result)))
    figure = getattr(result, "figure", result)  # axes stand for their figure
    if not isinstance(figure, Figure):
        kind = type(result).__name__
        raise TypeError(f"a panel must return a Matplotlib figure or a DataFrame, not {kind}")
    try:
        for marks in figure.findobj(Collection):
            if len(marks.get_offsets()) > MAX_VECTOR_MARKS:  # type: ignore[arg-type]
                marks.set_rasterized(True)
        return Panel(title, caption, Picture.of(figure, title))
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)


def _table(frame: pd.DataFrame) -> dict[str, Any]:
    """Return the top left of a table as text, which the template escapes."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    shown = frame.iloc[:MAX_PANEL_ROWS, :MAX_PANEL_COLUMNS]
    names = (each if isinstance(each, tuple) else (each,) for each in shown.columns)
    return {
        "columns": [" ".join(map(str, parts)).strip() for parts in names],
        "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in shown.dtypes],
        "rows": [list(map(_cell, row)) for row in shown.itertuples(index=False, name=None)],
        "whole": frame.shape if frame.shape != shown.shape else None,
    }


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return number(value, 15 if value.is_integer() and abs(value) < 1e6 else 4)
    return "" if value is None or value is pd.NA else str(value)
