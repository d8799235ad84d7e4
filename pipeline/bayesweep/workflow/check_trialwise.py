"""What `bayesweep check` finds of trialwise models."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from bayesweep.errors import InputError
from bayesweep.execution.briefing import adaptive_job_of
from bayesweep.inference.adaptive.rounds import FEWEST_COPIES, MOST_COPIES
from bayesweep.simulators.plan import Plan
from bayesweep.simulators.sandbox.runner import Runner, packed
from bayesweep.simulators.trialwise.errands import Answer, Errand
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round
from bayesweep.wording import counted
from bayesweep.workflow.steering import adaptive_rows

TIMED_COPIES = 200  # with a block's rows, enough that the time follows the copies


def check_trialwise(plan: Plan) -> Generator[str, None, float]:
    """Returns a rough guess of the rounds' seconds. Ends with an InputError at any mistake."""
    jobs = {name: adaptive_job_of(plan, name) for name in plan.trialwise}
    faults, seconds = [], 0.0
    with closing(Runner(packed(jobs), None)) as runner:
        for name, rows in adaptive_rows(plan).items():
            model, keys = plan.trialwise[name].model, list(jobs[name].designs)
            yield f"{name}: {counted(rows, 'adaptive row')} for each of {len(keys):,} datasets"
            try:
                if mistakes := runner.answers(Errand(name, keys[0], "vet"))[0].mistakes:
                    raise InputError("\n".join(mistakes))
                is_exact, least = _answer(runner, Errand(name, keys[0], "describe")).found
                prior = Proposal.prior(len(model.priors), len(model.points))
                first = Round(rows, prior, least if is_exact else max(TIMED_COPIES, least), True)
                timed = _answer(runner, errand := Errand(name, keys[0], "weigh", first))
            except InputError as fault:
                faults.append(f"{name}: {fault}")
                continue
            # The copies follow the noise near the posterior, for which the best rows stand in.
            noise = timed.found["noise"][np.argsort(timed.found["log_likelihood"])[-10:]]
            copies = (
                least
                if is_exact
                else int(np.clip(np.median(noise), max(least, FEWEST_COPIES), MOST_COPIES))
            )
            yield "  its likelihood is exact" if is_exact else f"  about {copies:,} copies a row"
            seconds += timed.seconds / errand.rows * copies / first.copies * rows * len(keys)
    if faults:
        raise InputError("\n".join(faults))
    return seconds


def _answer(runner: Runner, errand: Errand) -> Answer:
    (answer,) = runner.answers(errand)
    if answer.failure:
        raise InputError(answer.mistakes[0])
    return answer
