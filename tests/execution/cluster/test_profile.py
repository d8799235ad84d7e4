"""Profiles, and the choice of workers. None of this needs a scheduler."""

import pytest

import bayesweep
from bayesweep import InputError
from bayesweep.execution.cluster.choice import WorkerSource
from bayesweep.execution.cluster.profile import Profile
from bayesweep.study.bundled import bundled

HEAD = "scheduler: slurm\njobs: 2\noptions:\n  cores: 1\n"


@pytest.mark.parametrize("name", ["local", "local-15", "pbs", "slurm", "slurm-15"])
def test_bundled_profiles_work_also_with_their_examples_switched_on(name, tmp_path):
    text = bundled("clusters")[name].read_text()
    for example in ("  # ", "# jobs:", "# options:"):
        text = text.replace(f"\n{example}", f"\n{example.replace('# ', '')}")
    (tmp_path / "edited.yaml").write_text(text)
    for profile in (name, tmp_path / "edited.yaml"):
        source = WorkerSource(tmp_path, None, None, profile)
        assert source.profile.scheduler == name.removesuffix("-15")
        assert (source.profile.jobs == 15) == name.endswith("-15")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scheduler: slurn\njobs: 1", "line 1: scheduler: cannot be 'slurn'. Did you mean 'slurm'"),
        ("jobs: 1", "scheduler: is required"),
        ("[slurm]", "is not a cluster profile"),
        ("scheduler: pbs", "jobs: is required"),
        ("scheduler: slurm\njobs: 0", "line 2: jobs: must be from 1"),
        ("scheduler: local\noptions: {queue: a}", "line 2: options.queue: unknown key"),
        (HEAD, "line 3: options.memory: is required, here or in your jobqueue.yaml"),
        (HEAD + "  memory: 4000", "line 5: options.memory: must be an amount with its unit"),
        (HEAD + "  memory: '4000'", "line 5: options.memory: must be an amount with its unit"),
        (HEAD + "  memory: 2MB", "line 5: options.memory: is for the whole job"),
        (HEAD + "  waltime: 1", "line 5: options.waltime: unknown key. Did you mean 'walltime'"),
        (HEAD + "  walltime: 2h", "line 5: options.walltime: must be a time"),
        (HEAD + '  queue: "a\\nreboot"', "line 5: options.queue: must be one word"),
        (HEAD + "  job_extra_directives: --qos=a", "job_extra_directives: must be a list"),
        (HEAD + "  job_extra_directives: [--array=1-3]", "arrays are not supported"),
        (HEAD + "  job_extra_directives: [-M other]", "export SLURM_CLUSTERS"),
        (HEAD + "  resource_spec: select=1", "resource_spec: is an option of pbs only"),
        (HEAD + "  protocol: tcp://", "needs `security: false`"),
        (HEAD + "  memory: 1GB\n  processes: 2", "line 6: options.processes: must equal"),
        (HEAD + "  memory: 1GB\n  worker_extra_args: [--nthreads 2]", "cannot hold --nthreads"),
        (HEAD + "  config_name: absent", "line 5: options.config_name: names no section"),
        (HEAD + "driver: {memory: lots}", "line 5: driver.memory: must be an amount"),
    ],
)
def test_a_wrong_profile_is_refused_with_its_file_line_and_key(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=r"mine\.yaml") as refusal:
        WorkerSource(tmp_path, None, None, tmp_path / "mine.yaml")
    assert message in str(refusal.value)


@pytest.mark.parametrize("word", ["0123", "0x1F", "1_000", "1e3", "2024.10"])
def test_a_word_that_looks_like_a_number_stays_as_typed(tmp_path, word):
    (tmp_path / "mine.yaml").write_text(f"{HEAD}  account: {word}\ndriver: {{queue: {word}}}")
    profile = Profile.load(tmp_path / "mine.yaml")
    assert (profile.options, profile.driver) == ({"cores": 1, "account": word}, {"queue": word})


def test_an_unknown_profile_suggests_a_bundled_one():
    with pytest.raises(InputError, match="Did you mean 'slurm-15'"):
        Profile.load("slurm15")


@pytest.mark.parametrize(("profile", "command"), [("slurm", "sbatch"), ("pbs", "qsub")])
def test_without_the_scheduler_nothing_is_written(site, monkeypatch, profile, command):
    monkeypatch.setenv("PATH", str(site.path))
    with pytest.raises(InputError, match=f"{command} is not on PATH"):
        bayesweep.run(site.path / "study.yaml", site.path / "run", cluster=profile)
    assert not (site.path / "run").exists()


def test_a_local_profile_sets_the_workers_and_their_memory(tmp_path):
    (tmp_path / "mine.yaml").write_text("scheduler: local\njobs: 1\noptions: {memory_limit: 3GB}")
    with WorkerSource(tmp_path, None, None, tmp_path / "mine.yaml").workers(
        10, False, print
    ) as workers:
        (worker,) = workers.client.scheduler_info()["workers"].values()
    assert worker["memory_limit"] == 3e9
