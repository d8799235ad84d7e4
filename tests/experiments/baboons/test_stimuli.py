import pytest

from bayesweep import InputError
from bayesweep.experiments.baboons import make_stand_in
from bayesweep.experiments.baboons.stimuli import (
    STAND_IN_NONWORDS,
    STAND_IN_WORDS,
    cues_of,
    load_stimuli,
)


@pytest.fixture
def load(tmp_path):
    def write_and_load(words, nonwords="xqza\n"):
        (tmp_path / "words.txt").write_bytes(words.encode())
        (tmp_path / "nonwords.txt").write_bytes(nonwords.encode())
        return load_stimuli(tmp_path / "words.txt", tmp_path / "nonwords.txt", 3)

    return write_and_load


@pytest.mark.parametrize(
    ("string", "ngram", "cues"),
    [
        ("atom", 3, "#at ato tom om#"),
        ("banana", 2, "#b ba an na a#"),
        ("a", 3, "#a#"),
        ("to", 5, "#to#"),
        ("noon", 1, "# n o"),
    ],
)
def test_cues(string, ngram, cues):
    assert cues_of(string, ngram) == cues.split()


def test_lists_as_people_save_them(load):
    stimuli = load("\ufeffNULL\r\n\r\n true \r\nNaN,\r\ncafe\u0301\r\nword")
    assert stimuli.strings == ["null", "true", "nan", "café", "word", "xqza"]
    assert stimuli.word_count == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("atom\nkite\nAtom\n", "line 3: 'Atom' is already on line 1"),
        ("atom\nXQZA\n", r"both a word \(.*line 2\) and a nonword \(.*line 1\)"),
        ("Word\natom\n", "line 1: 'word' looks like a header"),
        ("targets\n" + STAND_IN_WORDS.read_text(), "line 1: 'targets' looks like a header"),
        ("My list\natom\n", "line 1: 'My list' has a space"),
        ("atom\n#kite\n", "line 2: '#kite' has a space, a #"),
        ("atom,12\nkite,7\n", "has 2 columns"),
        ("atom\nkite,7\n", "line 2: has 2 cells"),
        ("\n\n", "is empty"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_list_is_refused(load, words, message):
    with pytest.raises(InputError, match=message):
        load(words)


def test_a_missing_list_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.txt: cannot be read"):
        load_stimuli(tmp_path / "absent.txt", STAND_IN_NONWORDS, 3)


def test_lists_are_parsed_once_until_they_change(load, tmp_path):
    first = load("atom\n")
    assert load_stimuli(tmp_path / "words.txt", tmp_path / "nonwords.txt", 3) is first
    assert load("atom\nkite\n").word_count == 2


def test_the_stand_in_has_the_size_of_the_real_lists():
    stimuli = load_stimuli(STAND_IN_WORDS, STAND_IN_NONWORDS, 3)
    assert (stimuli.word_count, len(stimuli.strings)) == (307, 307 + 7832)
    assert set(map(len, stimuli.strings)) == {4}


@pytest.mark.skipif(not make_stand_in.SCOWL.is_dir(), reason="needs Debian's scowl")
def test_the_script_makes_the_shipped_lists():
    shipped = tuple(path.read_text().split() for path in (STAND_IN_WORDS, STAND_IN_NONWORDS))
    assert make_stand_in.make_lists(make_stand_in.SCOWL) == shipped
