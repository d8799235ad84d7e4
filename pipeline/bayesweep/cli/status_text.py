"""A run's status in words."""

import shlex
from pathlib import Path
from textwrap import indent, shorten
from typing import Any

from bayesweep.wording import counted, duration, rate

SHOWN_CAUSES = 10  # each takes a traceback, so more would bury the counts
_COUNTS = ("done", "failed", "pending")


def status_text(status: dict[str, Any], folder: Path) -> str:
    """Return what `bayesweep status` prints: the run's state, rows, jobs and failures."""
    width = max(map(len, [*status["models"], "model"]))
    lines = [_headline(status, folder), ""]
    lines += [f"{'model':<{width}}" + "".join(f"{key:>15}" for key in _COUNTS)]
    lines += [
        f"{model:<{width}}" + "".join(f"{counts[key]:>15,}" for key in _COUNTS)
        for model, counts in status["models"].items()
    ]
    lines += _job_lines(status)
    if status["failures"]:
        lines += ["", failures_text(status, folder)]
    return "\n".join(lines)


def failures_text(status: dict[str, Any], folder: Path) -> str:
    """Describe the commonest causes of failed rows, and how to debug and retry them."""
    groups, lines = status["failures"], []
    for group in groups[:SHOWN_CAUSES]:
        lines += [f"{counted(group['count'], 'row')} of {group['model']} failed: {group['cause']}"]
        detail = group["traceback"]
        if group["message"] not in detail:
            detail = f"{group['message']}\n{detail}"
        lines += [indent(detail.rstrip(), "    ")]
        for example in group["examples"]:
            values = ", ".join(f"{name}={value}" for name, value in example["parameters"].items())
            whose = f" for {example['observed']}" if "observed" in example else ""
            lines += [f"  row {example['row']}{whose}: {values}".rstrip(": ")]
    if len(groups) > SHOWN_CAUSES:
        lines += [f"`bayesweep status --json` lists {len(groups) - SHOWN_CAUSES} more causes."]
    for group in [each for each in groups if each["examples"]][:1]:
        example = group["examples"][0]
        first = [str(folder), group["model"], str(example["row"])]
        first += ["--observed", example["observed"]] if "observed" in example else []
        lines += [f"To debug one: bayesweep replay {shlex.join(first)}"]
    lines += ["To try them again, run with --retry-failed (and --accept-code-change after a mend)."]
    return "\n".join(lines)


def _job_lines(status: dict[str, Any]) -> list[str]:
    alike: dict[tuple[str, str], list[str]] = {}
    for job in status["jobs"] or ():
        state = f"{job['state']} ({job['reason']})" if job["reason"] else job["state"]
        alike.setdefault((job["role"], state), []).append(job["id"])
    lines = [
        f"{counted(len(ids), f'{role} job')} {state}: {shorten(', '.join(ids), 200)}"
        for (role, state), ids in alike.items()
    ]
    lines += [status["jobs_note"]] if status["jobs_note"] else []
    return ["", *lines] if lines else []


def _headline(status: dict[str, Any], folder: Path) -> str:
    if driver := status["driver"]:
        parts = [f"running as process {driver['pid']} of {driver['user']} on {driver['host']}"]
        parts += [rate(status["rows_per_second"])] if status["rows_per_second"] else []
        parts += [f"{duration(status['seconds_left'])} left"] if status["seconds_left"] else []
        parts += [status["workers"]] if status["workers"] else []
        return f"{folder}: {', '.join(parts)}"
    resume = f"bayesweep run {shlex.quote(str(folder))}"
    if any(Path(folder, "logs").glob("*-worker-*.sh")):  # or it would simulate on a login node
        resume += " --cluster YOUR_PROFILE"
    words = {
        "complete": "complete",
        "failed": "finished, with failed rows",
        "incomplete": f"not running. To resume: {resume}",
        "running": "its driver's job is starting or ending",
        "queued": "its driver waits in the queue",
    }
    return f"{folder}: {words[status['state']]}"
