"""The files that the command makes of people's trials."""

import io
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

import bayesweep
from bayesweep.experiments.aliens import figures
from bayesweep.experiments.aliens.cautions import unlike_simulations
from bayesweep.experiments.aliens.curves import Behaviour
from bayesweep.experiments.aliens.numbering import schedule_of
from bayesweep.experiments.aliens.statistics import participant_statistics, statistics


def bundled_study(name: str) -> dict[str, Any]:
    """Return the study as `bayesweep init` hands it to anyone."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "bayesweep", "init", name, folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise bayesweep.RunError(f"cannot copy the study {name}: {done.stderr.strip()}")
        return YAML(typ="safe").load(Path(folder, f"{name}.yaml"))


def behaviour_files(trials: pd.DataFrame, tests: pd.DataFrame) -> dict[str, bytes]:
    """Return the tests, the learning curves and their figure, by file name."""
    behaviour, picture = Behaviour.of(trials), io.BytesIO()
    label = f"{trials['participant'].nunique():,} people"
    figure = figures.curves({label: behaviour}, {label: figures.HUMAN_COLOUR})
    figure.savefig(picture, format="png", dpi=150)
    curves = {phase: behaviour.accuracy(phase, "trial") for phase in ("learning", "hidden")}
    by_trial = pd.concat(curves, names=["phase"]).reset_index().astype({"trial": int})
    return {
        "tests.csv": as_csv(tests.reset_index()),
        "learning_curves.csv": as_csv(by_trial),
        "behaviour.png": picture.getvalue(),
    }


def study_files(trials: pd.DataFrame, name: str) -> dict[str, bytes]:
    """Return a study of these trials' statistics with its tables, by file name.

    Every participant in `trials` has a learning phase.
    """
    observed, study = statistics(trials), bundled_study(name)
    for model in study["models"].values():
        model["parameters"]["schedule"] = {"file": "schedule.csv"}
    study["observed"] = "observed.csv"
    unlike = unlike_simulations(trials, study["models"]["flat"]["parameters"]["test_rules"])
    # On a schedule without some phase, the simulators do not give its statistics either.
    comparable = observed.keys() - {key for keys in unlike.values() for key in keys}
    study["statistics"] = {
        key: spec for key, spec in study["statistics"].items() if key in comparable
    }
    names = list(study["statistics"])
    each = participant_statistics(trials)[names]
    each.insert(0, "number_in_schedule", range(1, len(each) + 1))
    return {
        "observed.csv": as_csv(pd.DataFrame([observed])[names]),
        "schedule.csv": as_csv(schedule_of(trials)),
        "participants.csv": as_csv(
            each.rename(index=_escape_formula).reset_index(names="participant")
        ),
        "study.yaml": _as_yaml(study, f"The study `{name}`, on your own trials."),
    }


def trialwise_files(trials: pd.DataFrame, name: str) -> dict[str, bytes]:
    """Return a study of the same models as agents, weighed on every trial, and its table."""
    bundled, models = bundled_study(name), {}
    for model, spec in bundled["models"].items():
        given = spec["parameters"].items()
        models[model] = {
            "simulator": f"{__package__}:{model.title()}Agent",
            "task": f"{__package__}:rewards",
            "parameters": {k: v for k, v in given if k not in ("reward_noise", "test_rules")},
        }
    data = {"file": "trialwise.csv", "by": "participant"}
    data |= {"responses": ["action"], "outcomes": ["reward"]}  # type: ignore[dict-item]
    codes = dict.fromkeys(["block", "context", "stimulus", "action"], "Int64")
    table = trials[["participant", "phase", *codes, "reward"]].astype(codes)
    # The task reads this as part of the design, when an agent plays by itself.
    noise = bundled["models"]["flat"]["parameters"]["reward_noise"]
    table = table.assign(participant=table["participant"].map(_escape_formula), reward_noise=noise)
    study = {"seed": bundled["seed"], "data": data, "models": models}
    return {
        "trialwise.csv": as_csv(table),
        "trialwise.yaml": _as_yaml(study, f"The models of `{name}`, weighed on every trial."),
    }


def _as_yaml(study: dict[str, Any], comment: str) -> bytes:
    text, yaml = io.BytesIO(), YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 100
    yaml.dump(study, text)
    return f"# {comment}\n".encode() + text.getvalue()


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a table as the content of a CSV file."""
    return table.to_csv(index=False, lineterminator="\n").encode()


def refuse_existing(paths: list[Path]) -> None:
    """Raise InputError if any of these files exists, or a file stands in place of its folder."""
    if taken := [str(path) for path in paths if path.exists() or path.is_symlink()]:
        raise bayesweep.InputError(f"{', '.join(taken)}: already there. Nothing was written.")
    for folder in paths[0].parents:
        if folder.exists() and not folder.is_dir():
            raise bayesweep.InputError(f"{folder} is a file, not a folder")


def write_new(files: dict[Path, bytes]) -> None:
    """Write all the files or none, so that half a schedule is never taken for the whole."""
    begun = []
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                begun.append(path)
                file.write(content)
    except BaseException:
        for path in begun:
            path.unlink()
        raise


def _escape_formula(name: str) -> str:
    """Put a quote before a name that a spreadsheet would take for a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
