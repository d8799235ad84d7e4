"""What the terminal shows unless asked for more: the finding, a small table and a few cautions."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from bayesweep.estimates.notes import Code
from bayesweep.inference.checks.fit import broadest
from bayesweep.inference.comparison import ATYPICAL, TOGETHER, Weighs
from bayesweep.inference.findings import DECISIVE, Findings
from bayesweep.inference.tables import leading
from bayesweep.inference.verdicts import CLEAR, comparable, leaders
from bayesweep.report import (
    check_text,
    factor_text,
    finding_text,
    fit_text,
    group_text,
    population_text,
    trial_text,
)
from bayesweep.report.columns import drawn_table, one_line, wrapped
from bayesweep.report.factor_tables import Cell, ResultTable, cautions, likelihood_table
from bayesweep.report.notes import word_all
from bayesweep.report.terminal import NO_FACTORS, overview
from bayesweep.report.text import estimate, whose
from bayesweep.wording import counted

MOST_LINES = 30  # a terminal's usual height, with room for the prompt
MOST_ROWS, MOST_CAUTIONS, LONGEST_NAME = 6, 3, 22
WIDE = CLEAR**2  # an interval whose ends are this far apart may span no evidence and strong
MONTE_CARLO = "Brackets hold 95% Monte Carlo intervals."


def brief_text(findings: Findings, rest: str, influence: Sequence[str] = ()) -> str:
    """Return the finding, a table and cautions on one screen. `rest` says where all else is."""
    warnings = list(_cautions(findings))
    after = [line for each in warnings[:MOST_CAUTIONS] for line in wrapped(each, "Caution: ", 4)]
    if others := len(warnings[MOST_CAUTIONS:]):
        rest = f"There {'is' if others == 1 else 'are'} {counted(others, 'more caution')}. {rest}"
    after = _joined([after, wrapped(rest, most=3)])
    described = wrapped(findings.request.description, most=2)
    lines = _joined([described, [*influence], *_answer(findings), _held_out(findings)])
    room = MOST_LINES - len(after) - 1
    if len(lines) > room:
        lines[room - 1 :] = ["..."]
    return "\n".join(_joined([lines, after]))


def _answer(findings: Findings) -> list[list[str]]:
    factors = findings.factors
    if findings.populations.by_model:
        return _population(findings)
    if len(findings.group):
        said = " ".join([group_text.headline(findings), *group_text.sameness(findings)[:1]])
        table, guide = _group(findings)
    elif fit_text.is_one_model(findings):
        return _one_model(findings)
    elif factors.empty and len(findings.likelihoods):
        said = NO_FACTORS
        table, guide = likelihood_table(findings, MOST_ROWS // 2), MONTE_CARLO
    elif factors.empty:
        *models, why = overview(findings)
        return [why, *models]
    else:
        said = finding_text.words(findings)[0]
        rows = leading(factors, *TOGETHER, Weighs.STATISTIC)
        is_one = len(rows[["observed", "statistic"]].drop_duplicates()) == 1
        table, guide = _models(findings, rows) if is_one else _statistics(findings, rows)
    drawn = drawn_table(table, "--details", with_notes=False, is_tight=len(findings.group) > 0)[0]
    return [wrapped(said, most=4), drawn, wrapped(guide, most=2)]


def _one_model(findings: Findings) -> list[list[str]]:
    """Return a single model's evidence, or else its likelihoods, and then its parameters."""
    blocks = [wrapped(fit_text.headline(findings), most=3)]
    if findings.log_evidence.empty:
        table = likelihood_table(findings, MOST_ROWS // 2)
        blocks.append(drawn_table(table, "--details", with_notes=False)[0] + wrapped(MONTE_CARLO))
    table, guide = fit_text.parameter_table(findings, 2 * MOST_ROWS)
    if len(table):
        blocks.append(drawn_table(table, "posteriors.csv", with_notes=False)[0] + wrapped(guide))
    return blocks


def _held_out(findings: Findings) -> list[str]:
    table = trial_text.held_out_table(findings.predictions.held_out_totals, MOST_ROWS // 2)
    return drawn_table(table, "held_out.csv", False, True)[0] if len(table) else []


def _population(findings: Findings) -> list[list[str]]:
    """Return the populations' finding, the best one's tables, and the one-by-one finding."""
    populations, most = findings.populations, MOST_ROWS - 1
    rows = populations.table[populations.table.model == population_text.best_model(populations)]
    tables = [population_text.effect_table(rows, populations, most)]
    tables.append(population_text.parameter_table(rows, most))
    blocks = [wrapped(population_text.headline(populations), most=3)]
    for table in filter(len, tables):
        blocks.append(drawn_table(table, "--details", with_notes=False, is_tight=True)[0])
    if len(rows):
        blocks[-1] += wrapped(population_text.GUIDE)
    if len(findings.group):
        said = f"Fitted one by one: {group_text.headline(findings)}"
        blocks.append(wrapped(said, most=3) + wrapped(population_text.WHICH_TO_READ))
    return blocks


def _models(findings: Findings, rows: pd.DataFrame) -> tuple[ResultTable, str]:
    """Return a table of the best model and its closest rivals, and how to read it."""
    best = leaders(comparable(rows))[0].model
    own = findings.probabilities.merge(rows[["observed", "statistic", "estimator"]].head(1))
    chances = {
        row.model: Cell(value, bracket.strip() + interval)
        for row in own.itertuples()
        for value, bracket, interval in [factor_text.probability_text(row).partition(" [")]
    }
    rivals = rows[rows.model == best].sort_values("log_low", kind="stable")
    headings = ["Probability", f"{_short(best, 14)} over it"]
    table = ResultTable("model", headings, left_out=len(rivals[MOST_ROWS - 1 :]))
    table.add("", _short(best), chances[best], Cell())
    for row in rivals.head(MOST_ROWS - 1).itertuples():
        factor = Cell(*estimate(row.bayes_factor, row.low, row.high))
        table.add("", _short(row.against), chances[row.against], factor)
    is_even = len({findings.request.weight_of(model) for model in chances}) == 1
    start = "equal odds" if is_even else "the models' weights"
    return (
        table,
        f"Probabilities start from {start}. The last column is the Bayes factor. {MONTE_CARLO}",
    )


def _statistics(findings: Findings, rows: pd.DataFrame) -> tuple[ResultTable, str]:
    """Return a table of the statistics, the most telling first, and how to read it."""
    keys = ["observed", "statistic"]
    closest = rows.loc[rows.groupby([*keys, "model"], sort=False).log_low.idxmin()]
    best = closest.loc[closest.groupby(keys, sort=False).log_low.idxmax()]
    best = best.sort_values("log_low", ascending=False, kind="stable")
    table = ResultTable(
        "statistic", ["Favours", "Over", "Bayes factor"], left_out=len(best[MOST_ROWS:])
    )
    for row in best.head(MOST_ROWS).itertuples():
        name = whose(row.observed, findings) + row.statistic
        names = (Cell(_short(each, 14)) for each in (row.model, row.against))
        table.add("", _short(name), *names, Cell(*estimate(row.bayes_factor, row.low, row.high)))
    return table, (
        "Each row sets the best model against its closest rival. Do not multiply the factors: "
        f"`joint: true` weighs statistics together. {MONTE_CARLO}"
    )


def _group(findings: Findings) -> tuple[ResultTable, str]:
    first, *others = group_text.leaders(findings)
    key = pd.DataFrame({"statistic": [first.statistic], "estimator": [first.estimator]})
    rows = group_text.of_everyone(findings, first)
    sums = findings.overall[findings.overall.model == first.model].merge(key)
    behind = {row.against: row for row in sums.itertuples()}
    headings = ["Frequency", "Protected", "Summed log factor"]
    table = ResultTable("model", headings, left_out=len(rows[MOST_ROWS:]))
    for row in rows.nlargest(MOST_ROWS, "frequency").itertuples():
        cells = [Cell(*group_text.share_of(row, n)) for n in ("frequency", "protected_exceedance")]
        if total := behind.get(row.model):
            cells.append(Cell(*estimate(total.log_bayes_factor, total.low, total.high, -math.inf)))
        title = f"On {group_text.weighed(first, findings)} alone" if others else ""
        table.add(title, _short(row.model, 18), *cells)
    return table, (
        "Protected is the probability of being the most frequent. The sum is for "
        f"{_short(first.model)} over the row's model, if one model produced all the data."
    )


def _cautions(findings: Findings) -> Iterator[str]:
    """Yield the cautions that would change what the user does, the gravest first."""
    yield from population_text.cautions(findings.populations)
    yield from check_text.misfits(findings)
    yield from cautions(findings)
    scores = findings.predictions.held_out.notes
    yield from [f"A held-out score has no number: {word_all(each)}." for each in scores if each][:1]
    yield from group_text.unmatched(findings)
    rows = leading(findings.factors, *TOGETHER, Weighs.STATISTIC)
    if len(rows) and not findings.has_several_datasets and rows.statistic.nunique() == 1:
        yield from _on_best(findings, rows, leaders(comparable(rows))[0].model)
    else:
        yield from _on_bounds(findings.log_evidence)
    if len(findings.group):
        yield from group_text.sole_deciders(findings, 1)
    yield from factor_text.disagreements(findings)[:1]


def _on_bounds(evidence: pd.DataFrame) -> Iterator[str]:
    """Yield how many participants have a fit that gave no number, and why the first did not."""
    is_bound = evidence.log_evidence.isna() & (evidence.low < evidence.high)
    bounds = evidence[is_bound & (evidence.weighs == Weighs.TRIALS)]
    for row in bounds.head(1).itertuples():
        yield (
            f"For {counted(bounds.observed.nunique(), 'participant')}, some evidence is only a "
            f"bound, as log_evidence.csv shows. For “{row.observed}”, {word_all(row.notes[:1])}."
        )


def _on_best(findings: Findings, rows: pd.DataFrame, best: str) -> Iterator[str]:
    fit = broadest(findings.checks.fit)
    if fit.atypical[fit.model == best].any() and not fit.atypical.all():
        yield f"What was observed is atypical of {best} (p < {ATYPICAL:g}), though it comes first."
    close = rows[(rows.model == best) & (rows.low < CLEAR) & (rows.high > WIDE * rows.low)]
    for row in close.dropna(subset="bayes_factor").head(1).itertuples():
        yield f"The factor of {best} over {row.against} is imprecise. More rows would narrow it."
    # A bound that already decides needs no cure.
    unsure = rows[(rows.model == best) & rows.bayes_factor.isna() & (rows.low < DECISIVE)]
    for row in unsure.head(1).itertuples():
        notes = word_all(note for note in row.notes if note.code is not Code.APPROXIMATE)
        yield f"There is no number for {best} over {row.against}: {notes}."


def _short(name: str, most: int = LONGEST_NAME) -> str:
    """Shorten a name in its middle, since long names tend to differ at an end."""
    name, half = one_line(name), (most - 1) // 2
    return name if len(name) <= most else f"{name[:half]}…{name[-half:]}"


def _joined(blocks: list[list[str]]) -> list[str]:
    return [line for block in blocks if block for line in ["", *block]][1:]
