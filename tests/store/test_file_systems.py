"""NFS and macOS, as far as stand-ins can show them."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

import bayesweep
from bayesweep import RunError, shared_files
from bayesweep.execution.cluster.job_records import JobGroup, groups
from bayesweep.store.files import write_if_changed
from bayesweep.store.folder import RunFolder
from bayesweep.store.lock import Lock
from bayesweep.workflow.status import run_status


def go_stale(monkeypatch, times):
    """Each read fails so many times before it succeeds."""
    read, failures = Path.read_bytes, {}

    def read_bytes(path):
        failures[path] = (failures.get(path, 0) + 1) % (times + 1)
        if failures[path]:
            raise OSError(errno.ESTALE, "Stale file handle")
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    monkeypatch.setattr(shared_files, "STALE_PAUSES", (0, 0))


def test_a_run_is_read_while_another_host_replaces_its_files(project, client, monkeypatch):
    project.write("m.py", "def one(rng):\n    return {'x': rng.normal()}")
    project.write("study.yaml", "{seed: 1, draws: 5, models: {a: {simulator: 'm.py:one'}}}")
    bayesweep.run("study.yaml", "run", client=client, report=False)
    folder = RunFolder.existing("run")
    JobGroup(folder.path, "slurm", "driver", "ours", has_ended=True).save()
    with Lock(folder.lock), monkeypatch.context() as patches:
        go_stale(patches, times=1)
        status = run_status(folder)
        assert folder.read_manifest()["models"].keys() == {"a"}
        assert len(groups(folder.path)) == 1
    assert (status["done"], status["driver"]["pid"]) == (5, os.getpid())


def test_a_handle_that_stays_stale_is_explained(tmp_path, monkeypatch):
    go_stale(monkeypatch, times=99)
    with pytest.raises(RunError, match="stale NFS handle"):
        shared_files.read_shared(tmp_path / "file")


@pytest.mark.parametrize("is_offered", [True, False])
def test_macos_flushes_the_drive_where_the_file_system_can(tmp_path, monkeypatch, is_offered):
    flushes = []

    def full_sync(descriptor, command):
        if not is_offered:
            raise OSError(errno.ENOTSUP, "Not supported")
        flushes.append(command)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda _: flushes.append("plain"))
    write_if_changed(tmp_path / "file", b"1")
    assert flushes == [51 if is_offered else "plain"] * 2  # the file, and its folder
