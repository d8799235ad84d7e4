"""A cluster profile: which scheduler, how many jobs, and what each asks for."""

import re
from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any, Literal, Self

from dask.utils import parse_bytes
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator

from bayesweep.errors import InputError, suggest
from bayesweep.execution.cluster.job_records import SCHEDULERS
from bayesweep.study.bundled import find
from bayesweep.study.problems import Problem, count_up_to
from bayesweep.study.yaml_file import Origin, read_yaml, validated

MAX_WORKERS = 10_000  # more is a slip, and beyond what one Dask scheduler serves


# Each of these would make a job that the driver cannot follow.
_REFUSED_DIRECTIVES = {
    r"--array|-J *\d+-\d": "arrays are not supported: set `jobs` instead",
    r"--clusters?(?![\w-])|-M *[^@\s]+$": "export SLURM_CLUSTERS instead, for squeue to follow",
    r"--wait(?!-)|block=true": "a submission must not wait for its job",
}


def _memory(value: Any) -> str:
    try:
        if isinstance(value, str) and re.match(r"[\d.]+ *[a-zA-Z]", value) and parse_bytes(value):
            return value
    except ValueError:
        pass
    raise Problem(f"must be an amount with its unit, such as 2GB, not {value!r}")


def _word(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"""[^\s"'#\\]+""", value):
        raise Problem(f"must be one word, without spaces or quotes, not {value!r}")
    return value


def _directive(value: str) -> str:
    if "\n" in value:
        raise Problem("must be one line")
    for pattern, advice in _REFUSED_DIRECTIVES.items():
        if re.search(rf"(^|\s)({pattern})", value):
            raise Problem(f"cannot be {value!r}: {advice}")
    return value


Count = Annotated[int, PlainValidator(lambda value: count_up_to(MAX_WORKERS, value))]
Memory = Annotated[str, PlainValidator(_memory)]
Word = Annotated[str, PlainValidator(_word)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class _LocalOptions(_Section):
    memory_limit: Memory | None = None
    local_directory: str | None = None
    dashboard_address: str | None = None


class _JobOptions(_Section):
    """dask-jobqueue's names. What is left out comes from the site's jobqueue.yaml."""

    cores: Count | None = None
    memory: Memory | None = None
    walltime: Word | None = None
    queue: Word | None = None
    account: Word | None = None
    job_name: str | None = None
    job_cpu: Count | None = None
    job_mem: Word | None = None
    resource_spec: Word | None = None
    job_extra_directives: list[Annotated[str, AfterValidator(_directive)]] | None = None
    job_directives_skip: list[str] | None = None
    job_script_prologue: list[str] | None = None
    shebang: str | None = Field(default=None, pattern=r"^#![^\n]+$")
    python: str | None = None


class _WorkerOptions(_JobOptions):
    processes: Count | None = None
    interface: Word | None = None
    protocol: Literal["tls", "tls://", "tcp", "tcp://"] | None = None
    security: bool | None = None
    nanny: bool | None = None
    death_timeout: Count | None = None
    local_directory: str | None = None
    log_directory: str | None = None
    shared_temp_directory: str | None = None
    worker_command: str | None = None
    worker_extra_args: list[str] | None = None
    scheduler_options: dict[str, Any] | None = None
    config_name: Word | None = None


class _LocalFile(_Section):
    scheduler: str
    jobs: Count | None = None
    options: _LocalOptions = _LocalOptions()


class _BatchFile(_Section):
    scheduler: str
    jobs: Count
    options: _WorkerOptions = _WorkerOptions()
    driver: _JobOptions = _JobOptions()


# `account: 0123` names no number.
_WORDS = [
    key for key, each in _WorkerOptions.model_fields.items() if each.annotation == Word | None
]
_ONLY_FOR = {"job_cpu": "slurm", "job_mem": "slurm", "resource_spec": "pbs"}


@dataclass(frozen=True)
class Profile:
    """A cluster profile, read and checked."""

    scheduler: str
    jobs: int | None
    options: dict[str, Any]
    driver: dict[str, Any]
    origin: Origin

    @classmethod
    def load(cls, given: str | PathLike[str]) -> Self:
        """Read a profile from its path or its bundled name."""
        path = find(given, "clusters", "cluster profile")
        document, origin = read_yaml(path, lambda key: bool(key) and key[-1] in _WORDS)
        if not isinstance(document, dict):
            raise InputError(f"{path}: is not a cluster profile: it needs `scheduler` and `jobs`")
        scheduler, known = document.get("scheduler"), ["local", *SCHEDULERS]
        if scheduler not in known:
            fault = "is required" if scheduler is None else f"cannot be {scheduler!r}"
            problem = Problem(f"{fault}. {suggest(scheduler, known)}", "scheduler")
            raise InputError(origin.describe(problem))
        schema = _LocalFile if scheduler == "local" else _BatchFile
        found = validated(schema, document, origin).model_dump(exclude_none=True)
        profile = cls(
            scheduler, found.get("jobs"), found["options"], found.get("driver", {}), origin
        )
        with origin.locating():
            profile._check("options", profile.options)
            profile._check("driver", profile.driver)
        return profile

    @property
    def is_batch(self) -> bool:
        """Whether its workers are jobs of SLURM or PBS."""
        return self.scheduler != "local"

    def _check(self, section: str, options: dict[str, Any]) -> None:
        for key, scheduler in _ONLY_FOR.items():
            if key in options and scheduler != self.scheduler:
                raise Problem(f"is an option of {scheduler} only", section, key)
        walltime = options.get("walltime")
        if walltime and not SCHEDULERS[self.scheduler].walltime_seconds(walltime):
            raise Problem(f'must be a time such as "02:00:00", not {walltime}', section, "walltime")
        if options.get("protocol", "").startswith("tcp") and options.get("security") is not False:
            raise Problem("is not encrypted, so it needs `security: false`", section, "protocol")
