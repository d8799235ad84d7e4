import hashlib
import itertools
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from pyndl import ndl

from bayesweep.experiments.baboons import kernel, plain, rescorla_wagner
from bayesweep.experiments.baboons.kernel import Learner
from bayesweep.experiments.baboons.stimuli import (
    STAND_IN_NONWORDS,
    STAND_IN_WORDS,
    cues_of,
    load_stimuli,
)
from bayesweep.simulators.declarations import revision_of

# Never change a digest. If the numbers change, raise the revision and add one.
DIGESTS = {1: "ca4530b83d6177e5"}


def state(seed):
    return np.random.default_rng(seed).integers(2**64, size=4, dtype=np.uint64)


def stand_in(ngram=3):
    return load_stimuli(STAND_IN_WORDS, STAND_IN_NONWORDS, ngram)


@pytest.fixture
def few(tmp_path):
    """Few enough words to run out of, with repeated n-grams and many lengths."""
    (tmp_path / "words.txt").write_text("a\nbanana\natom\nmississippi\nto\n")
    (tmp_path / "nonwords.txt").write_text("b\nbanan\natmo\nsisisi\not\nnanab\n")
    return lambda ngram: load_stimuli(tmp_path / "words.txt", tmp_path / "nonwords.txt", ngram)


def assert_twins_agree(*arguments):
    compiled, twin = kernel.train(*arguments), plain.train(*arguments)
    for name in compiled._fields:
        np.testing.assert_array_equal(getattr(compiled, name), getattr(twin, name), err_msg=name)
    return compiled


@pytest.mark.parametrize("judge_response", [True, False])
@pytest.mark.parametrize(("rate", "guess"), [(0.0, 0.0), (0.0004, 0.65), (0.09, 0.4), (0.01, 1.0)])
def test_the_kernel_equals_its_plain_twin(rate, guess, judge_response):
    assert_twins_agree(state(1), stand_in(), Learner(rate, 1.0, guess, judge_response), 4000)


@pytest.mark.parametrize("ngram", [1, 2, 3, 5])
def test_the_twins_agree_on_any_strings_and_when_words_run_out(few, ngram):
    history = assert_twins_agree(state(ngram), few(ngram), Learner(0.05, 2.5, 0.3, False), 4000)
    assert history.words_learned == 5


def test_blocks_have_the_stated_mix(few):
    history = kernel.train(state(2), few(3), Learner(0.1, 1.0, 0.0, True), 1000)
    assert (history.words_learned, history.presentations) == (5, 50 + 4 * 25)
    blocks = history.shown.reshape(10, 100)
    assert ((blocks < 5).sum(axis=1) == 50).all()
    seen = set()
    for block, presentations in zip(blocks, [50, 25, 25, 25, 25], strict=False):
        (new,) = set(block[block < 5]) - seen
        assert (block == new).sum() == presentations
        seen.add(new)


def test_each_word_position_and_nonword_is_equally_likely(few):
    stimuli, learner = few(3), Learner(0.1, 1.0, 0.0, True)
    blocks = np.array([kernel.train(state(i), stimuli, learner, 100).shown for i in range(2000)])
    for counts, share, draws in [
        (np.bincount(blocks.min(axis=1)), 1 / 5, 2000),
        ((blocks < 5).sum(axis=0), 1 / 2, 2000),
        (np.bincount(blocks[blocks >= 5])[5:], 1 / 6, 100_000),
    ]:
        assert np.abs(counts - draws * share).max() < 4.5 * np.sqrt(draws * share * (1 - share))


@pytest.mark.parametrize(("ngram", "max_activation"), [(3, 1.0), (2, 2.5)])
def test_final_weights_equal_pyndls(ngram, max_activation):
    stimuli = stand_in(ngram)
    history = kernel.train(state(3), stimuli, Learner(0.1 * 0.3, max_activation, 0.4, True), 20_000)
    events = [
        (cues_of(stimuli.strings[i], ngram), ["word" if i < stimuli.word_count else "nonword"])
        for i in history.shown
    ]
    theirs = ndl.dict_ndl(events, 0.1, (0.3, 0.3), max_activation)
    expected = [[theirs["word"][cue], theirs["nonword"][cue]] for cue in stimuli.cue_names]
    assert np.abs(history.weights).max() > 0.5
    np.testing.assert_allclose(history.weights, expected, rtol=0, atol=1e-10)


def digest():
    hashed = hashlib.sha256()
    for seed, (criterion, guess, ngram) in enumerate(
        itertools.product(["response", "prediction"], [0, 0.5], [2, 3])
    ):
        statistics = rescorla_wagner(
            np.random.default_rng(seed), 0.07, 0.3, guess, 1.5, criterion, 50_000, ngram,
            curve_points=20,
        )  # fmt: skip
        hashed.update(np.hstack([statistics[name] for name in sorted(statistics)]).tobytes())
        learner = Learner(0.021, 1.5, float(guess), criterion == "response")
        hashed.update(kernel.train(state(seed), stand_in(ngram), learner, 50_000).weights.tobytes())
    return hashed.hexdigest()[:16]


def test_changed_numbers_need_a_new_revision():
    assert digest() == DIGESTS[revision_of(rescorla_wagner)]


PROBE = """
import runpy, sys
from bayesweep.experiments.baboons.kernel import _train
print(runpy.run_path(sys.argv[1])["digest"]())
print(*_train.inspect_asm().values())
"""
NO_VECTORS = {"NUMBA_LOOP_VECTORIZE": "0", "NUMBA_SLP_VECTORIZE": "0"}


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        ({"NUMBA_CPU_NAME": "haswell"}, "%ymm", ["%zmm", "vfm", "vfnm"]),
        ({"NUMBA_CPU_NAME": "generic", **NO_VECTORS}, "addsd", ["%ymm", "%zmm", "addpd", "mulpd"]),
    ],
)
def test_other_processors_give_the_same_bits(tmp_path, settings, present, absent):
    fresh = {"NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, "-c", PROBE, __file__], env=os.environ | fresh | settings, text=True
    )
    theirs, assembly = output.split("\n", 1)
    assert theirs == DIGESTS[revision_of(rescorla_wagner)]
    assert present in assembly
    assert not [instruction for instruction in absent if instruction in assembly]


@pytest.mark.slow
def test_a_second_process_loads_the_kernel_from_the_cache():
    rescorla_wagner(np.random.default_rng(1), 0.1, 0.1)
    script = (
        "import numpy; from bayesweep.experiments.baboons import kernel, rescorla_wagner\n"
        "rescorla_wagner(numpy.random.default_rng(1), 0.1, 0.1)\n"
        "print(len(kernel._train.stats.cache_hits))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 1
