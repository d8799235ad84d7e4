"""The identity that each model of a study would give its results."""

from itertools import product

from bayesweep.plan.imported import ImportedPlan
from bayesweep.plan.model import ModelPlan
from bayesweep.plan.study import Plan
from bayesweep.store.identity import BLOCK_KEY, IMPORTED, ModelRecord
from bayesweep.study.points import Points
from bayesweep.study.sampler import Segment
from bayesweep.study.streams import STREAM_VERSION


def new_record(
    plan: Plan, model: ModelPlan, draws: int, old: ModelRecord | None = None
) -> ModelRecord:
    """Return a simulator's record. The same code keeps the digest that it has in `old`."""
    key = f"models.{model.name}"
    parameters = {
        **model.constants,
        **{name: prior.document() for name, prior in model.priors.written.items()},
        **{name: {"file content": file.digest} for name, file in model.files.items()},
        **{n: {"grid": "words" if a.worded else "numbers"} for n, a in model.points.axes.items()},
    }
    meaning = {
        "seed": plan.spec.seed,
        "bayesweep's random streams": STREAM_VERSION,
        **({"sampling": plan.spec.sampling} if model.priors and draws else {}),
        BLOCK_KEY.format(model.name): model.simulator.block,
        **{f"{key}.parameters.{name}": value for name, value in sorted(parameters.items())},
    }
    if constraint := model.priors.spelled_constraint:
        meaning[f"{key}.constraint"] = constraint
    sources = [" + ".join(each) for each in product(*(f.identities for f in model.functions))]
    source = old.source if old and old.source in sources else sources[0]
    segment = Segment(0, 0, len(model.points), 0, draws)
    return ModelRecord(meaning, source, model.points, (segment,))


def imported_record(name: str, model: ImportedPlan) -> ModelRecord:
    """Return the record of a model whose rows come from a table."""
    meaning = {f"models.{name}.imported, {key}": value for key, value in model.meaning.items()}
    return ModelRecord(meaning, IMPORTED, Points(), (Segment(0, 0, 1, 0, model.rows),))
