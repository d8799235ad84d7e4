from contextlib import closing

import pytest

import bayesweep
from bayesweep.execution.briefing import job_of
from bayesweep.simulators.outcome import Request
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.simulation import Simulation
from projects import plan_of


class Model:
    """One model, whose rows are simulated without a run."""

    def __init__(self, simulator, parameters=None, draws=1, timeout=None, **keys):
        model = {"simulator": simulator, "parameters": parameters or {}, "timeout": timeout}
        self.plan = plan_of(bayesweep.Study(draws=draws, models={"m": model}, **keys))
        self.job = job_of(self.plan, "m")
        self.simulation = Simulation(self.job)

    @property
    def identity(self):
        return self.plan.models["m"].simulator.identities[0]

    def piece(self):
        with self.simulation.loaded():
            return self.simulation.rows(Request("m", 0, self.job.sampler.rows), [0])

    def statistics(self):
        piece = self.piece()
        assert not piece.failures, piece.failures[0]
        return dict(zip(piece.names, piece.statistics.tolist(), strict=True))

    def in_sandbox(self, memory=None, probe=False):
        with closing(Runner(packed({"m": self.job}), memory)) as runner:
            return list(runner.pieces(Request("m", 0, self.job.sampler.rows, probe=probe)))


@pytest.fixture
def model(project):
    return Model
