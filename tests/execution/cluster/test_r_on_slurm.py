"""An R function on a real SLURM."""

import shutil
import subprocess

import pytest

from projects import wait_for

pytestmark = [
    pytest.mark.scheduler,
    pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R"),
]

SCRIPT = """
    source("scale.R")

    count <- function(k, rate, offset) {
      mark <- function(name) file.path(Sys.getenv("MARKS"), name)
      while (file.exists(mark(paste0("hold-", k)))) {
        file.create(mark(paste0("held-", k)))
        Sys.sleep(0.05)
      }
      write(paste0(Sys.getenv("SLURM_JOB_ID"), ",", Sys.getpid()), mark("r"), append = TRUE)
      list(total = rpois(1, scale * rate) + scan(offset, quiet = TRUE), x = rnorm(1))
    }
"""


def test_each_job_starts_r_once_and_a_cancelled_one_changes_no_row(new_site):
    site = new_site("r's own $folder")
    site.write("models.R", SCRIPT)
    site.write("scale.R", "scale <- 3")
    site.edit("study.yaml", "models.py", "models.R")
    site.profile()
    site.hold(4)
    driver = site.launch("run")
    site.wait_until_held(4)
    site.edit("scale.R", "3", "300")  # the next job must read the run's copy
    (job,) = site.live("worker")
    subprocess.run(["scancel", job], check=True)
    wait_for(lambda: site.live("worker") not in ([], [job]))
    site.let_go()
    site.finish(driver)

    processes = set((site.path / "r").read_text().split())
    assert sorted((each.split(",")[0] for each in processes), key=int) == site.jobs("worker")
    assert len(processes) == 2
    site.edit("scale.R", "300", "3")
    site.assert_like_local()
