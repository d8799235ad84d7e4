"""Recovery: models play on the participants' designs, and the study is run on what they did."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.data.participants import Participant
from bayesweep.data.tables import as_argument
from bayesweep.errors import InputError, RunError
from bayesweep.inference.checks.recovered import Recovered, recovered_from
from bayesweep.plan.model_checks import check_classes, explained
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import trialwise_spec
from bayesweep.report.recovery_figure import recovered_figure
from bayesweep.simulators.requests import PlaySession
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.store.export import write_csv
from bayesweep.store.files import explaining_storage_faults, write_if_changed
from bayesweep.store.folder import STAGED, RunFolder
from bayesweep.study.definition import Definition
from bayesweep.study.limits import MAX_OBSERVED
from bayesweep.workflow.check_trialwise import replies_from
from bayesweep.workflow.prepare import Options, prepare
from bayesweep.workflow.run import carry_out

# Columns of the simulated table, named so that a real one is unlikely to have them.
NAME, MODEL, SCORED = "simulated_participant", "simulated_by", "simulated_is_scored"
TABLE, RUN = "simulated_trials.csv", "run"
RESULTS = "model_recovery.csv", "parameter_recovery.csv", "recovery.svg"


def recover(
    study: Definition, out: Path | None, options: Options, participants: int
) -> tuple[Recovered, RunFolder]:
    """Run a recovery. `out` gets the simulated table, the results, and a run folder named run."""
    out = (out or Path("runs", f"{study.name}-recovery")).expanduser()
    if not _is_free_or_a_recovery(out):
        raise InputError(f"{out} holds something other than a recovery: use another --out")
    plan = Plan(study := _one_by_one(trials_alone(study)), is_for_playing=True)
    if participants * len(plan.trialwise) > MAX_OBSERVED:
        raise InputError(f"--participants: the limit is {MAX_OBSERVED:,} for all models together")
    truths, tables = zip(*_played(plan, participants), strict=True)
    content, has_changed = pd.concat(tables).to_csv(index=False).encode(), False
    with explaining_storage_faults(out), _staged(out, content) as table:
        prepared = prepare(
            on_simulated(study, table, tables[0], {"by": NAME, "group": MODEL}), out / RUN, options
        )

    def replace_table() -> None:
        nonlocal has_changed
        has_changed = True
        for name in RESULTS:
            (out / name).unlink(missing_ok=True)
        write_if_changed(out / TABLE, content)

    try:
        recovered = recovered_from(carry_out(prepared, replace_table)[0], truths)
    except InputError as error:
        if has_changed:
            raise RunError(str(error)) from None
        raise
    with explaining_storage_faults(out):
        write_csv(out / RESULTS[0], recovered.models)
        write_csv(out / RESULTS[1], recovered.parameters)
        recovered_figure(recovered).savefig(out / RESULTS[2])
    return recovered, prepared.folder


def _is_free_or_a_recovery(out: Path) -> bool:
    """Return whether a path is new or empty, or holds a recovery, however early that stopped."""
    if not out.is_dir():
        return not out.exists()
    names = {each.name for each in out.iterdir()}
    return TABLE in names or (names <= {STAGED, RUN} and RunFolder(out / RUN).manifest is None)


@contextmanager
def _staged(out: Path, content: bytes) -> Iterator[Path]:
    """Yield a passing copy of the table, from which to read the study before `out` changes."""
    table = out / STAGED / TABLE
    made = [table.parent, *(each for each in (out, *out.parents) if not each.exists())]
    try:
        write_if_changed(table, content)
        yield table
    finally:
        with suppress(OSError):
            table.unlink(missing_ok=True)
            for each in made:
                each.rmdir()


def trials_alone(study: Definition) -> Definition:
    """Return the study without its statistics, and without the models that give nothing else."""
    trialwise = Plan(study, is_for_playing=True).trialwise
    if not any(each.model.task for each in trialwise.values()):
        raise InputError("recovery needs a trialwise model that can play alone: give one a `task`")
    kept = {k: v for k, v in study.document.items() if k not in ("summary", "joint", "report")}
    kept["models"] = {name: kept["models"][name] for name in trialwise}
    responses = study.spec.data.responses  # type: ignore[union-attr]
    kept["statistics"] = {k: v for k, v in kept.get("statistics", {}).items() if k in responses}
    return Definition.of(kept, study.origin, study.base, study.name)


def _one_by_one(study: Definition) -> Definition:
    """Return the study without its populations, as people who follow different models are none."""

    def without(keys: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in keys.items() if key != "population"}

    models = {name: without(each) for name, each in study.document["models"].items()}
    kept = without(study.document) | {"models": models}
    return Definition.of(kept, study.origin, study.base, study.name)


@contextmanager
def playing(plan: Plan) -> Iterator[Callable[..., tuple[Any, pd.DataFrame]]]:
    """Yield a function that lets a model play a design, and returns its parameters and trials."""
    assert plan.participants is not None
    columns = [name for each in plan.trialwise.values() for name in each.columns]
    specs = {name: trialwise_spec(plan, name) for name in plan.trialwise}

    def play(
        model: str, real: Participant, number: int, scores: np.ndarray | None = None
    ) -> tuple[Any, pd.DataFrame]:
        key = plan.trialwise[model].trials[real.name].key
        (reply,) = replies_from(runner, [request := PlaySession(model, key, scores, start=number)])
        if reply.failure:
            raise InputError(f"{model} could not play alone. {explained(plan, request, reply)}")
        truth, played = reply.found
        own = {column: values[0] for column, values in played.items()}
        return truth, real.trials_for(columns).table.assign(
            **{SCORED: real.scored.astype(int)} | own
        )

    with closing(Runner(packed(specs), None)) as runner:
        if not plan.participants.tables.lacks_responses:  # or the run checks them on what they play
            check_classes(plan, partial(replies_from, runner))
        yield play


def _played(plan: Plan, count: int) -> Iterator[tuple[tuple[str, str, Any], pd.DataFrame]]:
    """Yield each simulated participant's name, model and parameters, and their trials."""
    assert plan.participants is not None
    with playing(plan) as play:
        for model in (name for name, each in plan.trialwise.items() if each.model.task):
            for number, real in zip(range(1, count + 1), cycle(plan.participants)):
                (truth, table), name = play(model, real, number), f"{model} {number}"
                yield (name, model, truth), table.assign(**{NAME: name, MODEL: model})


def on_simulated(
    study: Definition, file: Path, table: pd.DataFrame, labels: dict[str, Any]
) -> Definition:
    """Return the study with a simulated table for its data. `labels` are its `by` and `group`."""
    spec: Any = study.spec.data
    data: dict[str, Any] = {"file": str(file.absolute())} | labels
    data["scored"] = f"{SCORED} == 1"
    outcomes = [name for name in spec.outcomes if name in table or as_argument(name) in table]
    data |= {"responses": spec.responses, "outcomes": outcomes}
    data |= {"order": [], "no_response": spec.no_response}  # the rows were written in order
    origin = replace(study.origin, overridden=(*study.origin.overridden, ("data",)))
    return Definition.of(study.document | {"data": data}, origin, study.base, study.name)
