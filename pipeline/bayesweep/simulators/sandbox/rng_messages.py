"""What the probe says of faulty randomness, in the terms of the simulator's language."""

from typing import NamedTuple

from bayesweep.simulators.code.portable import Program, RFunction


class RngMessages(NamedTuple):
    """A message for each fault that the probe can find."""

    unrepeatable: str
    ignores_seed: str
    fixed_seed: str = ""  # what goes on inside a command cannot be seen


IN_PYTHON = RngMessages(
    unrepeatable="row {row} gave two values of {name!r}, so some randomness does not come from "
    "`rng`, or the simulator keeps state between calls. Use rng.normal() for np.random.normal(), "
    "and pass random_state=rng to SciPy. Seed any other generator, library or program in every "
    "call with rng.integers(2**31); Numba's generator must be seeded inside a compiled function.",
    fixed_seed="it draws from a generator with a fixed seed, and not from `rng`, so every dataset "
    "has the same noise. Draw from `rng`, or replace the seed with rng.integers(2**31). If it is "
    "meant to be deterministic, say so with one unused call of rng.random().",
    ignores_seed="its statistics do not depend on `rng` in the rows tried. That is right only if "
    "it is deterministic: a library or program with a seed of its own gives every dataset the same "
    "noise",
)
IN_R = RngMessages(
    unrepeatable="row {row} gave two values of {name!r}, so the function keeps state between "
    "calls, its script draws random numbers when it is loaded, or some randomness is not R's own. "
    "Put set.seed() before draws at the top of the script. Seed any other generator or program in "
    "every call with sample.int(.Machine$integer.max, 1).",
    fixed_seed="it calls set.seed() before it draws, so every dataset has the same noise. Take "
    "that call out: bayesweep seeds R for each row.",
    ignores_seed="its statistics do not depend on R's seed in the rows tried. That is right only "
    "if it is deterministic: a package or program with a seed of its own gives every dataset the "
    "same noise",
)
OF_COMMAND = RngMessages(
    unrepeatable="row {row} gave two values of {name!r}, so some of the program's randomness does "
    'not follow from its seed. Give it "{{seed}}" in the command, and seed all its generators '
    "with that, never with the clock.",
    ignores_seed='its statistics do not depend on "{seed}" in the rows tried. That is right only '
    "if it is deterministic: a program with a seed of its own gives every dataset the same noise",
)


def rng_messages_for(program: Program | None) -> RngMessages:
    """Return the messages for a simulator in Python, in R or run as a command."""
    return IN_R if isinstance(program, RFunction) else OF_COMMAND if program else IN_PYTHON
