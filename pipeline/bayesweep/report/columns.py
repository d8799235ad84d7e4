"""Plain text of a fixed width: paragraphs, lists and tables."""

import io
import textwrap

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding

from bayesweep.report.factor_tables import Cell, ResultTable
from bayesweep.report.text import printable
from bayesweep.wording import counted

WIDTH = 88  # fixed, so that a log reads like the screen
_TITLE = "~"  # keeps a line for a title, which runs across the columns
_RULED = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)  # one rule, under the headings


def section(heading: str, items: list[str]) -> list[str]:
    """Return a heading and its list as lines, or none if the list is empty."""
    lines = [line for item in items for line in wrapped(item, "- ")]
    return wrapped(heading) + lines if lines else []


def drawn_table(
    table: ResultTable, whole: str, with_notes: bool = True, is_tight: bool = False
) -> list[list[str]]:
    """Return a table's lines, and then those of its footnotes.

    `whole` says where any other rows are. `is_tight` saves room by setting the headings over the
    intervals.
    """
    drawn = rich.table.Table(box=_RULED, show_edge=False, padding=0)
    drawn.add_column(table.subject, overflow="fold")  # cut short, two names could look alike
    for heading in table.headings:
        if is_tight:
            drawn.add_column(no_wrap=True, justify="right", min_width=5)
            drawn.add_column(one_line(heading), overflow="fold", min_width=12)
        else:
            drawn.add_column(f"  {heading}", justify="right", no_wrap=True)
            drawn.add_column(no_wrap=True)
    for rows in table.groups.values():
        drawn.add_row(_TITLE)  # an empty title takes no line
        for name, cells in rows:
            texts = (text for cell in cells for text in (cell.value, _after(cell, with_notes)))
            drawn.add_row(Padding.indent(one_line(name), 2), *texts)
    text = io.StringIO()
    plain = {"markup": False, "emoji": False, "color_system": None, "force_jupyter": False}
    Console(file=text, width=WIDTH, height=WIDTH, **plain).print(drawn)  # type: ignore[arg-type]
    titles, lines = map(wrapped, table.groups), []
    for line in map(str.rstrip, text.getvalue().splitlines()):
        lines += next(titles) if line == _TITLE else [line]
    if table.left_out:
        lines += wrapped(f"... and {counted(table.left_out, 'more row')}: see {whole}.")
    notes = [line for note, k in table.footnotes.items() for line in wrapped(note, f"({k}) ")]
    return [lines, notes] if with_notes else [lines]


def _after(cell: Cell, with_notes: bool) -> str:
    mark = f" ({cell.footnote})" if cell.footnote and with_notes else ""
    return f"{cell.interval}{mark}".lstrip()


def one_line(text: str) -> str:
    """Return the text as one printable line."""
    return " ".join(printable(text).split())


def wrapped(text: str, lead: str = "", most: int | None = None) -> list[str]:
    """Return a paragraph as lines that hang from `lead`, cut off after `most`."""
    indent = " " * len(lead)
    return textwrap.wrap(
        one_line(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        break_on_hyphens=False,
        max_lines=most,
        placeholder=" ...",
    )
