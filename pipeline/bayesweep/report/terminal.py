"""All the evidence as plain text, for `--details`."""

from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import leading
from bayesweep.report import (
    check_text,
    factor_text,
    fit_text,
    group_text,
    population_text,
    trial_text,
)
from bayesweep.report.columns import drawn_table, section, wrapped
from bayesweep.report.factor_tables import (
    cautions,
    factor_table,
    likelihood_table,
    overall_table,
)
from bayesweep.report.overview_text import overview_lines

MAX_ROWS = 60  # of one table; the files have the rest
FEW_DATASETS = 5  # more are summarised, so that the text does not grow with them
SHORT = 20  # rows of a table in that summary
NO_FACTORS = "No Bayes factors: no two models give an observed statistic."
ACROSS = 4  # models whose probabilities fit side by side


def evidence_text(findings: Findings, checks: bool = False) -> str:
    """Return the factors and the fit, or what there is to say of a study that has neither.

    `checks` adds those that take longer: recovery, sensitivity and posteriors.
    """
    is_many = len(findings.request.observed) > FEW_DATASETS
    warnings, is_one = cautions(findings), fit_text.is_one_model(findings)
    if is_many and len(warnings) > FEW_DATASETS:
        warnings[FEW_DATASETS:] = ["there are more such notes in bayes_factors.csv"]
    warnings += check_text.misfits(findings)
    blocks = [[line for each in warnings for line in wrapped(each, "Caution: ")]]
    if len(findings.group):
        blocks = [*_group(findings, is_many), *blocks]
        blocks += [] if is_many else _factors(findings)
    elif len(findings.factors):
        blocks += _factors(findings)
    elif len(findings.likelihoods) or len(findings.log_evidence):
        whole = "log_evidence.csv" if len(findings.log_evidence) else "`run.compare().likelihoods`"
        blocks.append(wrapped(fit_text.headline(findings) if is_one else NO_FACTORS))
        blocks += drawn_table(
            likelihood_table(findings, SHORT if is_many else MAX_ROWS), whole, not is_many
        )
    else:
        blocks += overview(findings)
    blocks += _predictions(findings)
    if fits := check_text.fit_lines(findings):
        blocks.append(section(f"Fit: {check_text.FIT_GUIDE}", fits))
    if checks and (fits or findings.request.selected_trialwise):
        blocks += _checks(findings)
    if is_one or (checks and (fits or findings.request.selected_trialwise)):
        blocks.append(_posteriors(findings))
    blocks = [wrapped(findings.request.description), *_populations(findings), *blocks]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _predictions(findings: Findings) -> list[list[str]]:
    """Return the blocks of text on the models' plays and on held-out trials, if there are any."""
    blocks = [section(trial_text.PLAY_GUIDE, trial_text.play_lines(findings))]
    if len(table := trial_text.held_out_table(findings.predictions.held_out_totals, MAX_ROWS)):
        blocks += [wrapped(trial_text.HELD_OUT_GUIDE), *drawn_table(table, "held_out.csv")]
    return blocks


def _populations(findings: Findings) -> list[list[str]]:
    """Return the populations' blocks of text, and a line that leads to the one-by-one fits."""
    if not (populations := findings.populations).by_model:
        return []
    tables = [
        population_text.evidence_table(populations, MAX_ROWS),
        population_text.parameter_table(populations.table, MAX_ROWS),
        population_text.effect_table(populations.table, populations, MAX_ROWS),
    ]
    which = population_text.WHICH_TO_READ if len(findings.group) else ""
    return [
        wrapped(population_text.headline(populations)),
        *(wrapped(each, "Caution: ") for each in population_text.cautions(populations)),
        *(drawn_table(each, "population.csv", False, True)[0] for each in tables if len(each)),
        wrapped(population_text.GUIDE if len(populations.table) else ""),
        wrapped(f"The rest is from fitting the participants one by one. {which}"),
    ]


def _group(findings: Findings, is_many: bool) -> list[list[str]]:
    """Return the group's blocks of text. Many datasets get only the leading estimator's."""
    group, overall, most = findings.group, findings.overall, MAX_ROWS
    if is_many:
        group, overall, most = leading(group), leading(overall), SHORT
    blocks = [
        wrapped(" ".join([group_text.headline(findings), *group_text.sameness(findings)])),
        *drawn_table(group_text.group_table(findings, group, most), "group.csv", is_tight=True),
        wrapped(group_text.GUIDE),
        wrapped(
            f"Over all {group_text.noun(findings)}s, if one model produced them all independently "
            "(natural logs; above 0 favours the first model; > marks a bound):"
        ),
        *drawn_table(
            overall_table(findings, overall, most), "`run.compare().overall`", not is_many
        ),
    ]
    if is_many:
        row = group_text.leaders(findings)[0]
        table = group_text.participant_table(findings, row, FEW_DATASETS, ACROSS)
        blocks.append(wrapped(f"The leading models' probabilities, where {row.model} does worst:"))
        blocks += drawn_table(table, "the report, and bayes_factors.csv", is_tight=True)
        blocks += map(wrapped, factor_text.disagreements(findings))
    return [*blocks, *(wrapped(each, "Caution: ") for each in group_text.sole_deciders(findings))]


def _factors(findings: Findings) -> list[list[str]]:
    table = factor_table(findings, MAX_ROWS)
    guide = "A factor above 1 favours the first model. Brackets hold 95% Monte Carlo intervals."
    if len(table.headings) > 1:
        guide += " A tail factor compares the chances of a value at least as extreme."
    if findings.factors.statistic.nunique() > 1:
        guide += " Do not multiply the factors of different statistics."
    blocks = [
        wrapped(guide),
        *drawn_table(table, "bayes_factors.csv (`compare` writes it to --out)"),
    ]
    blocks += map(wrapped, factor_text.disagreements(findings))
    heading = factor_text.probability_heading(findings)
    return [*blocks, section(heading, factor_text.probability_lines(findings))]


def _checks(findings: Findings) -> list[list[str]]:
    recovery = findings.checks.recovery if findings.context.models else None
    return [
        wrapped(check_text.recovery_sentence(recovery) if recovery else ""),
        wrapped(check_text.sensitivity_sentence(findings)),
    ]


def _posteriors(findings: Findings) -> list[str]:
    table = findings.checks.posteriors.table
    whose = f" for “{table.observed[0]}”" if table.observed.nunique() > 1 else ""
    heading = f"Parameters{whose}, as medians and central 95%:"
    return section(heading, check_text.posterior_lines(findings))


def overview(findings: Findings) -> list[list[str]]:
    """Return a block of text on what each model gave, and one on why there are no factors."""
    is_observed = bool(findings.request.observed)
    reason = "no dataset gives an observed statistic" if is_observed else "nothing was observed"
    models = [section(*each) or wrapped(each[0]) for each in overview_lines(findings)]
    advice = f"No Bayes factors, as {reason}. `bayesweep export` writes every dataset to a table."
    return [*models, wrapped(advice)]
