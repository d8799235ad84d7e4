"""Fits and trials in packs: nothing is lost, and no older copy stands in for a newer one."""

import errno
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from file_counts import made_up_fit, made_up_model, made_up_trials

import bayesweep
from bayesweep import RunError, shared_files
from bayesweep.plan.diff import Diff
from bayesweep.plan.reconcile import _clear_unclaimed_fits, set_aside_outdated
from bayesweep.simulators.designs import trials_at
from bayesweep.store import packing, trials
from bayesweep.store.adaptive import read_adaptive
from bayesweep.store.adaptive_state import DamagedState
from bayesweep.store.fit_files import FitFiles
from bayesweep.store.folder import RunFolder
from bayesweep.store.lock import Lock
from bayesweep.store.packing import Packer, pack
from bayesweep.store.packs import Member
from bayesweep.store.workspace import Workspace
from coins import COINS
from projects import plan_of, snapshot, wait_for


class Crash(BaseException):
    pass


@contextmanager
def at_step(number, act):
    """Act just before that rename or deletion. These are all the states that a kill can leave."""
    steps = iter(range(10**6))

    def counted(original):
        def step(path, *arguments, **options):
            if next(steps) == number:
                act()
            return original(path, *arguments, **options)

        return step

    patches = {name: counted(getattr(Path, name)) for name in ("replace", "unlink")}
    with mock.patch.multiple(Path, **patches), suppress(Crash):
        yield


def crash():
    raise Crash


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


def packed_names(files):
    names = []
    for path in files.packs():
        with zipfile.ZipFile(path) as archive:
            names += archive.namelist()
    return sorted(names)


def pack_loose(model):
    return pack(model.files, model.files.loose())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return RunFolder(tmp_path)


@pytest.fixture
def model(folder):
    """Three fits, which were packed with 2 rows, and are now packed with 5."""
    model = made_up_model(folder, "a", 3)
    for rows in (2, 5):
        for key in model.distinct_keys:
            made_up_fit(model, key, rows).save()
        pack_loose(model)
    return made_up_model(folder, "a", 3)


@pytest.mark.parametrize("seed", range(3))
def test_packing_with_crashes_reads_like_a_dict(folder, monkeypatch, seed):
    monkeypatch.setattr(packing, "MOST_PACKED", 4)
    rng, expected = np.random.default_rng(seed), {}
    names = [f"m-{number}.npz" for number in range(12)]
    old_reader, files = FitFiles(folder.path, "m"), FitFiles(folder.path, "m")

    def check():
        for reader in (FitFiles(folder.path, "m"), *[old_reader] * int(rng.integers(2))):
            assert {n: found[1] for n in names if (found := reader.read(n))} == expected
        assert sorted(files.names()) == sorted(expected)

    for _ in range(40):
        for name in rng.choice(names, rng.integers(4)).tolist():
            expected[name] = rng.bytes(rng.integers(1, 30))
            (folder.path / name).write_bytes(expected[name])
        with at_step(rng.integers(8), crash if rng.random() < 0.5 else check):
            pack(files, [path for path in files.loose() if rng.random() < 0.8])
        if rng.random() < 0.15:
            files.pack_list.write_bytes(rng.bytes(9))
        check()
    pack(files, files.loose())
    check()
    assert packed_names(files) == sorted(expected) and not files.loose()


def test_files_stay_few_while_fits_end_and_are_extended(folder, monkeypatch):
    monkeypatch.setattr(packing, "MOST_LOOSE", 8)
    models = {name: made_up_model(folder, name, 40) for name in "ab"}
    with Lock(folder.lock) as lock:
        packer = Packer(lock, pytest.fail)
        for rows in (1, 2):
            for number, key in enumerate(models["a"].distinct_keys):
                for model in models.values():
                    (state := made_up_fit(model, key, rows)).save()
                    packer.add(model, state.path)
                    assert len([*folder.rounds.iterdir()]) <= 8 + 2 * 6
                if (rows, number) == (1, 3):
                    packer.pack_all(models)
                    assert {path.suffix for path in folder.rounds.iterdir()} == {".npz"}
        packer.pack_all(models)
        before = snapshot(folder.rounds)
        packer.pack_all(models)
    assert snapshot(folder.rounds) == before
    for model in models.values():
        assert model.counts().tolist() == [0, 80, 0] and len(packed_names(model.files)) == 40


def test_statuses_list_no_folder_for_each_fit(folder, model):
    larger = made_up_model(folder, "a", 50)
    unpacked = made_up_model(folder, "b", 50)
    with mock.patch.object(Path, "glob", autospec=True, side_effect=Path.glob) as glob:
        assert larger.counts().tolist() == [47, 15, 0] and unpacked.counts()[0] == 50
    assert glob.call_count <= 2
    assert [larger.path(key).exists() for key in larger.distinct_keys[2:4]] == [True, False]


def test_a_flipped_bit_anywhere_gives_the_fit_or_none_of_it(folder, model):
    (path,) = model.files.packs()
    size, costs = path.stat().st_size, set()
    for place in [*range(0, size, 1201), *range(size - 110, size, 5)]:
        flip(path, place)
        reader, lost = made_up_model(folder, "a", 3), 0
        for key in reader.distinct_keys:
            assert reader.status(key).done in (0, 5)
            rows = len(reader.state(key)) if reader.is_whole(key) else 0
            assert rows in (0, 5)
            lost += not rows
        assert lost <= 1 or place > size - 300  # the pack's directory is at its end
        costs.add(lost)
        flip(path, place)
    assert {1, 3} <= costs


def test_a_damaged_member_stays_damaged_until_it_is_made_again(model):
    first, second, _ = model.distinct_keys
    flip(model.path(first), 1500)
    made_up_fit(model, second, 6).save()
    assert pack_loose(model) == []
    with pytest.raises(DamagedState, match=f"zip/.*{first}.npz is damaged"):
        model.state(first)
    made_up_fit(model, first, 7).save()
    pack_loose(model)
    assert [len(model.state(key)) for key in model.distinct_keys] == [7, 6, 5]


def test_damage_never_uncovers_an_older_copy(folder, model):
    key, (old,) = model.distinct_keys[0], model.files.packs()
    content = old.read_bytes()
    made_up_fit(model, key, 9).save()
    model.path(key).write_bytes(b"")
    assert not model.is_whole(key) and model.status(key).done == 0

    made_up_fit(model, key, 9).save()
    pack_loose(model)
    new = model.path(key)
    old.write_bytes(content)  # as in a copy of the folder that was brought up to date
    new.write_bytes(new.read_bytes()[:-30])
    reader = made_up_model(folder, "a", 3)
    with pytest.raises(DamagedState, match=new.name):
        reader.state(key)
    assert pack_loose(reader) == [new]
    assert len(reader.state(key)) == 0 and not old.exists()


def test_a_stale_handle_on_a_pack_is_tried_again_and_then_explained(model, monkeypatch):
    monkeypatch.setattr(shared_files, "STALE_PAUSES", (0, 0))
    stale, key = OSError(errno.ESTALE, "Stale file handle"), model.distinct_keys[0]
    content = model.files.read(model.empty_state(key).path.name)[1]
    with mock.patch.object(Member, "read", side_effect=[stale, content]):
        assert len(model.state(key)) == 5
    with mock.patch.object(Member, "read", side_effect=stale), pytest.raises(RunError, match="NFS"):
        model.state(key)


WRITER = """
import itertools, sys
from pathlib import Path
from bayesweep.store import packing
from bayesweep.store.files import write_atomically
from bayesweep.store.fit_files import FitFiles

packing.MOST_PACKED, files = 4, FitFiles(Path(sys.argv[1]), "m")
for step in itertools.count():
    write_atomically(files.folder / f"m-{step % 10}.npz", b"%d" % step)
    if step % 3 == 0:
        packing.pack(files, files.loose())
"""


def test_a_reader_never_goes_back_while_a_driver_packs_and_is_killed(tmp_path):
    reader, latest = FitFiles(tmp_path, "m"), [-1] * 10

    def read_all():
        for number in range(10):
            found = reader.read(f"m-{number}.npz")
            step = int(found[1]) if found else -1
            assert step >= latest[number]
            latest[number] = step
        return min(latest)

    writer = subprocess.Popen([sys.executable, "-c", WRITER, tmp_path])
    try:
        wait_for(lambda: read_all() >= 0)
        while read_all() < 50:
            assert writer.poll() is None
    finally:
        writer.kill()
        writer.wait()
    read_all()
    pack(reader, reader.loose())
    read_all()
    assert sorted(latest) == [*range(min(latest), min(latest) + 10)]
    assert len(packed_names(reader)) == 10


def test_many_trials_share_packs_and_damaged_ones_are_written_again(folder, monkeypatch):
    monkeypatch.setattr(trials, "MOST_LOOSE", 2)
    every = [made_up_trials(number) for number in range(30)]
    trials.keep_trials(folder, every[:2])
    trials.keep_trials(folder, every[1:20])
    trials.keep_trials(folder, every[20:])
    assert len([*folder.path.glob("trials/*")]) <= 2 + 16
    first, second, *_ = sorted(folder.path.glob("trials/*.zip"))
    flip(first, 200)
    second.write_bytes(second.read_bytes()[:-30])
    with pytest.raises(RunError, match="damaged"):
        trials.read_trials(folder, next(e.key for e in every[2:] if e.key[0] == second.stem))
    trials.keep_trials(folder, every)
    sent = pickle.loads(pickle.dumps([trials.trials_file(folder.path, e.key) for e in every]))
    assert len(set(sent)) == 30  # workers cache designs by their paths
    assert [trials_at(path).key for path in sent] == [each.key for each in every]


STUDY = """
    adaptive: 100
    data: {file: trials.csv, by: who, responses: [y]}
    models:
      coin: {simulator: models.py:Coin, parameters: {p: {prior: uniform, low: 0, high: 1}}}
"""


@pytest.mark.slow
def test_a_run_packs_as_it_goes_and_its_packs_are_set_aside(project, client, monkeypatch):
    monkeypatch.setattr(packing, "MOST_LOOSE", 1)
    monkeypatch.setattr(trials, "MOST_LOOSE", 1)
    project.write("models.py", COINS)
    project.write("trials.csv", "who,y\n" + "ann,1\nbob,0\n" * 3)
    bayesweep.run(project.write("study.yaml", STUDY), "run", client=client, report=False)
    assert not [*Path("run").glob("rounds/*.npz"), *Path("run").glob("trials/*.parquet")]
    folder, said = RunFolder("run"), []
    (model,) = read_adaptive(folder).values()
    assert not model.record.files  # a pack of trials is none of the user's files
    changed = bayesweep.Study.load("study.yaml", {"models.coin.parameters.p.low": 0.2})
    diff, before = Diff.between(folder, plan_of(changed), {}, False), snapshot(folder.rounds)
    assert "the 200 rows of coin" in diff.describe_outdated()

    unclaimed, cut = (RunFolder(shutil.copytree("run", name)) for name in ("unclaimed", "cut"))
    for path in cut.rounds.glob("*.zip"):
        path.write_bytes(path.read_bytes()[:-30])
    for other in (unclaimed, cut):
        with Lock(other.lock) as lock:
            _clear_unclaimed_fits(Workspace(other, lock, said.append), Diff(other, {}, {}, False))
        assert not snapshot(other.rounds)
    assert snapshot(unclaimed.set_aside / "rounds") == before
    assert len(said) == 1 and ".zip is damaged" in said[0]
    with Lock(folder.lock) as lock:
        set_aside_outdated(Workspace(folder, lock, print), diff)
    assert not snapshot(folder.rounds)
    assert bayesweep.open_run("run/set-aside/1").status()["done"] == 200
