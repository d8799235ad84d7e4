"""A user's folder, and bayesweep run in it as they would."""

import json
import os
import signal
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import dedent

import psutil
import xarray as xr

from bayesweep.errors import InputError, RunError
from bayesweep.plan.study import Plan
from bayesweep.store.folder import RunFolder
from bayesweep.study.definition import definition_of
from bayesweep.workflow.status import run_status
from forking import Forked

COMMAND = [sys.executable, "-P", "-m", "bayesweep"]
PATIENCE = 180  # only turns a hang into a failure


class Project:
    """A working directory, and the processes that were started in it."""

    def __init__(self, path):
        self.path = path
        self._started = []

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(text).lstrip("\n"))
        return file

    def edit(self, name, old, new):
        file = self.path / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def start(self, *arguments, command=None, prelude="", **options):
        """Start bayesweep in a process group of its own, like a terminal's foreground job.

        A `command`, such as COMMAND, starts afresh with Popen's `options`. Otherwise bayesweep is
        forked from a process that has done the slow imports, and first runs the code `prelude`.
        """
        log, arguments = self.path / f".output-{len(self._started)}", [*map(str, arguments)]
        with log.with_suffix(".out").open("w") as out, log.with_suffix(".err").open("w") as err:
            if command is None:
                process = Forked(arguments, prelude, self.path, out.name, err.name, **options)
            else:
                options |= {"cwd": self.path, "stdout": out, "stderr": err}
                with handling(signal.SIGHUP, signal.SIG_DFL):  # also under nohup
                    process = subprocess.Popen(
                        [*command, *arguments], start_new_session=True, **options
                    )
        process.log = log
        self._started.append(process)
        return process

    def finish(self, process, expect=0):
        process.wait(PATIENCE)
        process.out = process.log.with_suffix(".out").read_text()
        process.err = process.log.with_suffix(".err").read_text()
        assert process.returncode == expect, process.err
        return process

    def cli(self, *arguments, expect=0, **options):
        return self.finish(self.start(*arguments, **options), expect)

    def status(self, folder):
        return json.loads(self.cli("status", folder, "--json").out)

    def done(self, folder):
        with suppress(InputError, RunError):
            return run_status(RunFolder.existing(self.path / folder))["done"]
        return 0

    def stop_all(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


@contextmanager
def handling(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def plan_of(study):
    return Plan(definition_of(study))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def open_store(folder):
    """Load the store with plain xarray, which must give no warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)
        return xr.open_zarr(f"{folder}/simulations.zarr", chunks=None).load()


def assert_same_store(folder, other):
    first, second = open_store(folder), open_store(other)
    xr.testing.assert_equal(first, second)
    for name in first.data_vars:
        assert first[name].values.tobytes() == second[name].values.tobytes()


def snapshot(folder):
    """Return the content of every file under a folder."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def run_files(folder):
    """Return the content of a run folder's files, but for its logs and its lock."""
    files = snapshot(Path(folder)).items()
    return {path: content for path, content in files if path.parts[0] not in (".lock", "logs")}
