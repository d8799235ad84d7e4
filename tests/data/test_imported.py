"""Tables of prior draws, as R, pandas and spreadsheets save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesweep import InputError
from bayesweep.data import large_table
from bayesweep.data.imported import imported_rows, survey
from bayesweep.study.schema import ImportSpec

NAN = np.nan
WRITE_CSV = """"","model","size","time","pi","fixed"
"1","null",1e+05,NA,0.25,TRUE
"2","bott",20,3,NA,FALSE
"5","bott",30,4.5,-Inf,NA
"""
SAVED = {
    "write.csv": WRITE_CSV,
    "write.csv2": WRITE_CSV.replace(",", ";").replace(".", ","),
    "write.table": WRITE_CSV.removeprefix('"",').replace(",", " "),
    "write.table with commas": WRITE_CSV.removeprefix('"",'),
    "write.table with tabs": WRITE_CSV.removeprefix('"",').replace(",", "\t"),
    "write.table without quotes": WRITE_CSV[3:]
    .replace('"5"', "3")
    .replace('"', "")
    .replace(",", " "),
    "pandas": WRITE_CSV.replace('"', "").replace("NA", "").replace("TRUE", "True"),
    "Excel": "\ufeffsep=,\nMy draws,,,,,\n\n" + WRITE_CSV.replace("\n", "\r\n") + ",,,,,\n\n",
    "typed": WRITE_CSV.replace('"', "").replace(",", ", ").replace("size", "Size"),
}
BOTT = {"where": "model == 'bott'", "parameters": ["size", "time"]}


def read(path, **keys):
    specs = {"m": ImportSpec(file=str(path), **keys)}
    rows, statistics = survey(path, specs)[0]["m"]
    parts = list(imported_rows(path, specs, {"m": statistics}))
    lengths = [len(batch) for *_, batch in parts]
    assert [start for _, start, _ in parts] == [0, *np.cumsum(lengths)[:-1]] and sum(
        lengths
    ) == rows
    names = specs["m"].parameters + statistics
    return {name: np.concatenate([batch.numbers(name) for *_, batch in parts]) for name in names}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(large_table, "BLOCK_BYTES", 256)
    monkeypatch.setattr(large_table, "HEAD_LINES", 5)


def assert_is_the_table(path):
    wanted = {"size": [20, 30], "time": [3, 4.5], "pi": [NAN, -np.inf], "fixed": [0, NAN]}
    np.testing.assert_equal(read(path, **BOTT), wanted)
    first = read(path, where="model == 'null'", parameters=["size"])
    np.testing.assert_equal(first, {"size": [1e5], "pi": [0.25], "fixed": [1]})


@pytest.mark.parametrize("how", SAVED)
def test_each_way_of_saving_gives_the_same_rows(saved, how):
    assert_is_the_table(saved(SAVED[how]))


def test_compressed_text_and_parquet(saved, tmp_path):
    assert_is_the_table(saved(gzip.compress(WRITE_CSV.encode()), "table.csv.gz"))
    frame = pd.read_csv(saved(WRITE_CSV), index_col=0, keep_default_na=False, na_values="NA")
    frame.rename_axis(None).astype({"model": "category"}).to_parquet(tmp_path / "table.parquet")
    assert_is_the_table(tmp_path / "table.parquet")


@settings(max_examples=20)
@given(st.lists(st.floats(), min_size=1, max_size=60), st.sampled_from([",.", ";,", "\t."]))
def test_numbers_arrive_to_the_bit_in_any_batches(tmp_path, small_batches, values, marks):
    rows = [f"{k}{marks[0]}{value:.16e}".replace(".", marks[1]) for k, value in enumerate(values)]
    (path := tmp_path / "t.csv").write_text(
        "\n".join([f"k{marks[0]}x", "-1" + marks[0] + "0", *rows])
    )
    np.testing.assert_equal(read(path), {"k": range(-1, len(values)), "x": [0, *values]})


def test_columns_that_are_empty_at_first_are_judged_later(saved, small_batches):
    path = saved("model,time,x\n" + "null,NA,1\n" * 100 + "bott,2.5,3\nbott,9,4\n")
    assert len(read(path, where="model == 'null'")["x"]) == 100
    np.testing.assert_equal(
        read(path, where="time < 5 or time > 8"), {"time": [2.5, 9], "x": [3, 4]}
    )


def test_a_numbered_model_is_no_statistic(saved):
    np.testing.assert_equal(read(saved("m,x\n1,5\n2,6\n2,7\n"), where="m == 2"), {"x": [6, 7]})


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_unquoted_row_numbers_that_r_has_shuffled(saved, separator):
    text = "x y\n" + "".join(f"{k * 7 % 41} 1.5 {k}\n" for k in range(1, 41))
    found = read(saved(text.replace(" ", separator)))
    np.testing.assert_equal(found, {"x": [1.5] * 40, "y": range(1, 41)})


def test_one_column_with_decimal_commas(saved):
    np.testing.assert_equal(read(saved('"x"\n0,5\nNA\n2,25\n')), {"x": [0.5, NAN, 2.25]})


LONG = "model,size,time,x\n" + "bott,1,2,0.5\n" * 60


@pytest.mark.parametrize(
    ("text", "keys", "said"),
    [
        (LONG + "bott,1,2,n.a\n", {}, "line 62: 'n.a' in column 'x' is not a number"),
        (LONG + "bott,1,2,oops\n" * 60, {}, "line 62: 'oops' in column 'x' is not a number"),
        (LONG + LONG, {}, "line 62: 'size' in column 'size' is not a number"),
        (LONG + "\nbott,1,2", BOTT, "line 63: has 3 cells"),
        (LONG + 'bott,"1,234",2,3\n', {}, "line 62: '1,234' .* thousands"),
        (
            LONG.replace(",", ";").replace(".", ",") + "bott;1.234;2;3\n",
            {},
            "line 62: .* thousands",
        ),
        (LONG + "bott,1,NA,3\n", BOTT, "parameters: .*line 62: 'time' has no finite value"),
        (LONG + ",,,\nbott,1,2,3\n", {}, "line 62: is empty"),
        (LONG, {"parameters": ["model"]}, "holds words"),
        (LONG, {"parameters": ["tme"]}, "no column 'tme'. Did you mean 'time'"),
        (LONG, {"where": "model in ['bott', 'bot']"}, "where: no row has the value 'bot'"),
        (LONG + "Bott,1,2,3\n", BOTT, "'Bott' in place of 'bott'"),
        (LONG, {"where": "modl == 'bott'"}, "Did you mean 'model'"),
        (LONG, {"where": "size > 5"}, "keeps no row"),
        (LONG, {"parameters": ["size", "time", "x"]}, "has 0 columns of numbers"),
        (LONG.replace("time", "x"), {}, "two columns are headed 'x'"),
        ("1,2\n3,4\n", {}, "Add a header"),
        ("a,b\n", {}, "no rows"),
        ("", {}, "is empty"),
        (LONG.encode("utf-16"), {}, "neither UTF-8 text nor Parquet"),
        (b"PAR1 and no more", {}, "cannot be read"),
    ],
    ids=lambda each: "" if isinstance(each, bytes) or len(each) > 60 else None,
)
def test_refusals(saved, small_batches, text, keys, said):
    with pytest.raises(InputError, match=said):
        read(saved(text), **keys)


def test_lists_structs_and_durations_are_statistics(tmp_path):
    frame = pd.DataFrame({"model": ["other", "bott", "bott"], "sfs": [None, [1, 2], [3, 4]]})
    frame["m"], frame["n"] = [[[1, 2]]] * 3, [{"hit": k, "miss": None} for k in (0, 1, 2)]
    frame["wait"] = pd.to_timedelta([0, 1.5, None], "s")
    frame.to_parquet(path := tmp_path / "table.parquet")
    expected = {"sfs[0]": [1, 3], "sfs[1]": [2, 4], "m[0][0]": [1, 1], "m[0][1]": [2, 2]}
    expected |= {"n[hit]": [1, 2], "wait": [1.5, NAN]}
    np.testing.assert_equal(read(path, where="model == 'bott'"), expected)
    frame.assign(sfs=[[1, 2], [3, 4], [5]]).to_parquet(path)
    with pytest.raises(
        InputError, match="row 3: the list in 'sfs' has 1 values, but the first has 2"
    ):
        read(path)


def test_a_float32_is_the_decimal_that_it_shows(tmp_path):
    pd.DataFrame({"x": np.float32([0.2, 0.3, 0.4])}).to_parquet(path := tmp_path / "table.parquet")
    assert read(path, where="x <= 0.3")["x"].tolist() == [0.2, 0.3]


def test_fortrans_numbers_and_truth_values_and_padded_quotes(saved):
    path = saved('x, model, ok, rare\n1.5D+01, "F", T, N/A\n2.0d-1, "F", F, N/A\n3, "M", T, 2\n')
    np.testing.assert_equal(read(path, where="model == 'F'"), {"x": [15, 0.2], "ok": [1, 0]})
    np.testing.assert_equal(read(path)["rare"], [NAN, NAN, 2])


def test_no_column_or_row_is_left_out_unsaid(tmp_path):
    frame = pd.DataFrame({"model": ["a", "b", None, "bb"], "x": 1.0, "note": "fine"})
    frame["day"] = pd.Timestamp("2020-01-01")
    frame.set_axis(pd.Index([7, 3, 9, 1], name="draw")).to_parquet(path := tmp_path / "t.parquet")
    specs = {name: ImportSpec(file=str(path), where=f"model == '{name}'") for name in "ab"}
    assert survey(path, specs) == (
        {"a": (1, ["x"]), "b": (1, ["x"])},
        [
            "these columns of t.parquet hold no numbers, and are left out: note, day",
            "these columns of t.parquet are its index, and are left out: draw",
            "no model's `where` keeps 2 rows of t.parquet (first: row 3, where model is empty)",
        ],
    )
