"""How this run was made, and how to make it again."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from bayesweep.inference.comparison import Weighs
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.sweeps.grid import varied_axes
from bayesweep.plan.code.functions import IN_MEMORY
from bayesweep.report import population_text
from bayesweep.report.subject import Context, Subject
from bayesweep.report.text import listed, quoted
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.manifest import read_points
from bayesweep.study.parameters import Constant, File, Grid, Parameter
from bayesweep.study.schema import DataSpec
from bayesweep.study.yaml_file import dump_yaml
from bayesweep.wording import counted, number

TITLE = "Methods"
MAX_STATISTICS = 20  # that a paragraph can name
MAX_OBSERVED_ROWS = 1000  # run.json has them all


def context(subject: Subject) -> Context:
    """Return a paragraph for a paper, each model's settings, and the command for a repeat."""
    record = subject.folder.manifest
    models = [_model(subject, name) for name in subject.status["models"]]
    code = [each["simulator"] for each in models] + [str(subject.spec.summary)]
    sentences = [*_simulation(subject), *_data(subject), *_estimation(subject)]
    if any(each.influence.total.notna().any() for each in subject.sweeps):
        sentences.append(
            "First-order and total indices (Sobol 2001) were taken from a sparse polynomial chaos "
            "expansion of each statistic's mean (Sudret 2008), fitted to the simulated datasets."
        )
    shown = subject.observed[:MAX_OBSERVED_ROWS]
    return {
        "paragraph": " ".join([*sentences, *population_text.methods(subject.findings.populations)]),
        "models": models,
        "command": _command(subject),
        "in_memory": any(each.startswith(IN_MEMORY) for each in code),
        "reordered": [n for n, each in record["models"].items() if len(each["segments"]) > 1],
        "study": dump_yaml(record["study"]),
        "environments": record["environments"],
        "observed": [(each.name, _settings(each.design | each.values)) for each in shown],
        "observed_left_out": len(subject.observed) - len(shown),
    }


def _simulation(subject: Subject) -> list[str]:
    spec, status = subject.spec, subject.status
    versions = dict.fromkeys(each["bayesweep"] for each in subject.folder.manifest["environments"])
    sentences, software = [], f"bayesweep {listed(list(versions))}"
    done = {name: each["done"] for name, each in status["models"].items()}
    imported = {name: count for name, count in done.items() if spec.models[name].imported}
    if simulated := {name: count for name, count in done.items() if name not in imported}:
        made = _counts(simulated, "row" if subject.adaptive else "dataset")
        sentences.append(f"We simulated {made} with {software} and seed {spec.seed}.")
    if imported:
        sentences.append(
            f"We imported {_counts(imported, 'dataset')} into {software}. They had been simulated "
            "elsewhere, and were taken as independent draws from each model's prior."
        )
    kinds = [
        each for name in subject.store.models for each in spec.models[name].parameters.values()
    ]
    if any(not isinstance(each, Constant | File | Grid) for each in kinds):
        how = "by a Sobol sequence" if spec.sampling == "sobol" else "at random"
        sentences.append(f"Parameters with a prior were drawn from it {how}.")
    points = [read_points(subject.folder, model) for model in subject.store.models]
    if any(map(varied_axes, points)):
        sentences.append("A model's grid or table points had equal weight.")
    if any(each.has_designs for each in points):
        sentences.append("Each participant was compared with simulations of their own design.")
    if status["failed"]:
        sentences.append(f"The simulation of {counted(status['failed'], 'more row')} failed.")
    if status["pending"]:
        sentences.append(f"The run was unfinished, with {counted(status['pending'], 'row')} to go.")
    return sentences


def _counts(done: dict[str, int], noun: str) -> str:
    each = [f"{count:,} from {name}" for name, count in done.items()]
    return f"{counted(sum(done.values()), noun)} ({listed(each, 12)})"


def _data(subject: Subject) -> list[str]:
    findings, data, count = subject.findings, subject.spec.data, len(subject.observed)
    if not findings.comparisons:
        return []
    who, sentences = counted(count, "observed dataset"), []
    if isinstance(data, DataSpec):
        files = listed(list(dict.fromkeys(Path(each).name for each in data.file)))
        who = f"the trials in {files} of {counted(count, 'participant')}"
        if data.where:
            sentences.append(f"We kept the trials where {data.where}.")
        if data.scored:
            sentences.append(f"We weighed those where {data.scored}.")
        if data.exclude:
            sentences.append(f"We excluded {listed(list(map(str, data.exclude)))}.")
    if groups := Counter(each.group for each in subject.observed if each.group):
        who += f" ({listed([f'{size:,} {name}' for name, size in groups.items()])})"
    weighed = dict.fromkeys(
        c.statistic for c in findings.comparisons if c.weighs != Weighs.STATISTICS
    )
    names = listed([quoted(name, findings) for name in weighed], MAX_STATISTICS)
    return [f"We weighed the models against {who}, on {names}.", *sentences]


def _estimation(subject: Subject) -> list[str]:
    findings, status = subject.findings, subject.status
    factors = findings.factors
    if factors.empty and findings.log_evidence.empty:
        return []
    sentences: dict[str, Any] = {
        ESTIMATORS[name].method([c for c in findings.comparisons if c.estimator == name]): True
        for name in dict.fromkeys(each.estimator for each in findings.comparisons)
    }
    sentences |= {
        "Each observed dataset was compared only with simulations that share its "
        f"{listed(subject.spec.match)}.": bool(subject.spec.match),
        "Intervals are 95% Monte Carlo intervals: they describe the error of a finite number of "
        "simulations, not the sampling error of the observed data.": True,
        "Where the simulations supported no estimate, a bound is given if there is one.": (
            factors.bayes_factor.isna().any()
        ),
        "A dataset whose statistic was undefined counted as not matching.": any(
            curve.undefined
            for (_, name), curve in findings.curves.items()
            if name in findings.observed_values
        ),
        "Intervals were widened to allow for any value in a failed row.": status["failed"],
        "Predictions were made at parameters drawn from the posterior. Any hidden state was "
        "smoothed along the particle filter's ancestry (Kitagawa 1996).": len(
            findings.predictions.models
        ),
        "Models were checked by letting each play every participant's design 200 times from its "
        "posterior.": len(findings.predictions.checks),
        "Held-out trials were scored by their log pointwise predictive density.": len(
            findings.predictions.held_out
        ),
        "Each model's rows were used up to its first pending one.": status["pending"],
        "Log factors were summed over the observed datasets, which assumes that one model "
        "produced them all, independently.": len(findings.overall),
        "Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014) gave the models' "
        "frequencies in the population, from a uniform Dirichlet prior, with their exceedance and "
        "protected exceedance probabilities and the omnibus risk. These were computed by "
        "sequential Monte Carlo, and their intervals allow for the error in each dataset's "
        "evidence.": len(findings.group),
        "The groups were compared by the marginal likelihood of one set of frequencies against "
        "that of a set for each.": findings.group.same_frequencies.notna().any(),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _model(subject: Subject, name: str) -> dict[str, Any]:
    spec, adaptive = subject.spec.models[name], subject.adaptive.get(name)
    is_trialwise = isinstance(adaptive, TrialwiseModel)
    record = vars(adaptive.record) if is_trialwise else subject.folder.manifest["models"][name]  # type: ignore[union-attr]
    settings = [f"{key} {_parameter(each)}" for key, each in spec.parameters.items()]
    if spec.table:
        settings.append(f"points from {spec.table}")
    if spec.where:
        settings.append(f"where {spec.where}")
    if spec.constraint:
        settings.append(f"truncated to {spec.constraint}")
    if spec.weight != 1:
        settings.append(f"prior weight {spec.weight:g}")
    source = record["source"]
    if table := spec.imported:
        settings += table.parameters
        if table.where:
            settings.append(f"rows where {table.where}")
        source += " " + record["meaning"][f"models.{name}.imported, file content"]
    earlier = [
        f"{counted(sum(stop - start for start, stop in each['rows']), 'row')} from {each['source']}"
        for each in record["earlier_sources"]
        if each.get("rows")
    ]
    earlier += [f"rows from {e['source']}" for e in record["earlier_sources"] if "rows" not in e]
    return {
        "name": name,
        "simulator": table.file if table else str(spec.simulator),
        "source": source,
        "earlier": earlier,
        "settings": settings,
        **subject.status["models"][name],
    }


def _parameter(given: Parameter) -> str:
    if isinstance(given, Constant):
        return f"= {given.value!s:.200}"
    if isinstance(given, File):
        return f"from {given.path}"
    if isinstance(given, Grid):
        values = [v if isinstance(v, str | int) else number(v, 6) for v in given.values]
        if len(values) <= 6:
            return f"in {{{', '.join(map(str, values))}}}"
        return f"in {{{values[0]}, {values[1]}, …, {values[-1]}}} ({len(values):,})"
    return f"~ {given}"


def _settings(values: dict[str, Any]) -> str:
    return listed([f"{name} = {value}" for name, value in values.items()], 60)


def _command(subject: Subject) -> str:
    """Return the command that repeats the run, with any draws that `--until` added."""
    folder = f"./{subject.name}"
    words = ["bayesweep", "run", folder, "--out", f"{folder}-again"]
    for name, record in subject.folder.manifest["models"].items():
        last = record["segments"][-1]
        draws = last["first_draw"] + last["draws"]
        spec = subject.spec.models[name]
        if spec.simulator and draws != (spec.draws or subject.spec.draws or 1):
            words += ["--set", f"models.{name}.draws={draws}"]
    return shlex.join(words)
