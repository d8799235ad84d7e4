"""Why a job never became a worker, as far as its log shows."""

import re
from pathlib import Path

from bayesweep.execution.cluster.job_records import log_tail

_CAUSES = {
    r"certificate is not yet valid|certificate has expired": (
        "the compute node's clock is years from the driver's. Tell the site"
    ),
    r"No module named|ImportError|command not found|python\S*: No such file|shared librar": (
        "the job lacks this Python environment. Load it in `job_script_prologue`"
    ),
    r"\.pem' does not exist": (
        "the compute node cannot see the key file. Keep the run folder, and any "
        "`shared_temp_directory`, on a file system that the nodes share"
    ),
    r"[Tt]imed out|Connection refused|No route to host|unreachable|TimeoutError": (
        "the compute node cannot reach the driver at {address}. Set `interface` to a network "
        "that they share, or use `bayesweep submit`, whose driver runs on a compute node"
    ),
    r"No such option|Invalid value for|unexpected extra arg|unknown options": (
        "Dask does not accept the profile's `worker_extra_args`"
    ),
}
_NO_LOG = (
    "the compute node cannot write to that folder. Keep the run folder, and any `log_directory`, "
    "on a file system that the nodes share"
)
_OTHER = (
    "a command in `job_script_prologue` failed or hung, or the job has too little memory or time"
)


def never_connected(log: Path, address: str) -> str:
    """Return the end of a job's log, and the likely reason why its workers never connected."""
    tail = log_tail(log)
    text = log.read_text(errors="replace") if log.is_file() else None
    causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, text or ""))
    cause = _NO_LOG if text is None else next(causes, _OTHER)
    return f"{tail}\nLikely cause: {cause.format(address=address)}."


def one_way(address: str) -> str:
    """Return why a job is of no use whose worker reaches the driver, but not the other way."""
    return (
        f"Its worker reached the driver, but the driver cannot reach it at {address}, and so could "
        "fetch no result.\nLikely cause: a firewall, or a `--host` or `--interface` under "
        "`worker_extra_args`. `bayesweep submit` runs the driver among the compute nodes."
    )
