"""Wall time and peak memory of whole commands on the bundled studies, once compiled."""

import shutil
import tempfile
import time
from pathlib import Path

from measuring import measure, median_of, quick_command_seconds

REPEATS = 3


def fresh(study: str, *options: str, folder: Path) -> None:
    repeats = []
    for _ in range(REPEATS):
        shutil.rmtree(folder / "runs" / study, ignore_errors=True)
        repeats.append(measure("run", study, *options, folder=folder))
    print(f"run {' '.join([study, *options])}: {median_of(repeats)}", flush=True)


def durability_share(folder: Path) -> None:
    """An upper bound: all time spent writing, syncing and verifying, though workers go on."""
    import bayesweep
    from bayesweep.store.commit_buffer import CommitBuffer
    from bayesweep.store.workspace import Workspace
    from bayesweep.workflow.session import Session

    spent = 0.0

    def timed(method):
        def wrapper(*arguments, **keywords):
            nonlocal spent
            began = time.perf_counter()
            result = method(*arguments, **keywords)
            spent += time.perf_counter() - began
            return result

        return wrapper

    CommitBuffer.commit = timed(CommitBuffer.commit)
    Session.reconcile, Workspace.repair = timed(Session.reconcile), timed(Workspace.repair)
    began = time.perf_counter()
    bayesweep.run("aliens", folder / "durability", report=False)
    total = time.perf_counter() - began
    print(f"store work in aliens --no-report: {spent:.2f} s of {total:.1f} s, {spent / total:.1%}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for study in ("aliens", "baboons"):
            measure("run", study, "--out", f"warm-{study}", "--no-report", folder=folder)
        for study in ("baboons", "aliens"):
            fresh(study, "--no-report", folder=folder)
            fresh(study, folder=folder)
        (folder / "seen.csv").write_text("perseveration,context_preference\n0.40,0.60\n")
        for command in ("--help", "status runs/aliens", "compare runs/aliens --observed seen.csv"):
            print(f"{command}: {quick_command_seconds(*command.split(), folder=folder):.2f} s")
        durability_share(folder)


if __name__ == "__main__":
    main()
