"""Job scripts, read and run without a scheduler."""

import json
import re
import subprocess
import sys
from pathlib import Path

import dask
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesweep.execution.cluster.diagnosis import never_connected
from bayesweep.execution.cluster.profile import Profile
from bayesweep.execution.cluster.scripts import Scripts
from bayesweep.study.yaml_file import Origin
from projects import snapshot

JOBS = Path(__file__).parents[3] / "jobs"
# The forms in OpenPBS's manual pages qsub(1B) and pbs_resources(7B).
OPENPBS = re.compile(
    r"-N [A-Za-z0-9]\S{0,235}|-q [\w@.]+|-A \S+|-V|-j (oe|eo|n)|-o (\w+:)?\S+"
    r"|-l select=\d+(:ncpus=\d+|:mem=\d+[kmgKMG][bB])+|-l walltime=((\d+:)?\d+:)?\d+"
)
PRINT_ARGUMENTS = "printf '%s\\0'"


def scripts(scheduler="slurm", driver=None, **options):
    options = {"cores": 1, "memory": "2GB"} | options
    return Scripts(Profile(scheduler, 2, options, driver or {}, Origin()))


def both(made, folder=Path("/runs/a")):
    worker = made.worker(made.new_group(folder, "worker"))
    return worker, made.driver(made.new_group(folder, "driver"), [])


def test_a_job_of_n_cores_runs_n_single_threaded_workers():
    worker, driver = both(scripts(cores=15, memory="30GiB", queue="long", account="lab"))
    assert "--nthreads 1 --memory-limit 2.00GiB --nworkers 15" in worker
    assert "#SBATCH --cpus-per-task=15\n#SBATCH --mem=30G\n" in worker
    assert "#SBATCH --cpus-per-task=1\n#SBATCH --mem=4G\n" in driver
    assert all("#SBATCH -p long\n#SBATCH -A lab\n" in script for script in (worker, driver))


def test_a_sites_settings_fill_in_what_the_profile_leaves_out(tmp_path):
    site = {
        "queue": "site",
        "account": "site",
        "processes": 2,
        "job-mem": "100G",
        "interface": "ib0",
        "job-script-prologue": ["module load python"],
        "log-directory": str(tmp_path / "site logs"),
        "shared-temp-directory": str(tmp_path / "keys"),
    }
    scripts()  # dask-jobqueue brings its defaults when it is first imported
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        worker, driver = both(scripts(account="mine", cores=4, driver={"queue": "serial"}))
    for part in ("-p site", "-A mine", "--mem=100G", "--nworkers 4"):
        assert part in worker
    assert "ib0" not in worker  # it listens on the network by which it reaches the driver
    assert f"exec >>'{tmp_path}/site logs/" in worker
    assert f"--tls-key {tmp_path}/keys/" in worker
    for part in ("-p serial", "-A mine", "--mem=4G", "\nmodule load python\n"):
        assert part in driver
    assert not list(tmp_path.iterdir())


def test_encryption_is_left_out_only_when_asked():
    assert "--tls-key" in both(scripts())[0]
    assert "--tls" not in both(scripts(security=False))[0]


@settings(max_examples=15)
@given(
    name=st.lists(
        st.sampled_from([*" \n'\"\\$`;&|*%#(a", "$(touch x)", "\n#SBATCH -H", "é"]), min_size=1
    ).map(lambda parts: "".join(parts[:12])),
    scheduler=st.sampled_from(["slurm", "pbs"]),
)
def test_paths_and_names_stay_text(tmp_path_factory, name, scheduler):
    base = tmp_path_factory.mktemp("text")
    folder = base / name
    (folder / "logs").mkdir(parents=True)
    scratch = name.replace("$", "")
    made = scripts(
        scheduler, python=PRINT_ARGUMENTS, job_name=name, local_directory=f"$TMPDIR/{scratch}"
    )
    workers, drivers = made.new_group(folder, "worker"), made.new_group(folder, "driver")
    for script in (made.worker(workers), made.driver(drivers, ["--set", name])):
        environment = {"TMPDIR": "/fast disk", "PATH": "/usr/bin:/bin"}
        subprocess.run(["bash", "-c", script], check=True, cwd=base, env=environment)

    arguments = workers.log(1).read_text().split("\0")
    assert arguments[arguments.index("--tls-key") + 1] == workers.key_file
    assert arguments[arguments.index("--local-directory") + 1] == f"/fast disk/{scratch}"
    assert drivers.log().read_text().split("\0")[2:] == [str(folder), "--set", name, ""]
    assert re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]+", workers.name)


def test_pbs_directives_have_the_forms_that_openpbs_documents():
    made = scripts("pbs", queue="workq", account="lab", walltime="01:00:00", cores=4)
    for script in (*both(made), *(path.read_text() for path in JOBS.glob("pbs-*.sh"))):
        head = re.match(r"(#.*\n|\n)*", script)[0]  # qsub stops reading at the first command
        directives = re.findall(r"^#PBS (.*)", script, re.MULTILINE)
        assert all(f"#PBS {each}\n" in head and OPENPBS.fullmatch(each) for each in directives)
        assert "-V" in directives
        assert "\ncd " in script


@pytest.mark.parametrize(
    ("version", "worker", "driver"),
    [
        ("Version: 6.1.2", "nodes=1:ppn=4,mem=2048mb", "nodes=1:ppn=1,mem=3815mb"),
        ("pbs_version = 23.06.06", "select=1:ncpus=4:mem=2048MB", "select=1:ncpus=1:mem=3815MB"),
    ],
)
def test_torque_is_asked_for_cores_in_its_own_form(site, monkeypatch, version, worker, driver):
    site.shim("qstat", f"echo '{version}' >&2")
    monkeypatch.setenv("PATH", site.environment["PATH"])
    made = both(scripts("pbs", cores=4, memory="2GiB"))
    assert [re.search(r"#PBS -l (.*)", script)[1] for script in made] == [worker, driver]
    assert "#PBS -l mine\n" in both(scripts("pbs", resource_spec="mine"))[0]


@pytest.mark.parametrize("variable", ["NCPUS", "PBS_NUM_PPN"])
def test_a_single_pbs_job_uses_all_its_cores(site, variable):
    site.shim("bayesweep", 'echo "$*"')
    site.environment |= {"STUDY": "s.yaml", variable: "8"}
    assert site.shell("bash", JOBS / "pbs-single.sh") == "run s.yaml --workers 8\n"


def test_a_dry_run_prints_the_scripts_and_writes_nothing(site):
    site.environment["PATH"] = ""
    before = snapshot(site.path)
    options = ["--batch", 2, "--retry-failed", "--until", 1.5, "--draws", 9, "--dry-run"]
    site.write("two.yaml", json.dumps(two_models()))
    said = site.cli("submit", "two.yaml", "--cluster", "slurm", *options).out
    assert said.count("#SBATCH -J") == 2
    assert "--batch 2 --until 1.5 --draws 9 --set draws=1 --set models.b.draws=3\n" in said
    assert "--retry-failed" not in said
    new = {path.parts[0] for path in snapshot(site.path).keys() - before.keys()}
    assert new <= {".output-0.out", ".output-0.err", "two.yaml", "dask"}
    assert not (site.path / "runs").exists()


def two_models():
    parameters = {"k": 0, "rate": 1, "offset": {"file": "offset.txt"}}
    model = {"simulator": "models.py:count", "parameters": parameters}
    models = {"a": model, "b": model | {"draws": 3}}
    return {"seed": 1, "draws": 1, "models": models, "observed": {"total": 1}}


@pytest.mark.parametrize("thread", ["make()", "ThreadPoolExecutor().submit(make).result()"])
def test_dask_jobqueue_leaves_no_signal_handler(thread):
    program = f"""if True:
        import signal
        from concurrent.futures import ThreadPoolExecutor
        from bayesweep.execution.cluster.choice import WorkerSource
        signal.signal(signal.SIGINT, print)
        make = lambda: WorkerSource(None, None, None, "slurm")
        {thread}
        assert signal.getsignal(signal.SIGINT) is print
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_job_without_a_log_could_not_see_the_folder(tmp_path):
    assert "a file system that the nodes share" in never_connected(tmp_path / "absent.log", "")


@pytest.mark.parametrize("script", ["worker", "driver", "pbs-single.sh", "pbs-driver.sh"])
def test_a_pbs_job_has_the_path_that_it_was_submitted_with(project, script):
    """OpenPBS starts in the home folder, in a login shell, whose profile may reset PATH."""
    project.write("bin/bayesweep", f"#!/bin/sh\necho found >{project.path}/found\n").chmod(0o755)
    project.write("home/.profile", "PATH=/usr/bin:/bin")
    (project.path / "logs").mkdir()
    made = dict(
        zip(
            ("worker", "driver"),
            both(scripts("pbs", python="bayesweep"), project.path),
            strict=True,
        )
    )
    job = project.write("job.sh", made.get(script) or (JOBS / script).read_text())
    path = f"{project.path}/bin:/usr/bin:/bin"
    passed = {"PATH": path, "PBS_O_PATH": path, "PBS_O_WORKDIR": str(project.path)}
    passed |= {"HOME": str(project.path / "home"), "STUDY": "s", "PROFILE": "p"}
    job.chmod(0o755)
    subprocess.run(
        ["bash", "--login"], input=str(job), text=True, env=passed, cwd="home", check=True
    )
    assert (project.path / "found").exists()
