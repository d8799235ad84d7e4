"""The command for trial data. Each subcommand imports what it needs when it is called."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import bayesweep
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE

# The hierarchical model's example dataset in the authors' analysis.
POINT = {
    "alpha": 0.5,
    "beta": 9.5,
    "forget": 0.46,
    "alpha_ts": 0.3,
    "beta_ts": 13.7,
    "forget_ts": 0.19,
}
BEHAVIOUR_FILES = ["tests.csv", "learning_curves.csv", "behaviour.png"]
STUDY_FILES = ["observed.csv", "schedule.csv", "participants.csv", "study.yaml"]


class StudyName(StrEnum):
    """The bundled studies of the task."""

    PAPER = "aliens"
    PUBLISHED = "aliens-published"


class ModelName(StrEnum):
    """The three models."""

    FLAT = "flat"
    HIERARCHICAL = "hierarchical"
    BAYESIAN = "bayesian"


StudyOption = Annotated[StudyName, Option(help="The bundled study whose settings to use.")]

app = typer.Typer(
    help="""Trial data of the Aliens task.

    Exit status: 0 complete; 1 a fault stopped it; 2 bad input; 130 interrupted.
    """,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def analyse(
    table: Annotated[Path, Argument(help="A row for each trial of each participant.")],
    out: Annotated[Path, Option(help="The folder to write into. Nothing is overwritten.")],
    study: StudyOption = StudyName.PAPER,
    count_from: Annotated[
        int, Option(min=0, max=1, help="The first code of contexts, stimuli and actions.")
    ] = 0,
) -> None:
    """Test people's behaviour as the paper does, and write a study of it, ready for `run`."""
    from bayesweep.experiments.aliens import cautions, outputs
    from bayesweep.experiments.aliens.behaviour import behaviour_tests
    from bayesweep.experiments.aliens.trials import read_trials

    outputs.refuse_existing([out / name for name in BEHAVIOUR_FILES + STUDY_FILES])
    trials = read_trials(table, count_from)
    print(f"Read {len(trials):,} trials. Fitting the regressions.", file=sys.stderr)
    tests = behaviour_tests(trials)
    files = outputs.behaviour_files(trials, tests)
    if len(followed := cautions.modelled(trials)):
        files |= outputs.study_files(followed, study)
        if not cautions.why_not_trialwise(followed):
            files |= outputs.trialwise_files(cautions.rewarded(followed), study)
    outputs.refuse_existing([out / name for name in files])
    outputs.write_new({out / name: content for name, content in files.items()})

    print(cautions.design(trials).reset_index().to_string(index=False), _as_text(tests), sep="\n\n")
    for caution in cautions.cautions(trials, "paper" if study == StudyName.PAPER else "published"):
        print(f"\nNote: {caution}")
    print(f"\nWrote {', '.join(files)} in {out}")
    if len(followed):
        command = ["bayesweep", "run", str(out / "study.yaml"), "--out", str(out / "run")]
        print(f"Next: {shlex.join(command)}")
    if "trialwise.yaml" in files:
        command = ["bayesweep", "run", str(out / "trialwise.yaml"), "--out", str(out / "trialwise")]
        print(f"Or, to weigh every trial: {shlex.join(command)}")


@app.command()
def simulate(
    file: Annotated[Path, Argument(help="The CSV file to write. It must not exist.")],
    model: Annotated[ModelName, Option(help="The model to simulate.")] = ModelName.HIERARCHICAL,
    study: StudyOption = StudyName.PAPER,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter's value, as in alpha=0.2."),
    ] = None,
    schedule: Annotated[
        Path | None, Option(help="A schedule to follow in place of the bundled one.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same trials.")] = 1,
) -> None:
    """Write one simulated dataset, in the form that `analyse` reads."""
    import numpy as np

    from bayesweep.experiments.aliens import outputs, twin

    if file.suffix.lower() != ".csv":
        raise bayesweep.InputError(f"{file}: the file's name must end in .csv")
    outputs.refuse_existing([file])
    given = outputs.bundled_study(study)["models"][model]["parameters"]
    parameters = {name: POINT.get(name, value) for name, value in given.items()}
    parameters |= dict(_setting(text, [*given, "q_init"]) for text in settings or [])
    rng = np.random.default_rng(seed)
    trials = twin.simulate(model, rng, schedule or BUNDLED_SCHEDULE, **parameters)
    if trials["weight"].isna().all():
        del trials["weight"]
    outputs.write_new({file: outputs.as_csv(trials.assign(rt=np.nan))})
    print(f"Wrote {file}: {model},", ", ".join(f"{k}={v}" for k, v in parameters.items()))


def _setting(text: str, known: list[str]) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or name not in known:
        names = ", ".join(dict.fromkeys(known))
        raise bayesweep.InputError(f"--set {text}: write NAME=VALUE, with a name from: {names}")
    try:
        return name, float(value)
    except ValueError:
        return name, value


def _as_text(tests: Any) -> str:
    lines = [f"{'test':30} {'estimate':>9}  {'95% interval':22} {'p':>8} {'n':>5}"]
    for name, row in tests.iterrows():
        if isinstance(row["note"], str):
            lines.append(f"{name:30} {row['note']}")
            continue
        interval = f"{row['low']:.3g} to {row['high']:.3g}"
        numbers = f"{row['estimate']:9.3g}  {interval:22} {row['p']:8.2g} {row['participants']:5}"
        lines.append(f"{name:30} {numbers}{' *' if 'approximate' in row['method'] else ''}")
    if any(line.endswith("*") for line in lines):
        lines.append("* Approximate: a variational fit, with standard errors by participant.")
    return "\n".join(lines)


def main() -> None:
    """Run the command, and turn a known error into a message and an exit status."""
    try:
        app(prog_name=f"python -m {__package__}")
    except (bayesweep.InputError, bayesweep.RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, bayesweep.InputError) else 1)


if __name__ == "__main__":
    main()
