from contextlib import closing

import pytest

import bayesweep
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.simulation import Simulation
from projects import plan_of


class Model:
    """One model, whose rows are simulated without a run."""

    def __init__(self, simulator, parameters=None, draws=1, timeout=None, **keys):
        model = {"simulator": simulator, "parameters": parameters or {}, "timeout": timeout}
        self.plan = plan_of(bayesweep.Study(draws=draws, models={"m": model}, **keys))
        self.spec = prior_spec(self.plan, "m")
        self.simulation = Simulation(self.spec)

    @property
    def identity(self):
        return self.plan.models["m"].simulator.identities[0]

    def batch(self):
        with self.simulation.loaded():
            return self.simulation.rows(SimulateRows("m", 0, self.spec.sampler.rows), [0])

    def statistics(self):
        batch = self.batch()
        assert not batch.failures, batch.failures[0]
        return dict(zip(batch.names, batch.statistics.tolist(), strict=True))

    def in_sandbox(self, memory=None, probe=False):
        with closing(Runner(packed({"m": self.spec}), memory)) as runner:
            return list(runner.batches(SimulateRows("m", 0, self.spec.sampler.rows, probe=probe)))


@pytest.fixture
def model(project):
    return Model
