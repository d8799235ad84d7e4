"""The populations' results as sentences and tables."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bayesweep.inference.population import Populations
from bayesweep.inference.verdicts import CLEAR
from bayesweep.report.factor_tables import Cell, ResultTable
from bayesweep.report.notes import word
from bayesweep.report.text import estimate, listed
from bayesweep.wording import counted

WHICH_TO_READ = (
    "Read the populations' factor if everyone follows the same model, each with their own "
    "parameters. Read the models' frequencies if people may follow different models."
)
GUIDE = "Medians are in a parameter's own units. Spreads and effects are in sds of its prior."
EVIDENCE_DIGITS = 6


def best_model(populations: Populations) -> str | None:
    """Return the model whose population has the most evidence, if any has a number."""
    evidence = populations.evidence
    known = evidence[evidence.log_evidence > -math.inf]
    return None if known.empty else known.model[known.log_evidence.idxmax()]


def headline(populations: Populations) -> str:
    """Say which population has the most evidence, and how clearly."""
    evidence, factors = populations.evidence, populations.factors
    people = counted(
        len(next(iter(populations.by_model.values())).population.people), "participant"
    )
    if (best := best_model(populations)) is None:
        return f"There is no evidence for a population of the {people}."
    rivals = factors[(factors.model == best) & factors.log_bayes_factor.notna()]
    opening = f"As a population of {people}"
    if unknown := evidence.model[evidence.log_evidence.isna()].tolist():
        opening += f", and leaving out {listed(unknown, 3)}"
    if rivals.empty:
        value = _log_cell(*populations.by_model[best].logs, EVIDENCE_DIGITS)
        return f"{opening}, {best} has a log evidence of {value.value} {value.interval}."
    closest = rivals.loc[rivals.log_bayes_factor.idxmin()]
    factor = _log_cell(closest.log_bayes_factor, closest.low, closest.high)
    said = f"{factor.value} {factor.interval}".strip()
    if closest.low < math.log(CLEAR):
        return (
            f"{opening}, {best} is not clearly ahead of {closest.against}: "
            f"its log factor is {said}."
        )
    return (
        f"{opening}, {best} has the most evidence: a log factor of {said} over {closest.against}."
    )


def cautions(populations: Populations) -> list[str]:
    """Return why any population, or any effect's factor, has no number."""
    own = (note for each in populations.by_model.values() for note in each.notes)
    effects = (note for notes in populations.table.notes for note in notes)
    return list(dict.fromkeys(map(word, [*own, *effects])))


def evidence_table(populations: Populations, most: int) -> ResultTable:
    """Return each population's log evidence, and the best one's log factor over it."""
    rows = populations.evidence.sort_values("log_evidence", ascending=False, kind="stable")
    factors = populations.factors[populations.factors.model == best_model(populations)]
    over = {row.against: row for row in factors.itertuples()}
    headings = ["Log evidence", "Log factor of the first"]
    table = ResultTable("model", headings, left_out=len(rows[most:]))
    for row in rows.head(most).itertuples():
        value = _log_cell(row.log_evidence, row.low, row.high, EVIDENCE_DIGITS)
        factor = over.get(row.model)
        behind = _log_cell(factor.log_bayes_factor, factor.low, factor.high) if factor else Cell()
        table.add("", row.model, value, behind)
    return table


def parameter_table(rows: pd.DataFrame, most: int) -> ResultTable:
    """Return the median and the spread of each parameter in these rows of the population table."""
    spreads, medians = rows[rows.quantity == "spread"], rows[rows.quantity == "median"]
    cells = {(row.model, row.parameter): _cell(row) for row in medians.itertuples()}
    table = ResultTable("parameter", ["Median", "Spread"], left_out=len(spreads[most:]))
    for row in spreads[:most].itertuples():
        median = cells.get((row.model, row.parameter), Cell("by person"))
        table.add(
            f"In {row.model}", row.parameter, median, _cell(row) if row.sd else Cell("shared")
        )
    return table


def effect_table(rows: pd.DataFrame, populations: Populations, most: int) -> ResultTable:
    """Return each effect and its factor. If they are more than `most`, the clearest are shown."""
    effects = rows[rows.quantity == "effect"]
    table = ResultTable("effect", ["Size", "Bayes factor"], left_out=len(effects[most:]))
    clearest = effects.log_value.fillna(math.inf).nlargest(most).index.sort_values()
    for row in effects.loc[clearest].itertuples():
        factor = estimate(row.bayes_factor, row.bayes_factor_low, row.bayes_factor_high)
        is_clear = row.bayes_factor_low >= CLEAR or row.bayes_factor_high <= 1 / CLEAR
        name = f"{row.parameter}: {effect_name(row, populations)}"
        table.add(f"In {row.model}", name, _cell(row), Cell(*factor, clear=is_clear))
    return table


def effect_name(row: Any, populations: Populations) -> str:
    """Return what an effect is the effect of, such as: patient less control."""
    levels = populations.by_model[row.model].population.predictors[row.predictor].levels
    if row.level:
        return f"{row.predictor}, {row.level} less {levels[0]}"
    return f"{row.predictor}, any difference" if levels else f"{row.predictor}, for each sd"


def methods(populations: Populations) -> Iterator[str]:
    """Yield the sentences on the populations for a paper's methods."""
    if not (fitted := populations.with_posterior):
        return
    yield (
        f"We also fitted {listed(list(fitted))} to all participants together, as populations. "
        "Each parameter was mapped to a normal score through its prior's distribution function. "
        "Participants' scores were normal, with a centre whose prior was a standard normal."
    )
    said: dict[str, list[str]] = {}
    for name, each in fitted.items():
        own = each.population
        parts = [f"each spread had the prior {own.spread_prior}"]
        parts += [f"{listed(own.shared)} had one value for everyone"] if own.shared else []
        parts += [
            f"the median of {parameter} was fixed at {value[0]:.6g}"
            for parameter in own.fixed_centres
            for value in [each.quantities[parameter, "median", "", ""]]
        ]
        parts += [
            f"{column} ({'as groups' if own.predictors[column].levels else 'standardised'}) "
            f"predicted the scores of {listed(parameters)}"
            for column, parameters in own.predicted.items()
        ]
        if own.predicted:
            parts.append(f"each effect had a normal prior with mean 0 and sd {own.effect_sd:g}")
        said.setdefault("; ".join(parts), []).append(name)
    yield from (f"In {listed(names)}, {parts}." for parts, names in said.items())
    yield (
        "A population's marginal likelihood was estimated by importance sampling squared (Tran et "
        "al. 2013), which reweights each participant's rows to every draw of the population."
    )
    if any(each.population.predicted for each in fitted.values()):
        yield "An effect's Bayes factor compares the model with the same model without that effect."


def _cell(row: Any) -> Cell:
    if math.isnan(row.mean):
        return Cell()
    return (
        Cell(*estimate(row.mean, row.low, row.high, -math.inf)) if row.sd else Cell(f"{row.mean:g}")
    )


def _log_cell(value: float, low: float, high: float, digits: int = 3) -> Cell:
    return Cell(*estimate(value, low, high, -math.inf, digits))
