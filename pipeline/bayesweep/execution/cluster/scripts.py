"""Job scripts: dask-jobqueue's, with a log of their own and every path quoted."""

import os
import re
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes
from distributed import Security

from bayesweep.errors import InputError
from bayesweep.execution.cluster.job_records import DRIVER_VARIABLE, SCHEDULERS, JobGroup, Role
from bayesweep.execution.cluster.profile import Profile
from bayesweep.study.problems import Problem, under

MIN_WORKER_BYTES = 200 * 10**6  # Python and Dask alone need this much
DRIVER_MEMORY = "4GB"  # ample for its held rows and the report, and modest for a queue
CONNECT_SECONDS = 30  # in place of Dask's 60, so that two jobs can try within two minutes
UNKNOWN_ADDRESS = "DRIVER-ADDRESS"

# Workers see none of the driver's Dask settings.
_WORKER_SETTINGS = {
    "WORKER__HTTP__ROUTES": "[]",  # its pages have no authentication
    "WORKER__PROFILE__ENABLED": "False",
    # The limit is for the simulator's process. A worker that paused at it would never go on.
    "WORKER__MEMORY__PAUSE": "False",
    "WORKER__MEMORY__TERMINATE": "False",
    "ADMIN__TICK__INTERVAL": "500ms",
    "ADMIN__TICK__LIMIT": "1h",
    "ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
}
_NOT_FOR_JOBS = ("security", "scheduler_options", "shared_temp_directory", "log_directory")
_SIZES = ("cores", "memory", "job_cpu", "job_mem", "resource_spec")


class Scripts:
    """The job scripts of a batch profile, which is completed from the site's jobqueue.yaml."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self._commands = profile, SCHEDULERS[profile.scheduler]
        self._job_class = getattr(_jobqueue(), self._commands.CLUSTER_CLASS).job_cls
        self._config = f"jobqueue.{profile.options.get('config_name', profile.scheduler)}"
        with profile.origin.locating(), under("options"):
            self._check()
        self._resources = cache(self._commands.resources)  # it may ask the scheduler
        self.cores = int(self.setting("cores"))
        self.is_encrypted = profile.options.get("security", True)

    def setting(self, key: str) -> Any:
        """Return an option from the profile, or else from jobqueue.yaml, or else None."""
        return self.profile.options.get(key, dask.config.get(f"{self._config}.{key}", None))

    def folder_setting(self, key: str) -> Path | None:
        """Return an option that names a folder, as a full path with its variables expanded."""
        value = self.setting(key)
        return Path(os.path.expandvars(value)).expanduser().absolute() if value else None

    def new_group(self, folder: Path, role: Role) -> JobGroup:
        """Return a new group of jobs that is named as the profile asks."""
        name = self.profile.options.get("job_name") or self.setting("name")
        name = self.profile.driver.get("job_name", name) if role == "driver" else name
        prefix = "bayesweep" if name in (None, "dask-worker") else str(name)
        group = JobGroup.new(folder, self.profile.scheduler, role, prefix)
        if role == "worker" and self.is_encrypted:
            default = group.file("pem")
            shared = self.folder_setting("shared_temp_directory") or default.parent
            group.key_file = str(shared / default.name)
        return group

    def worker_log(self, group: JobGroup, number: int) -> Path:
        """Return the path of a worker job's log."""
        default = group.log(number)
        return (self.folder_setting("log_directory") or default.parent) / default.name

    def worker(self, group: JobGroup, number: int = 1, address: str = UNKNOWN_ADDRESS) -> str:
        """Return the script of a worker job.

        A job of N cores runs N single-threaded workers, named from `worker-NUMBER`.
        """
        # Without an interface, a worker listens on the network by which it reaches the driver.
        options = self.profile.options | {"processes": self.cores, "interface": ""}
        if "death_timeout" not in options and self.setting("death_timeout") in (None, 60):
            options["death_timeout"] = CONNECT_SECONDS
        options["worker_extra_args"] = [
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *(self.setting("worker_extra_args") or self.setting("extra") or ()),
        ]
        if local := self.setting("local_directory"):
            options["local_directory"] = _with_variables(local)
        security = None
        if group.key_file:
            file = shlex.quote(group.key_file)
            security = Security(tls_ca_file=file, tls_worker_cert=file, tls_worker_key=file)
        job = self._job(
            group, options, scheduler=address, name=f"worker-{number}", security=security
        )
        settings = ['echo "On $(hostname), at $(date)"']
        settings += [f"export DASK_DISTRIBUTED__{k}={v!r}" for k, v in _WORKER_SETTINGS.items()]
        job.job_header += "\n".join(["", *self._opening(self.worker_log(group, number)), *settings])
        return job.job_script()

    def driver(self, group: JobGroup, arguments: Sequence[str]) -> str:
        """Return the script of a driver job. `arguments` are those of `bayesweep run`."""
        options = {key: value for key, value in self.profile.options.items() if key not in _SIZES}
        options |= {"cores": 1, "memory": DRIVER_MEMORY, "processes": 1} | self.profile.driver
        with dask.config.set({f"{self._config}.{key}": None for key in _SIZES}):
            job = self._job(group, options)
        prologue = options.get("job_script_prologue", self.setting("job_script_prologue"))
        python = options.get("python") or self._python()
        words = shlex.join([str(group.folder), *arguments])
        lines = [job.shebang, job.job_header, *self._opening(group.log())]
        lines += [f"export {DRIVER_VARIABLE}={group.name} BAYESWEEP_JOB_START=$(date +%s)"]
        lines += prologue or self.setting("env_extra") or ()
        lines += ["# `bayesweep run`, which submits this script again when its walltime nears"]
        return "\n".join([*lines, f"exec {python} -m bayesweep.driver_job {words}", ""])

    def _job(self, group: JobGroup, options: dict[str, Any], **fixed: Any) -> Any:
        options = {key: value for key, value in options.items() if key not in _NOT_FOR_JOBS}
        options = {"python": self._python()} | options | {"job_name": group.name} | fixed
        sizes = {key: dask.config.get(f"{self._config}.{key}", None) for key in _SIZES} | options
        if not sizes["resource_spec"]:
            options |= self._resources(int(sizes["cores"]), parse_bytes(sizes["memory"]))
        # Paths stay out of directives, where no quoting is safe.
        with dask.config.set({f"{self._config}.log-directory": None}):
            try:
                with warnings.catch_warnings(action="ignore", category=FutureWarning):
                    job = self._job_class(**options)
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"dask-jobqueue cannot use {self._config} of your jobqueue.yaml: {error!r}"
                ) from error
        job.job_header = "\n".join([*self._commands.DIRECTIVES, job.job_header, ""])
        return job

    def _opening(self, log: Path) -> list[str]:
        """Return the lines that open a job's log, and give it the present folder and `PATH`.

        A PBS job starts in the home folder, and its own log comes only when it has ended.
        """
        opened = f"exec >>{shlex.quote(str(log))} 2>&1 || exit"
        return [opened, f"cd {shlex.quote(str(Path.cwd()))}", *self._commands.OPENING]

    def _python(self) -> str:
        """Return the command that starts Python in a job.

        With -P, a file such as random.py in the working directory shadows nothing.
        """
        imports_from_here = "" in sys.path or str(Path.cwd()) in sys.path
        own = shlex.quote(sys.executable) + ("" if imports_from_here else " -P")
        return self.setting("python") or own

    def _check(self) -> None:
        if dask.config.get(self._config, None) is None:
            raise Problem("names no section of your jobqueue.yaml", "config_name")
        for key in ("cores", "memory"):
            if self.setting(key) is None:
                raise Problem("is required, here or in your jobqueue.yaml", key)
        for key in ("job_extra_directives", "job_script_prologue", "worker_extra_args"):
            if isinstance(self.setting(key), str):
                raise InputError(f"{self._config}.{key} in your jobqueue.yaml must be a list")
        extra = " ".join(map(str, self.setting("worker_extra_args") or ()))
        if own := re.search(r"--(name|nthreads|nworkers)\b", extra):
            raise Problem(f"cannot hold {own[0]}, which bayesweep sets", "worker_extra_args")
        cores = int(self.setting("cores"))
        if self.profile.options.get("processes", cores) != cores:
            raise Problem("must equal `cores`, as each core runs one worker", "processes")
        if cores > 1 and self.profile.options.get("nanny") is False:
            raise Problem("is needed by a job of several cores", "nanny")
        if parse_bytes(self.setting("memory")) < cores * MIN_WORKER_BYTES:
            least = f"{cores * MIN_WORKER_BYTES // 10**6}MB"
            raise Problem(f"is for the whole job, and must be at least {least}", "memory")


def _with_variables(path: str) -> str:
    """Quote a path, but leave `$TMPDIR` and the like for the compute node."""
    parts = re.split(r"(\$\w+|\$\{\w+\})", os.path.expanduser(path))  # noqa: PTH111
    return "".join(f'"{p}"' if i % 2 else shlex.quote(p) for i, p in enumerate(parts) if p)


def _jobqueue() -> Any:
    """Import dask-jobqueue without its handler for Ctrl-C.

    Setting that fails off the main thread, and it would exit with status 0.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handler, set_handler = signal.getsignal(signal.SIGINT), signal.signal
    if not is_main:
        signal.signal = lambda *_: None  # type: ignore[assignment]
    try:
        import dask_jobqueue
    finally:
        signal.signal = set_handler
        if is_main and handler is not None:
            signal.signal(signal.SIGINT, handler)
    return dask_jobqueue
