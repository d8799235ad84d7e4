"""Runs on the nodes of .ci/slurm-nodes, one of which may lose its network or lack something."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import xarray as xr

from projects import assert_same_store, wait_for

pytestmark = pytest.mark.scheduler

ON_CLUSTER = ["--cluster", "cluster.yaml", "--out", "run", "--no-report"]
ROUTES = """
    draws: 300
    observed: {x: 0.4, y: 0.1}
    models:
      command:
        simulator:
          command: [awk, 'BEGIN {srand({seed}); print "x y"; print {mu} + rand(), rand()}']
        parameters: &mu {mu: {prior: normal, mean: 0, sd: 1}}
      rounds: {simulator: "pair.py:pair", parameters: *mu}
      table: {imported: {file: table.csv}}
"""


def on_node(site, node, **options):
    site.profile(job_extra_directives=[f"-w {node}"], **options)


def test_commands_imports_and_joint_rounds_on_both_nodes_give_the_local_numbers(site):
    site.write(
        "pair.py", "def pair(rng, mu):\n    return {'x': rng.normal(mu), 'y': rng.normal(mu)}"
    )
    site.write("table.csv", "x,y\n" + "".join(f"{k % 17 / 10},{k % 13 / 20}\n" for k in range(300)))
    site.write("study.yaml", ROUTES)
    # The workers' fast network is one that the login host is not on.
    site.profile(jobs=2, interface="ib0", job_extra_directives=["--gres=lane:1"])
    pair = "{simulator: 'pair.py:pair', parameters: {mu: {prior: normal, mean: 0, sd: 1}}}"
    rounds = ["--set", f"models={{a: {pair}, b: {pair}}}", "--set", "adaptive=750"]
    for name, more in ("prior", []), ("joint", rounds):
        command = ["run", "study.yaml", "--no-report", *more]
        said = site.cli(*command, "--cluster", "cluster.yaml", "--out", name).err
        assert "no interface ib0" in said and "find it on eth0 (192.0.2.1)" in said
        site.cli(*command, "--workers", 1, "--out", f"{name}-local")
        folders = site.path / name, site.path / f"{name}-local"
        assert_same_store(*folders)
        assert len({(each / "bayes_factors.csv").read_text() for each in folders}) == 1
        assert not site.live("worker", name)
    xr.testing.assert_equal(*(xr.open_zarr(each / "adaptive.zarr").load() for each in folders))
    logs = "".join(each.read_text() for each in site.path.glob("*/logs/*worker*.log"))
    assert "On n1" in logs and "On n2" in logs


def test_a_node_loses_its_network_in_mid_run_and_gets_it_back(site):
    site.profile(queue="flaky")
    site.hold(3)
    driver = site.launch("run")
    site.wait_until_held(3)
    subprocess.run(["ip", "link", "set", "n3", "down"], check=True)
    try:
        site.let_go()
        wait_for(lambda: "worker" not in site.status("run")["workers"])
    finally:
        subprocess.run(["ip", "link", "set", "n3", "up"], check=True)
    site.finish(driver)
    assert not site.live("worker")
    site.assert_like_local()


@pytest.mark.skipif(not shutil.which("faketime"), reason="needs faketime")
def test_a_node_whose_clock_is_behind_gives_the_local_numbers(site):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    behind = f"export LD_PRELOAD={library} FAKETIME=-10m FAKETIME_DONT_FAKE_MONOTONIC=1"
    site.profile(job_script_prologue=[behind, "date +%s >node-time"])
    site.finish(site.launch("run"))
    written = site.path / "node-time"
    assert written.stat().st_mtime - int(written.read_text()) == pytest.approx(600, abs=30)
    site.assert_like_local()


@pytest.mark.parametrize("lacking", ["program", "file"])
def test_what_one_node_lacks_fails_no_row(site, lacking):
    software = Path(os.environ["SLURM_CONF"]).with_name("software") / lacking / "bin"
    software.mkdir(parents=True, exist_ok=True)
    (software / "offset").write_text('#!/bin/sh\necho "total"; echo 2\n')
    (software / "offset").chmod(0o755)
    if lacking == "program":
        model = f"{{simulator: {{command: [{software}/offset]}}}}"
        site.write("study.yaml", f"{{draws: 6, observed: {{total: 2}}, models: {{a: {model}}}}}")
    else:
        site.edit("models.py", "    marks =", f"    open('{software}/offset').close()\n    marks =")
    on_node(site, "n2")
    said = site.finish(site.launch("run"), expect=1).err
    assert f"n2 lacks a {lacking}" in said and f"{software}/offset" in said
    status = site.status("run")
    assert (status["failed"], status["pending"]) == (0, 6) and not site.live("worker")
    on_node(site, "n1")
    site.finish(site.launch("run"))
    site.assert_like_local()
