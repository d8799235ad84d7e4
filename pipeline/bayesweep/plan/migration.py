"""What must be made again in a folder of an earlier format, when it is next run."""

from collections.abc import Collection

from bayesweep.plan.study import Plan
from bayesweep.simulators.row_batch import DONE, FAILED
from bayesweep.store.adaptive import JointModel, read_adaptive
from bayesweep.store.identity import without_rows
from bayesweep.store.manifest import remove_results
from bayesweep.store.trials import read_trials
from bayesweep.store.workspace import Workspace
from bayesweep.study.points import TRIALS


def migrate(workspace: Workspace, plan: Plan, kept: Collection[str]) -> None:
    """Make pending what an earlier format holds, and this release would make otherwise.

    `kept` are the models that keep their rows from the prior. Trialwise fits need no rule here:
    a block of each is repeated, and they are kept if it comes out the same.
    """
    folder, records = workspace.folder, workspace.records
    if not workspace.writer or workspace.found_format > 2:
        return
    # Up to format 2, a surrogate likelihood could drop a statistic that others nearly determine.
    for model in JointModel.among(read_adaptive(folder)).values():
        for key in filter(model.is_whole, model.goals):
            if (state := model.state(key)).status.is_finished:
                remove_results(folder)
                state.reopen()
                state.save()
    for name in (name for name in plan.trialwise if name in kept):
        if _plays_differently(workspace, plan, name):
            workspace.say(f"This release plays {name} differently, so its rows are made again.")
            workspace.store.reopen(name, (DONE, FAILED))
            records[name] = without_rows(records[name], 0, records[name].rows)


def _plays_differently(workspace: Workspace, plan: Plan, name: str) -> bool:
    """Return whether a trialwise model's rows from the prior would now come out otherwise.

    Up to format 2, `learn` never ran on a trial without a response, and all objects shared a
    constant that is a list.
    """
    from bayesweep.simulators.trialwise.particles import ParticipantModel
    from bayesweep.simulators.trialwise.trial_sequence import TrialSequence

    own, keys = plan.trialwise[name].model, workspace.records[name].points.axes[TRIALS].values
    sequences = (TrialSequence(read_trials(workspace.folder, key)) for key in keys)
    with own.code.loaded() as cls:
        models = (ParticipantModel(cls, each, {}) for each in sequences)  # type: ignore[arg-type]
        learns = any("learn" in m.methods and m.learns != [*m.sequence.answered] for m in models)
    return learns or any(isinstance(each, list | dict) for each in own.constants.values())
