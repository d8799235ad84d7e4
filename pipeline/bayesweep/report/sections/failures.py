"""Failed rows, by cause."""

import shlex

from bayesweep.report.subject import Context, Subject

TITLE = "Failures"
MAX_CAUSES = 20  # the commonest; `status --json` has them all
MAX_CHARACTERS = 4000  # of a traceback: a screenful


def context(subject: Subject) -> Context | None:
    """Return the commonest causes of failure, each with a command that replays one."""
    groups = sorted(subject.status["failures"], key=lambda group: -group["count"])
    replay = ["bayesweep", "replay", f"./{subject.name}"]
    shown = [
        group
        | {
            "message": group["message"][:MAX_CHARACTERS],
            "traceback": group["traceback"][-MAX_CHARACTERS:],
            "replay": shlex.join([*replay, group["model"], str(group["examples"][0]["row"])]),
        }
        for group in groups[:MAX_CAUSES]
    ]
    return {"groups": shown, "left_out": len(groups) - len(shown)} if groups else None
