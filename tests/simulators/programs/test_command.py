"""Simulators that are programs."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayesweep
from bayesweep import InputError, RunError
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.row_batch import DONE, FAILED
from bayesweep.simulators.sandbox.probe import Unsound
from bayesweep.simulators.sandbox.process_tree import ProcessTree
from bayesweep.simulators.simulation import Simulation
from bayesweep.study.streams import LARGEST_SEED, row_seed
from bayesweep.workflow.replay import replay_row
from projects import plan_of, wait_for

K = {"k": {"grid": [0, 1, 2]}}
ECHO = 'echo "x seed"; echo "$1 $2"'


@pytest.fixture
def script(project):
    def script(body, *words, name="sim"):
        project.write(name, f"#!/bin/sh\n{body}\n").chmod(0o755)
        return {"command": [f"./{name}", *words]}

    return script


def test_a_row_gets_every_bit_of_its_parameters_and_a_seed_of_its_own(model, script):
    prior = {"x": {"prior": "loguniform", "low": 1e-20, "high": 1e20}}
    batch = model(script(ECHO, "{x}", "{seed}"), prior, draws=30).batch()
    assert batch.statistics[0].tobytes() == batch.parameters.tobytes()
    assert batch.statistics[1].tolist() == [row_seed(0, "m", row) for row in range(30)]


def test_a_vector_from_a_prior_gives_a_word_for_each_value(model, script):
    shares = {"v": {"prior": "dirichlet", "alpha": [1, 1]}}
    batch = model(script(ECHO, "{v}"), shares, draws=3).batch()
    assert batch.statistics.tobytes() == batch.parameters.tobytes()


@pytest.mark.parametrize("rows", [20_000, pytest.param(10**6, marks=pytest.mark.slow)])
def test_seeds_fit_31_bits_never_repeat_and_look_random(rows):
    seeds = np.array([row_seed(1, name, row) for name in "ab" for row in range(rows // 2)])
    assert len(np.unique(seeds)) == rows
    assert 1 <= seeds.min() <= seeds.max() <= LARGEST_SEED < 2**31
    for digit in (seeds % 8, seeds >> 28):
        assert stats.chisquare(np.bincount(8 * digit[::2] + digit[1::2])).pvalue > 0.001
    assert not set(seeds[:100]) & {row_seed(2, "a", row) for row in range(100)}


def test_words_arrive_as_typed_and_no_shell_sees_them(project, script):
    script(f'printf "%s\\n" "$@" > {project.path}/seen; echo x; echo 1')
    project.write("some words.txt", "")
    project.write(
        "s.yaml",
        """
        draws: 1
        models:
          m:
            simulator:
              command: [./sim, 007, 1e3, 0.10, "{w}", "--n={n}", "{v}", "-v={v}", "{v[1]}", "{on}",
                        "{f}", "{{w}}", '{"a": {"b": 1}}', "*"]
            parameters:
              w: "$(touch a); 'b'"
              n: {grid: [3]}
              v: [1, 2.5]
              on: true
              f: {file: some words.txt}
        """,
    )
    simulation = Simulation(prior_spec(plan_of("s.yaml"), "m"))
    with simulation.loaded():
        simulation.raw(0)
    assert (project.path / "seen").read_text().splitlines() == [
        *("007", "1e3", "0.10", "$(touch a); 'b'", "--n=3", "1", "2.5", "-v=1,2.5", "2.5", "true"),
        *(str(project.path / "some words.txt"), "{w}", '{"a": {"b": 1}}', "*"),
    ]


def test_a_shell_that_the_command_starts_gets_only_plain_values_in_its_code(model):
    command = {"command": ["sh", "-c", "echo x; echo {k}"]}
    batch = model(command, {"k": {"grid": ["-1e-05", "1; echo 2"]}}).batch()
    assert (batch.status.tolist(), batch.statistics[0, 0]) == ([DONE, FAILED], -1e-5)
    assert "Pass it as an argument" in batch.failures[0].message


def test_each_row_has_an_empty_folder_that_is_then_removed(model, script, project):
    body = f"echo n; ls -A | wc -l; mkdir left; touch left/over; pwd >> {project.path}/folders"
    assert model(script(body), draws=3).statistics() == {"n": [0, 0, 0]}
    folders = set((project.path / "folders").read_text().split())
    assert len(folders) == 3
    assert not any(Path(each).exists() for each in folders)


def test_a_table_holds_statistics_or_raw_data(model, script):
    command = script(r"printf 'rt,side\n1,0\n4,1\n'")
    assert list(model(command).statistics()) == ["rt[0]", "rt[1]", "side[0]", "side[1]"]
    found = model(command, summary=lambda data: {"rt": data[data.side == 1].rt.mean()})
    assert found.statistics() == {"rt": [4]}


def test_a_participants_design_arrives_as_a_file(model, project):
    project.write("trials.csv", "level,y\n1,0\n5,1\n")
    command = {"command": ["awk", 'NR == 1 {print "y"; next;} {print 2 * $1}', "{trials}"]}
    keys = {"data": {"file": "trials.csv", "responses": "y"}}
    found = model(command, summary=lambda data: {"y": data.y @ data.level}, **keys)
    assert found.statistics() == {"y": [52]}


@pytest.mark.parametrize(
    ("fault", "cause", "shown"),
    [
        ("seq 9999 >&2; exit 3", "exit with status 3", "9998\n9999"),
        ("echo said so; exit 1", "exit with status 1", "said so"),
        ("kill -SEGV $$", "Segmentation fault (SIGSEGV)", "sim 1"),
        ("echo 1 2; exit", "unreadable output", "1 2"),
        ("exec yes", "too much output", "sim 1"),
        ('echo >> "$0"', "an input was overwritten", "sim 1"),
    ],
)
def test_a_failure_is_its_rows_alone(model, script, fault, cause, shown):
    body = f'[ $1 = 0 ] && echo earlier >&2; [ $1 = 1 ] && {{ {fault}; }}; echo x; echo "$1"'
    batch = model(script(body, "{k}"), K).batch()
    (failure,) = batch.failures
    assert (batch.status.tolist(), failure.cause) == ([DONE, FAILED, DONE], cause)
    assert shown in failure.traceback
    assert "earlier" not in failure.traceback


def test_a_process_left_behind_does_not_hang_the_row(model, script, monkeypatch):
    monkeypatch.setattr("bayesweep.simulators.programs.process_io.POLL_MILLISECONDS", 10)
    batch = model(script("echo x; while echo; do sleep 2; done &")).batch()
    assert batch.failures[0].cause == "unfinished output"


def test_a_program_on_the_path_is_not_copied_but_is_watched(model, script, project, monkeypatch):
    script("echo x; echo 1", name="tools/mine")
    monkeypatch.setenv("PATH", "tools", prepend=":")
    found = model({"command": ["mine"]})
    assert list(found.plan.inputs.copies) == ["inputs/.origins.json"]
    assert list(found.in_sandbox()[0].files) == [str(project.path / "tools/mine")]


def test_a_script_that_cannot_start_says_why(model, script, project):
    command = script("echo x; echo 1")
    project.edit("sim", "sh\n", "sh\r\n")
    assert "Windows line endings" in model(command).batch().failures[0].message


@pytest.mark.slow
def test_limits_and_signals_in_a_sandbox(model, script, project, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(project.write("tmp/kept", "").parent))
    hog = f"{sys.executable} -Sc 'import time; x = b\"x\" * 300_000_000; time.sleep(99)'"
    body = f"""touch file
        case $1 in
        0) {hog};;
        1) [ -e {project.path}/once ] || {{ touch {project.path}/once; kill -TERM $$; }};;
        2) echo stuck here >&2; sleep 99;;
        esac; echo x; echo 1"""
    command = script(body, "{k}")
    (batch,) = model(command, {"k": 0}).in_sandbox(memory=200e6)
    assert batch.failures[0].cause == "out of memory"
    (batch,) = model(command, {"k": 1}).in_sandbox()  # as when a batch job is ended
    assert batch.done
    (batch,) = model(command, {"k": 2}, timeout=3).in_sandbox()
    assert batch.failures[0].cause == "timeout"
    assert "stuck here" in batch.failures[0].traceback
    assert [each.name for each in (project.path / "tmp").iterdir()] == ["kept"]


def test_temporary_files_go_also_when_the_worker_dies(project):
    folder = project.write("scratch/row/file", "").parents[1]
    tree = ProcessTree(str(folder))
    tree._watchdog.stdin.close()  # as the worker's death does
    wait_for(lambda: not folder.exists())
    tree.kill()


def test_the_checks_on_randomness_apply(model, script):
    with pytest.raises(Unsound, match=r'Give it "{seed}"'):
        model(script("echo x; echo $$", "{seed}"), draws=3).in_sandbox(probe=True)
    with pytest.raises(Unsound, match="never with the clock"):
        model(script("echo x; expr $(date +%s) % 100 + 1", "{seed}"), draws=3).in_sandbox(
            probe=True
        )
    slow = model(script("sleep 0.03; echo x; echo 1", "{seed}"), draws=3)
    assert 'do not depend on "{seed}"' in slow.in_sandbox(probe=True)[0].caution


@pytest.mark.parametrize(
    ("command", "parameters", "message"),
    [
        ("./sim {k}", K, "must be a list of words"),
        (["./sim", {"k": None}], K, 'command.1: needs quotes: "{k}"'),
        (["./sin", "{k}"], K, "Did you mean 'sim'"),
        (["sim", "{k}"], K, "write ./sim"),
        (["no-such-program-here"], {}, "is not on the PATH"),
        (["./plain.txt"], {}, "chmod"),
        (["sh", "lost.sh"], {}, "command.1: .*lost.sh is not a file"),
        (["{k}"], K, "must name the program"),
        (["./sim"], K, 'parameters.k: the command has no "{k}"'),
        (["./sim", "{k}", "{j}"], K, "needs a value for {j}"),
        (["./sim", "{seed}"], {"seed": 1}, "gives a command its {seed}"),
    ],
)
def test_mistakes_are_refused_before_any_row(model, script, project, command, parameters, message):
    script(ECHO), project.write("plain.txt", "")
    with pytest.raises(InputError, match=message):
        model({"command": command}, parameters)


def test_what_counts_as_a_change_of_code(model, project):
    files = ["sim.py", "helper.py", "rates.ini", "beside.dat"]
    for name in [*files, "fast", "other.py"]:
        project.write(name, "import helper")
    words = [sys.executable, "sim.py", "rates.ini", "fast", "/dev/stdout"]
    command = {"command": words, "files": ["beside.dat"]}
    kept = sorted([".origins.json", *files])
    assert sorted(model(command).plan.inputs.copies) == [f"inputs/{name}" for name in kept]
    seen = {model(command).identity, model(command | {"command": [*words, "-q"]}).identity}
    for name in [*files, "fast", "other.py"]:
        project.write(name, "import helper # edited")
        seen.add(model(command).identity)
    assert len(seen) == 2 + len(files)


def test_the_program_travels_and_replay_prints_its_command(project, script, client):
    script(f"[ $1 = 2 ] && {{ echo no good >&2; exit 7; }}; {ECHO}", name="mine/sim")
    study = {"simulator": {"command": ["./sim", "{k}", "{seed}"]}, "parameters": K}
    file = project.write("mine/s.yaml", json.dumps({"draws": 1, "models": {"m": study}}))
    options = {"client": client, "report": False}
    bayesweep.run(file, "run", **options)
    project.edit("mine/sim", "exit 7", "exit 8")
    with pytest.raises(InputError, match="its code was"):
        bayesweep.run(file, "run", **options)
    bayesweep.run(file, "run", accept_code_change=True, **options)
    assert "exit 7" in next(Path("run/earlier-code").glob("*/sim")).read_text()

    shutil.rmtree("mine"), shutil.move("run", "moved run")
    assert bayesweep.run("moved run", draws=2, **options).table("m").seed.count() == 4
    assert plan_of("moved run").document["models"]["m"]["simulator"]["command"][0] == "inputs/sim"
    said = "\n".join(replay_row(Path("moved run"), "m", 1))
    assert said.endswith("These equal the stored values.")
    command = said.split("Command\n")[1].splitlines()[0]
    assert subprocess.check_output(command, shell=True).split()[2:] == [
        b"1",
        b"%d" % row_seed(0, "m", 1),
    ]
    with pytest.raises(RunError, match=r"(?s)status 8.*no good"):
        list(replay_row(Path("moved run"), "m", 2))
