"""The words of every note, and the tables that carry them to users."""

import math
from collections.abc import Iterable

import pandas as pd

from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.tables import INTERNAL

# Each is filled in with its note's values. `s` makes a plural, unless `count` is 1.
WORDING = {
    Code.TEXT: "{text}",
    # A model's rows.
    Code.NO_ROWS: "{model} has no usable datasets yet",
    Code.MISSING_POINTS: "{model} has no usable dataset yet at {missing:,} of its {points:,} "
    "points",
    Code.ALL_FAILED: "every row of {model} failed",
    Code.NONE_IN_NEW_PRIOR: "no draw of {model} lies within its new prior",
    Code.NO_DESIGN: "{model} has no datasets of this design",
    Code.PENDING_ROWS: "unfinished run: {rows:,} of {planned:,} rows of {model}",
    Code.FAILED_ROWS: "failed rows of {model} ({count:,}) widen the interval",
    Code.SHARED_DRAWS: "{points:,} points of {model} share each Sobol draw, which counts only once "
    "(random sampling would give a narrower interval)",
    Code.NEW_PRIOR: "{model} has a new prior, with {effective:,} effective draws",
    # One statistic.
    Code.NEVER_GIVEN: "{model} never gave the observed value in {datasets:,} datasets",
    Code.NEVER_REACHED: "{model} never reached the observed value in {datasets:,} datasets",
    Code.FEW_NEAR: "too few of {model}'s {datasets:,} datasets came near the observed value",
    Code.NONE_SO_EXTREME: "{model} gave no value so extreme in {datasets:,} datasets",
    Code.UNRESOLVED: "the draws of {model} do not resolve its shape near the observed value: "
    "add draws, or give the statistic a resolution",
    Code.FEW_DATASETS: "rests on about {count:,} dataset{s} of {model}",
    Code.POINT_MASS: "{model} has a point mass ({percent:.3g}% at {value:g}), which adds no "
    "density elsewhere",
    Code.SOME_UNDEFINED: "{percent:.3g}% of {model}'s values are undefined and count as no match",
    # Several statistics, from the prior's rows.
    Code.APPROXIMATE: "from a regression, so the interval is approximate",
    Code.FROM_PRIOR: "from the prior's draws alone, as no finished adaptive rounds aim at these "
    "values",
    Code.PRIOR_SAYS_MORE: "rests on the prior's draws, which say more here than the rounds",
    Code.OUTSIDE_ALL: "together, the observed values lie outside every model's datasets",
    Code.FEW_COMPLETE: "too few datasets give all these statistics",
    Code.TOO_MANY_STATISTICS: "at most {most} statistics can be weighed together",
    Code.FEW_NEAR_STATISTIC: "too few datasets of {model} came near the observed {statistic}",
    Code.FEW_ALIKE: "too few datasets of {model} resemble the observed values",
    Code.UNRESOLVED_STATISTIC: "the draws of {model} do not resolve the shape of {statistic}: "
    "add draws, or give it a resolution",
    # Adaptive rounds of either kind.
    Code.PENDING_ADAPTIVE_ROWS: "unfinished run: some adaptive rows of {model} are pending",
    Code.FAILED_ADAPTIVE_ROWS: "failed rows of {model} widen the interval",
    Code.TOO_MANY_FAILED: "too many rows of {model} failed: mend it, and use --retry-failed",
    Code.BEYOND_PRIOR: "the posterior of {model} lies far out in a prior's tail: widen it",
    # The rounds of a trialwise model.
    Code.UNCHECKED: "an earlier release weighed these trials: run again to have them checked",
    Code.NO_ROUNDS: "the rounds of {model} have no rows that count yet: run the study again",
    Code.EXPLORATIONS_DISAGREE: "independent searches of the posterior of {model} still find "
    "different modes after {explored:,} likelihoods: narrow its priors, or put interchangeable "
    "parameters in order with a `constraint`",
    Code.HEAVY_TAIL: "a few of the {rows:,} rows of {model} hold most of its weight: try "
    "`adaptive: {more}`",
    Code.ROUNDS_DISAGREE: "the rounds of {model} disagree on its evidence after {rows:,} rows: try "
    "`adaptive: {more}`",
    Code.TOO_NOISY: "the simulated likelihood of {model} is too noisy: give it a `likelihood`, "
    "a lapse rate or a coarser `resolution`",
    Code.ALL_ZERO: "{model} never gave the response of {observed} at their trial {trial}: give "
    "the model a lapse rate, so that every response has some chance",
    Code.IMPOSSIBLE: "{model} cannot give the responses of {observed} up to their trial "
    "{trial}, so its evidence is exactly zero",
    Code.UNDERFLOW: "the `likelihood` of {model} underflows to zero on a trial of {observed}: "
    "return its log from a method `log_likelihood`",
    Code.BIASED: "the copies of {model} cannot follow its hidden state well enough to leave "
    "unscored trials out: allow for outliers, make a lasting trait a parameter or raise `adaptive`",
    # A population.
    Code.PENDING_POPULATION: "unfinished run: the population of {model} is not yet fitted",
    Code.OTHER_POPULATION: "the population was fitted to other participants or priors: make the "
    "change in the study, and run it again",
    Code.POPULATION_MODES: "independent searches of the population of {model} keep finding "
    "different modes: give interchangeable parameters priors that tell them apart",
    Code.POPULATION_HEAVY_TAIL: "the rows of {model} have reached their cap, and are still worth "
    "too little within its population, most of all for {observed}: see whether their fit alone "
    "is far from the others', or share fewer parameters",
    Code.POPULATION_NOT_SMOOTH: "the likelihood of {model} jumps along a parameter that is shared, "
    "or hardly varies: give a change point an `integers` prior, or make the change gradual",
    Code.NULL_UNREACHED: "without this effect {model} fits too differently for its rows: run the "
    "model with and without it, and compare those",
    # A surrogate likelihood.
    Code.NOT_WHOLE: "{model} gives only whole numbers for {statistic}, and the observed value is "
    "not one; check it, or give the statistic a resolution",
    Code.CONTRADICTED: "in {model}, {statistic} is fixed or follows from the other statistics, "
    "and its observed value differs; check it, or leave it out of `joint`",
    Code.UNDEFINED: "too few datasets of {model} give all these statistics",
    Code.UNREACHED: "too few datasets of {model} came near the observed {statistic}, given the "
    "other statistics: it fits badly, or needs more `adaptive` rows",
    Code.TOO_FEW_ROWS: "too few adaptive rows of {model} lie at its posterior: raise `adaptive`",
    Code.NOISELESS: "the regressions miss how {statistic} depends on the parameters and other "
    "statistics of {model}: raise `adaptive`, or if it has no noise, give it a resolution",
    Code.REFITS_DISAGREE: "the refits of {model} disagree on its evidence: raise `adaptive`",
    Code.FOLLOWS_IN_SOME: "{statistic} is fixed or follows from the other statistics in some "
    "models only; leave it out of `joint`, or give the statistics a resolution",
    Code.EXACT_IN_SOME: "only some models give the observed {statistic} exactly; give it a "
    "resolution",
    # A trialwise model's predictions.
    Code.TRIAL_UNRESOLVED: "too few copies of the model come near some real response to resolve "
    "this; allow for outliers, or give the model a `likelihood`",
    Code.NOT_BY_COPY: "what the model returns under this name has no value for each copy",
    Code.UNLEARNED: "the model has learned nothing since the last response; to learn from its own, "
    "it needs `respond`, and a `task` for any outcomes",
    Code.NO_PREDICTIONS: "{model} has no predictions for “{observed}”",
    Code.HELD_OUT_SURPRISE: "only a bound, as few of the fitted parameters and states of {model} "
    "could give the response of trial {trial}",
    # A factor.
    Code.UNLIKE_ALL: "what was observed is atypical of every model",
    Code.SAME_CONSTANT: "the constant {value:g} under both models gives no evidence",
    Code.TOO_EXTREME: "the ratio is too extreme to write",
    # Several observed datasets.
    Code.ONE_MODEL_ASSUMED: "assumes that one model produced all the observed datasets, "
    "independently",
    Code.SOME_IMPOSSIBLE: "{model} cannot give {count:,} of them",
    Code.SOME_FACTORS_BOUNDED: "only a bound, or no factor, for {count:,} of them",
    Code.SOME_EVIDENCE_BOUNDED: "only a bound, or no estimate, for {count:,} of the datasets",
    # A posterior from the prior's rows.
    Code.BEYOND_NEAREST: "the observed values lie beyond the nearest datasets, so there is no "
    "posterior",
    Code.MISCALIBRATED: "the posterior of {parameters} would be poorly calibrated: add draws, or "
    "use `adaptive`",
}


def word(note: Note) -> str:
    """Return a note in words."""
    values = note.values
    return WORDING[note.code].format(s="" if values.get("count") == 1 else "s", **values)


def word_all(notes: Iterable[Note]) -> str:
    """Return several notes as one line."""
    return "; ".join(map(word, notes))


def join_notes(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table as users get it: no internal columns, and its notes as one of text."""
    table = table.drop(columns=INTERNAL, errors="ignore")
    if "notes" not in table:
        return table
    notes = [word_all(each) for each in table.notes]
    if "bayes_factor" in table and "bayes_factor_low" not in table:
        ends = zip(table.bayes_factor, table.low, table.high, notes, strict=True)
        notes = [_kind_of_bound(value, low, high) + note for value, low, high, note in ends]
    table = table.rename(columns={"notes": "note"})
    return table.assign(note=pd.Series(notes, table.index, str))


def _kind_of_bound(value: float, low: float, high: float) -> str:
    if not math.isnan(value):
        return ""
    if low:
        return "lower bound only: "
    return "upper bound only: " if high < math.inf else "no factor: "
