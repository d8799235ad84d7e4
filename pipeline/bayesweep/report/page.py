"""The HTML page. A section is a module in `sections` and the template of the same name."""

from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesweep import __version__
from bayesweep.report import text
from bayesweep.report.sections import (
    checks,
    densities,
    factors,
    failures,
    finding,
    group,
    methods,
    panels,
    parameters,
    population,
    sweeps,
    trials,
)
from bayesweep.report.subject import Subject
from bayesweep.waiting import at_step
from bayesweep.wording import counted, number

# Each has a TITLE, and `context(subject)`, which gives None where there is nothing to show.
SECTIONS: list[Any] = [
    finding,
    population,
    group,
    factors,
    checks,
    parameters,
    trials,
    densities,
    sweeps,
    panels,
    failures,
    methods,
]


def page(subject: Subject) -> str:
    """Return the whole report as HTML."""
    order = list(SECTIONS)
    if not subject.observed:  # the sweep is then the result
        order.insert(order.index(densities), order.pop(order.index(sweeps)))
    sections = []
    for module in order:
        at_step(f"the section “{module.TITLE}”")
        if (context := module.context(subject)) is not None:
            name = module.__name__.rpartition(".")[2]
            sections.append({"name": name, "title": module.TITLE, "context": context})
    environment = Environment(
        loader=PackageLoader("bayesweep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "percent": text.percent,
        "p_value": text.p_value,
        "counted": counted,
        "thousands": "{:,}".format,
    }
    html = environment.get_template("page.html").render(
        subject=subject, sections=sections, version=__version__, now=datetime.now(UTC)
    )
    return text.printable(html)
