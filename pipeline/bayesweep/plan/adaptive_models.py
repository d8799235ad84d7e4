"""The adaptive fits that a study asks for, as its run folder will list them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bayesweep.data.observed import Observed, with_names_of
from bayesweep.plan.diff import Diff, Fate
from bayesweep.plan.joint_rounds import check_goal, goal_of, together
from bayesweep.plan.records import new_record
from bayesweep.plan.study import Plan
from bayesweep.store.adaptive import JointModel, TrialwiseModel
from bayesweep.store.folder import RunFolder

FEWEST_ROWS = 50  # of a fit that goes on until it is done


def trialwise_models(plan: Plan, diff: Diff) -> dict[str, TrialwiseModel]:
    """Return the study's trialwise models. Those that keep their rows continue their records."""
    models = {}
    for name, each in plan.trialwise.items():
        own = diff.trialwise[name]
        old, record = own.old, own.new
        assert record is not None and plan.participants is not None
        if old and own.fate is Fate.KEPT:
            record = replace(record, earlier_sources=old.earlier_sources)
        elif old and own.fate is Fate.ACCEPTED:
            record = replace(record, earlier_sources=[*old.earlier_sources, {"source": old.source}])
        elif not own.is_unchanged:
            record = replace(record, files={})
        models[name] = TrialwiseModel(
            name,
            diff.folder.rounds,
            record,
            each.model.priors,
            each.rows or FEWEST_ROWS,
            {observed: trials.key for observed, trials in each.trials.items()},
            plan.resolutions,
            plan.participants.spec.responses,
            each.columns,
            each.model.task,
            is_automatic=each.rows is None,
            population=plan.populations.get(name),
            constants=each.constants,
            tables={observed: table.key for observed, table in plan.tables.items()},
            summary=plan.summary.identities[0] if plan.summary and each.model.task else "",
        )
    return models


def unchecked_participants(diff: Diff, models: Mapping[str, TrialwiseModel]) -> set[str]:
    """Return the participants on whom the present code of some model has not been checked."""
    return {
        observed
        for name, model in models.items()
        for observed, key in model.keys.items()
        if not diff.trialwise[name].keeps_rows or model.status(key).checked_code != model.code_id
    }


def joint_models(
    folder: RunFolder, plan: Plan, observed: Sequence[Observed], given: Mapping[str, Sequence[str]]
) -> dict[str, JointModel]:
    """Return the ordinary simulators that have rounds, where `given` are their statistics so far.

    Their rows from the prior vouch for their code, so the rounds keep no history of it.
    """
    if not plan.joint_rows:
        return {}
    observed = with_names_of([name for each in given.values() for name in each], observed)
    # Until a model has given a dataset, it is taken to give all that was observed.
    seen = list(dict.fromkeys(name for each in observed for name in each.values))
    statistics, names = together({m: given.get(m) or seen for m in plan.models}, plan.spec.joint)
    models = {}
    for name in names:
        model, rows, goals = plan.models[name], plan.joint_rows[name], {}
        keys: dict[str, str] = {}
        for dataset in observed:
            if goal := goal_of(dataset, statistics, plan.spec.statistics, model.points):
                check_goal(model, rows, dataset, goal, is_sure=all(map(given.get, plan.models)))
                goals[keys.setdefault(dataset.name, goal.key(model.points))] = goal
        if goals:
            record = new_record(plan, model, 0)
            models[name] = JointModel(name, folder.rounds, record, model.priors, rows, keys, goals)
    return models
