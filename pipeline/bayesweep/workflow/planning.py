"""Planning: whole studies are simulated from a population, and each is run like a real one."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from bayesweep.errors import InputError, RunError
from bayesweep.inference.findings import Findings
from bayesweep.inference.population import EFFECT, FACTOR, SUMMARY
from bayesweep.plan.population import plan_populations
from bayesweep.plan.study import Plan
from bayesweep.report.notes import join_notes
from bayesweep.store.export import write_csv
from bayesweep.store.files import explaining_storage_faults
from bayesweep.study.definition import Definition
from bayesweep.study.limits import MAX_OBSERVED
from bayesweep.study.population import Population
from bayesweep.study.streams import entropy
from bayesweep.workflow.prepare import Options, prepare
from bayesweep.workflow.recover import NAME, TABLE, on_simulated, playing, trials_alone
from bayesweep.workflow.run import carry_out
from bayesweep.workflow.true_population import TruePopulation, true_populations

DEFAULT_STUDIES = 10
STUDIES, RESULTS = "studies", ("model_recovery.csv", "population_recovery.csv")


@dataclass(frozen=True)
class Planned:
    """What the simulated studies found, beside the truth."""

    participants: int
    models: pd.DataFrame  # by study: the true model's log factor over its closest rival
    quantities: pd.DataFrame  # by study and quantity, under the model that played
    out: Path


def plan_studies(
    study: Definition,
    out: Path | None,
    options: Options,
    participants: int | None,
    studies: int | None,
    source: Path | None,
) -> Planned:
    """Let each model play so many studies, and run them in `out`.

    Their populations come from `source`, which is a table or a run folder, or else from the prior.
    """
    out = (out or Path("runs", f"{study.name}-planning")).expanduser()
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not (out / STUDIES).is_dir()):
        raise InputError(f"{out} holds something other than simulated studies: use another --out")
    plan = Plan(study := trials_alone(study), is_for_playing=True)
    assert plan.participants is not None
    if (count := participants or len(plan.participants)) > MAX_OBSERVED:
        raise InputError(f"--participants: the limit is {MAX_OBSERVED:,}")
    # Evenly through the table, so that its groups keep their proportions.
    real = {
        str(k + 1): plan.participants[k * len(plan.participants) // count] for k in range(count)
    }
    classes = {name: each.model for name, each in plan.trialwise.items()}
    with study.origin.locating():
        populations = plan_populations(plan.spec, classes, real)
    if not (players := {name: each for name, each in populations.items() if classes[name].task}):
        raise InputError(
            "--studies and --population need a model that has both a `task` and a population. "
            "Add `population: true` to the study"
        )
    truths = true_populations(source, players, {name: classes[name].priors for name in players})
    models, quantities, has_changed = [], [], False

    def note_change() -> None:
        nonlocal has_changed
        has_changed = True
        for name in RESULTS:
            (out / name).unlink(missing_ok=True)

    with playing(plan) as play, tempfile.TemporaryDirectory() as scratch:
        for number, model in _in_turn(studies or DEFAULT_STUDIES, players):
            rng = np.random.default_rng(entropy(plan.spec.seed, model, "study", number))
            truth, first = truths[model](rng), (number - 1) * count
            people = zip(real.items(), truth.people(rng), strict=True)
            table = pd.concat(
                play(model, person, first + int(name), scores)[1].assign(**{NAME: name})
                for (name, person), scores in people
            )
            table, labels = _with_predictors(table, [*populations.values()])
            table.to_csv(file := Path(scratch, TABLE), index=False)
            simulated = on_simulated(study, file, table, {"by": [*labels, NAME]})
            folder = out / STUDIES / f"{quote(model, safe='')}-{number}"
            try:
                findings, _ = carry_out(prepare(simulated, folder, options), note_change)
            except InputError as error:
                raise (RunError(str(error)) if has_changed else error) from None
            models.append(_verdict(findings, model) | {"study": number})
            quantities.append(_beside_truth(findings, model, truth).assign(study=number))
    planned = Planned(count, join_notes(pd.DataFrame(models)), pd.concat(quantities), out)
    with explaining_storage_faults(out):
        write_csv(out / RESULTS[0], planned.models)
        write_csv(out / RESULTS[1], planned.quantities)
    return planned


def _in_turn(studies: int, players: dict[str, Population]) -> Iterator[tuple[int, str]]:
    return ((number, model) for number in range(1, studies + 1) for model in players)


def _with_predictors(
    table: pd.DataFrame, populations: list[Population]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table with each predictor as a column, and those of them that make groups."""
    predictors = {name: own for each in populations for name, own in each.predictors.items()}
    for name, each in predictors.items():
        values = [each.levels[int(k)] for k in each.values] if each.levels else each.values
        table[name] = table[NAME].map(dict(zip(populations[0].people, values, strict=True)))
    # As a part of the name, a label stays a word, even if it is a number.
    return table, [name for name, each in predictors.items() if len(each.levels) > 2]


def _verdict(findings: Findings, model: str) -> dict[str, object]:
    """Return a model's log factor over its closest rival, which is unknown if any rival's is."""
    factors = findings.populations.factors
    own = factors[factors.model == model].sort_values("log_bayes_factor", na_position="first")
    closest = own.drop(columns="model").head(1).to_dict("records") or [{"notes": ()}]
    return {"simulated": model, "study": 0} | {str(k): v for k, v in closest[0].items()}


def _beside_truth(findings: Findings, model: str, truth: TruePopulation) -> pd.DataFrame:
    """Return the true quantities of a model's population, and what was found of each."""
    keys = ["model", "parameter", "quantity", *EFFECT[2:]]
    true = pd.DataFrame([(model, *key, value) for key, value in truth.values.items()])
    found = join_notes(findings.populations.table)[[*keys, *SUMMARY, *FACTOR, "note"]]
    return true.set_axis([*keys, "true"], axis=1).merge(found, "left", keys)
