"""Commit, crash at any write, resume and extend, in any order: a finished row is never wrong."""

import shutil
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import bayesweep
from bayesweep.execution.pending_rows import PendingRows
from bayesweep.plan import reconcile
from bayesweep.plan.diff import Diff
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.row_batch import DONE, PENDING
from bayesweep.simulators.simulation import Simulation
from bayesweep.store import workspace
from bayesweep.store.folder import RunFolder
from bayesweep.store.layout import Layout
from bayesweep.store.lock import Lock
from bayesweep.store.receipts import write_receipt
from bayesweep.store.simulations import Simulations
from projects import open_store, plan_of

CRASHES = st.none() | st.integers(0, 9)
MODELS = """
import bayesweep

def single(rng, level, p):
    return {"x": level + p, "noise": rng.random()}

@bayesweep.vectorized(block=3)
def blocks(rng, level, p):
    return {"noise": rng.poisson(9 * level) + rng.random(3), "x": level + p, "extra": p}
"""


class Crash(BaseException):
    pass


@contextmanager
def crashing_after(renames):
    """Every write ends in a rename, so these are all the states that a kill can leave."""
    replace, left = Path.replace, iter(range(10**6 if renames is None else renames))

    def counted(path, target):
        if Path(target).name != "owner.json" and next(left, None) is None:
            raise Crash
        return replace(path, target)

    with mock.patch.object(Path, "replace", counted), suppress(Crash):
        yield


class RunFolderLife(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = RunFolder(Path(tempfile.mkdtemp()) / "run")
        self.code = self.folder.path.with_name("models.py")
        self.code.write_text(MODELS)
        self.lock = Lock(self.folder.lock).__enter__()
        self.simulators, self.levels, self.draws = {"a": "single"}, [1, 2], 3
        self.workspace = None
        self.promised = {}  # by (model, row): what was committed, or has a receipt
        self.seen = {}
        self.resume(None)

    def teardown(self):
        self.resume(None)
        for model in self.simulators:
            while self.workspace.store.stretches(model, PENDING):
                self.finish_rows(model, 0, 99, False, None)
            table = bayesweep.open_run(self.folder.path).table(model)
            assert table.level.value_counts().to_dict() == dict.fromkeys(self.levels, self.draws)
            assert table.noise.is_unique
        self.finished_rows_are_right_and_stay()
        self.lock.__exit__()
        shutil.rmtree(self.folder.path.parent)

    @rule(crash=CRASHES)
    def resume(self, crash):
        parameters = {
            "level": {"grid": self.levels},
            "p": {"prior": "uniform", "low": 0, "high": 1},
        }
        models = {
            name: {"simulator": f"{self.code}:{function}", "parameters": parameters}
            for name, function in self.simulators.items()
        }
        self.plan = plan_of(bayesweep.Study(draws=self.draws, models=models))
        self.workspace = None
        tiny_chunks = mock.patch.object(reconcile, "Layout", partial(Layout, chunk_rows=4))
        with tiny_chunks, crashing_after(crash):
            opened = workspace.Workspace(RunFolder(self.folder.path), self.lock, print)
            diff = Diff.between(opened.folder, self.plan, self.plan.draws, False)
            reconcile.reconcile(opened, self.plan, diff, [], {})
            self.workspace = opened
            assert self.promised.items() <= self.done_rows().items()

    @rule(what=st.sampled_from(["draws", "points", "models"]), crash=CRASHES)
    def extend(self, what, crash):
        if what == "draws":
            self.draws += 1
        elif what == "points":
            self.levels = [len(self.levels) + 1, *self.levels]
        else:
            self.simulators["b"] = "blocks"
        self.resume(crash)

    @precondition(lambda self: self.workspace)
    @rule(
        model=st.sampled_from("ab"),
        skip=st.integers(0, 2),
        calls=st.integers(1, 5),
        receipt=st.booleans(),
        crash=CRASHES,
    )
    def finish_rows(self, model, skip, calls, receipt, crash):
        opened = self.workspace
        model = model if model in self.simulators else "a"
        spec = prior_spec(self.plan, model, opened.records[model])
        pending_rows = PendingRows(spec, opened.store.stretches(model, PENDING), ())
        stretches = [pending_rows.take(calls) for _ in range(skip + 1) if pending_rows.rows]
        if not stretches:
            return
        simulation = Simulation(spec)
        with simulation.loaded():
            batch = simulation.rows(SimulateRows(model, *stretches[-1]), [0])
        noise = batch.statistics[batch.names.index("noise")]
        rows = {(model, batch.start + k): value for k, value in enumerate(noise)}
        if receipt:
            batch = write_receipt(self.folder.receipts, spec.rows_id, batch)
            self.promised |= rows
        self.workspace = None
        with crashing_after(crash):
            buffer = opened.commit_buffer()
            buffer.add(batch)
            buffer.commit()
            self.workspace = opened
            self.promised |= rows

    def done_rows(self):
        store, found = Simulations.open(self.folder.store), {}
        for model, layout in store.models.items():
            rows = store.read(model, 0, layout.rows)
            for row in np.flatnonzero(rows.status == DONE):
                assert rows.statistics["x"][row] == sum(p[row] for p in rows.parameters.values())
                found[model, row] = rows.statistics["noise"][row]
        return found

    @invariant()
    def finished_rows_are_right_and_stay(self):
        found = self.done_rows()
        assert self.seen.items() <= found.items()
        self.seen = found
        if self.workspace is None:  # just crashed
            assert int((open_store(self.folder.path).status == DONE).sum()) == len(found)


TestRunFolderLife = pytest.mark.slow(RunFolderLife.TestCase)
TestRunFolderLife.settings = settings(max_examples=8, stateful_step_count=12)
