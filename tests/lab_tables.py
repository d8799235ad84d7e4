"""A study of one trialwise model, to read tables by."""

from bayesweep import Study
from projects import plan_of

MODELS = """
    import numpy as np
    import bayesweep

    @bayesweep.trialwise
    class Chooser:
        def __init__(self, rng, size, p):
            self.size, self.p = size, p

        def respond(self, rng):
            return {{"{response}": rng.random(self.size) < self.p}}

        def see(self, rng, {sees}):
            pass

        def likelihood(self, rng, {response}):
            return np.where({response} == 1, self.p, 1 - self.p)
"""


def study_of(project, sees="", response="choice", **data):
    """Return a study whose model `sees` these columns, by default of trials.csv."""
    project.write("models.py", MODELS.format(sees=sees, response=response))
    models = {
        name: {"simulator": "models.py:Chooser", "parameters": {"p": p}}
        for name, p in (("keen", 0.9), ("fair", 0.5))
    }
    usual = {"file": "trials.csv", "by": "person", "responses": [response], "no_response": "skip"}
    return Study(models=models, data=usual | data)


def read(project, table=None, **keys):
    """Return the study's plan, with `table` as the lines of trials.csv, or as one text of them."""
    if table is not None:
        project.write("trials.csv", "\n".join(table.split() if isinstance(table, str) else table))
    return plan_of(study_of(project, **keys))


def column(plan, name="choice"):
    """Return each participant's values, with None for a gap."""
    return {
        each.name: [value if value == value else None for value in each.trials.table[name]]
        for each in plan.participants
    }
