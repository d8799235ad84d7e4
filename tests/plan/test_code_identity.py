"""A change that can alter a simulator's numbers must change its identity, and no other should."""

from dataclasses import replace
from textwrap import dedent

import pytest

from bayesweep import Study
from bayesweep.plan.code.live_hash import LiveHash
from bayesweep.plan.records import new_record
from bayesweep.study.bundled import bundled
from projects import plan_of

FILES = {
    "models.py": '''
        """Models."""
        import numpy as np
        import helpers
        import pkg.deep
        from math import exp
        from starred import *

        SCALE = 2.0
        UNUSED = 1
        TABLE = {"k": 1}
        TABLE["k"] = 11
        ITEMS = []
        ITEMS.append(12)
        RULES = {}

        def register(function):
            RULES[function.__name__] = function
            return function

        @register
        def rule():
            return 13

        class Agent:
            def act(self):
                return 14

        def simulate(rng, rate=15):
            """One dataset."""
            from late import value
            extra = helpers.used() + pkg.deep.inner() + value + starred() + RULES["rule"]()
            return {"x": exp(SCALE) + TABLE["k"] + ITEMS[0] + Agent().act() + extra + rate}

        def other(rng):
            return {"x": helpers.unused()}

        if __name__ == "__main__":
            print(21)
    ''',
    "helpers.py": "LEVEL = 16\ndef used(): return LEVEL\ndef unused(): return 22\n",
    "late.py": "value = 17\nspare = 23\n",
    "starred.py": "def starred(): return 18\n",
    "pkg/__init__.py": "",
    "pkg/deep.py": "from .core import base\ndef inner(): return base\n",
    "pkg/core.py": "base = 19\n",
}


def identity():
    study = Study(draws=1, models={"m": {"simulator": "models.py:simulate"}})
    return plan_of(study).models["m"].simulator.identities[0]


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("models.py", "SCALE = 2.0", "SCALE = 3.0", True),
        *[("models.py", str(number), "99", True) for number in range(11, 16)],
        ("models.py", "from math import exp", "from math import log as exp", True),
        ("helpers.py", "16", "99", True),
        ("late.py", "17", "99", True),
        ("starred.py", "18", "99", True),
        ("pkg/core.py", "19", "99", True),
        ("models.py", "One dataset.", "Reworded.", False),
        ("models.py", "SCALE = 2.0", "SCALE = (2.0)  # a comment\n\n", False),
        ("models.py", "UNUSED = 1", "UNUSED = 2", False),
        ("models.py", "import exp", "import exp, log\nimport os", False),
        ("models.py", "def other(", "def rate(rng): pass\ndef other(", False),
        ("models.py", "helpers.unused()", "0", False),
        ("models.py", "21", "99", False),
        ("helpers.py", "22", "99", False),
        ("late.py", "23", "99", False),
    ],
)
def test_code_in_files(project, file, old, new, matters):
    for name, text in FILES.items():
        project.write(name, text)
    before = identity()
    project.edit(file, old, new)
    assert (identity() != before) == matters


SHARED = {
    "core.py": """
        CONFIG, RULES, LEVEL = {}, [], 1
        def register(function):
            RULES.append(function)
            return function
        def use(): return CONFIG, RULES, LEVEL
    """,
    "setup_x.py": "import core\ncore.CONFIG['x'] = 77\n",
}


@pytest.mark.parametrize(
    ("code", "matters"),
    [
        ("from core import CONFIG\nCONFIG['a'] = 77", True),
        ("import core\ncore.LEVEL = 77", True),
        ("from core import register\n@register\ndef rule(): return 77", True),
        ("@TABLE.append\ndef rule(): return 77", True),
        ("class Sub(Agent): k = 77\ndef kinds(): return Agent.__subclasses__()", True),
        ("import setup_x", True),
        ("def setup(k):\n global TABLE\n TABLE = k\ndef go(k): setup(k)\nready = go(77)", True),
        ("head = TABLE\nhead[0:1] = [77]", True),
        ("class Sub(Agent): k = 77", False),
        ("def make(k): return lambda rng: k\nother = make(77)", False),
        ("def timed(f): return f\n@timed\ndef other(rng): return 77", False),
        ("import bayesweep\n@bayesweep.vectorized(block=77)\ndef other(rng): pass", False),
    ],
)
def test_code_that_acts_at_a_distance(project, code, matters):
    files = SHARED | {
        "models.py": "from core import use\nTABLE = []\nclass Agent: pass\n"
        f"def simulate(rng): return use(), TABLE, Agent\n{code}\n"
    }
    identities = set()
    for number in ("77", "78"):
        for name, text in files.items():
            project.write(name, text.replace("77", number))
        identities.add(identity())
    assert len(identities) == 1 + matters


CELL = """
    import functools
    import numpy as np
    from scipy import stats
    WEIGHTS = np.array([1.0, 11.0])
    NOISE = stats.norm(0, 12)
    OPTIONS = {"a", "b", "c13"}
    UNUSED = 21
    from pathlib import Path
    STIMULI = Path("list20/words.txt")
    class Agent:
        def act(self): return 14
    @functools.cache
    def helper(): return 15
    def make(shift):
        def simulate(rng, rate=16):
            "One dataset."
            values = STIMULI, WEIGHTS, NOISE, OPTIONS
            return values, Agent().act(), helper(), shift, [17 for _ in "a"]
        return simulate
    simulate = functools.partial(make(18), rate=19)
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        *[(str(number), "99", True) for number in range(11, 21)],
        ("21", "99", False),
        ("One dataset.", "Reworded.", False),
        ("class Agent", "np.random.random(); \nclass Agent", False),
    ],
)
def test_code_in_a_notebook(old, new, matters):
    def hashed(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        return str(LiveHash(namespace["simulate"]))

    cell = dedent(CELL)
    assert (hashed(cell.replace(old, new)) != hashed(cell)) == matters


F_STRING = r"""
def f(rng, d):
    return {f"{d['a']!r:>{d['n']}}\n": 1}
"""


@pytest.mark.parametrize("recorded", ["a5ea8386cc6eb0cb", "2b38e3252112659a"], ids=["3.11", "3.13"])
def test_an_f_string_is_the_same_code_under_every_python(project, recorded):
    """The identities are those that the first release recorded under each Python."""
    project.write("m.py", F_STRING)
    plan = plan_of(Study(draws=1, models={"m": {"simulator": "m.py:f", "parameters": {"d": 1}}}))
    record = new_record(plan, plan.models["m"], 1)
    assert record.source == "a5ea8386cc6eb0cb"
    assert (
        new_record(plan, plan.models["m"], 1, replace(record, source=recorded)).source == recorded
    )


def test_a_revision_stands_in_for_the_source(project):
    project.write("models.py", "import bayesweep\n@bayesweep.revision(1)\ndef simulate(rng): 5\n")
    before = identity()
    project.edit("models.py", "5", "6")
    assert identity() == before
    project.edit("models.py", "(1)", "(2)")
    assert identity() != before


@pytest.mark.parametrize("study", bundled("studies"))
def test_a_bundled_simulator_is_known_by_its_revision(study):
    """A hash of its source would reach all over bayesweep, and change with every release."""
    plan = plan_of(study)
    models = [*plan.models.values(), *(each.model for each in plan.trialwise.values())]
    identities = [function.identities[0] for model in models for function in model.functions]
    assert identities
    assert all(", revision " in each for each in identities), identities
