"""Notes are data until the report words them."""

import pickle

from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.notes import Code, Note, as_caveats
from bayesweep.inference.comparison import Comparison, Likelihood
from bayesweep.inference.tables import factor_table
from bayesweep.report.notes import WORDING, word, word_all

SURE = Estimate(1.0, 0.9, 1.1)


def test_every_code_has_words():
    assert WORDING.keys() == set(Code)


def test_a_users_text_is_neither_a_template_nor_a_code():
    name = "{model}; " + WORDING[Code.APPROXIMATE]
    assert word(Note.reason(Code.ALL_FAILED, model=name)) == f"every row of {name} failed"
    assert not Likelihood(SURE, as_caveats([WORDING[Code.APPROXIMATE]])).is_approximate


def test_a_factor_gives_the_reason_first_and_each_caveat_once():
    unchecked = Note.caveat(Code.UNCHECKED)
    refused = Estimate.refused(Note.reason(Code.NO_ROUNDS).with_values(model="b"))
    few = Note.remark(Code.FEW_DATASETS, model="a", count=1)
    by_model = {
        "a": Likelihood(SURE, (unchecked, few)),
        "b": pickle.loads(pickle.dumps(Likelihood(refused, (unchecked,)))),  # as from a worker
    }
    comparison = Comparison("ann", "y", "full", "density", by_model, as_caveats(["odd"]))
    factor = factor_table([comparison]).iloc[1]
    assert word_all(factor.notes).split("; ") == [
        "the rounds of b have no rows that count yet: run the study again",
        "rests on about 1 dataset of a",
        "an earlier release weighed these trials: run again to have them checked",
        "odd",
    ]
