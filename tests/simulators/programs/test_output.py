"""What a command prints."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesweep.simulators.programs.output import UnreadableOutput, read_output


@pytest.mark.parametrize(
    "printed",
    [
        "n,x\n1,234.5\n7,nan\n",
        "n x\r1 234.5\r7 -nan",
        "  n\tx\r\n1\t234.5\r\n\r\n7\t\r\n",
        "\ufeffn;x\n1;2.345e+02\n7;NA\n",
        '# a banner\n"","n","x"\n"1",1,234.5\n"2",7,NA\n',
        "n, x,\n1, 234.5,\n7, NAN,\n",
        '"n" "x"\n   1\t234.5\n   7  None\n',
        '{"n": [1, 7], "x": [234.5, null]}',
        'Version 2, {beta}\n{\r\n "n": [1, 7],\n "x": [234.5, -nan]\n}\n',
    ],
)
def test_layouts_give_the_same_columns(printed):
    found = read_output(printed.encode())
    np.testing.assert_equal(dict(found), {"n": [1, 7], "x": [234.5, np.nan]})
    assert found["n"].dtype == int


@given(
    st.lists(st.tuples(st.floats(), st.integers(-999, 999)), min_size=1), st.sampled_from(" ,;\t")
)
def test_no_number_changes_how_the_output_is_read(rows, separator):
    expected = dict(zip("xn", map(list, zip(*rows, strict=True)), strict=True))
    table = "\n".join(separator.join(map(str, row)) for row in ["xn", *rows])
    printf = str(expected).replace("'", '"')
    for printed in (table, json.dumps(expected), printf):
        np.testing.assert_equal(dict(read_output(printed.encode())), expected)


def test_words_truth_values_and_nesting():
    table = read_output(b'word,ok\n"a, b",TRUE\nnone,false\n#1,true\n')
    assert (table["word"].tolist(), table["ok"].dtype) == (["a, b", "none", "#1"], bool)
    found = read_output(b'{"nan inf": [[1, 2], [3, 4]], "ragged": [[1], []], "mixed": [1, "a"]}')
    assert found["nan inf"].shape == (2, 2)
    assert (len(found["ragged"]), found["mixed"]) == (2, [1, "a"])


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        (b" \n", "it is empty"),
        (b"1.5 2\n", "has numbers, not names"),
        (b"x,y\n1,5,2\n", "line 2 has 3 cells, but the header has 2"),
        (b"Starting the run\nx,y\n1,2\n", "line 2 has 1 cell, but"),
        (b"x;y\n1,5;2\n", "'1,5' under 'x' must be a plain number"),
        (b"x\n1.0D+00\n", "must be a plain number"),
        (b"x\n0.3\n(1.5)\n", "is no number, as others"),
        (b"x,x\n1,2\n", "'x' twice"),
        (b"x,,y\n1,2,3\n", "column 2 has no name"),
        (b'x,y\n"1,2\n', "line 2 cannot be split"),
        (b'{"x": 1, "x": 2}', "'x' twice"),
        (b'{"x": 1}\n{"x": 2}', "not one JSON object"),
        (b'{"x": 1', "not one JSON object"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused(printed, cause):
    with pytest.raises(UnreadableOutput, match=cause):
        read_output(printed)
