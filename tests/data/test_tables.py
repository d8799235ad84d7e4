import csv
import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayesweep
from bayesweep import InputError, read_table
from bayesweep.data import table_files
from bayesweep.data.observed import read_observed

CLEAN = {"name": ["DAN", "ART"], "total": [308, 125], "accuracy": [0.7981, 1.125]}


@pytest.fixture
def read(tmp_path):
    def read_text(content, *columns, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode())
        return read_table(path, columns, **options)

    return read_text


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return write


def rewrite_sheets(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(old, content) for content in members.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(old, new, content))


def assert_clean(table):
    assert table.to_dict("list") == CLEAN
    assert (table["total"].dtype, table["accuracy"].dtype) == (np.int64, np.float64)


SAVED_FORMS = {
    "plain": "name,total,accuracy\nDAN,308,0.7981\nART,125,1.125\n",
    "tabs": "name\ttotal\taccuracy\nDAN\t308\t0.7981\nART\t125\t1.125",
    "semicolons": "name;total;accuracy\nDAN;308;0.7981\nART;125;1.125\n",
    "decimal commas": "name;total;accuracy\nDAN;308;0,7981\nART;125;1,125\n",
    "quoted decimal commas": 'name,total,accuracy\nDAN,308,"0,7981"\nART,125,"1,125"\n',
    "mark and CRLF": "\ufeffname,total,accuracy\r\nDAN,308,0.7981\r\nART,125,1.125\r\n",
    "CR": "name,total,accuracy\rDAN,308,0.7981\rART,125,1.125\r",
    "empty rows": "\nname,total,accuracy\n\nDAN,308,0.7981\n,,\n \nART,125,1.125\n,,\n",
    "title": "Pilot, 2 animals\nname,total,accuracy\nDAN,308,0.7981\nART,125,1.125\n",
    "padded title": "Pilot;;\n;;\nname;total;accuracy\nDAN;308;0,7981\nART;125;1,125\n",
    "wide title": "Pilot, May, room A\n\nname,total,accuracy\nDAN,308,0.7981\nART,125,1.125\n",
    "separator line": "sep=;\nname;total;accuracy\nDAN;308;0,7981\nART;125;1,125\n",
    "margins": ",name,total,accuracy,\n,DAN,308,0.7981,\n,ART,125,1.125,\n",
    "trailing separator": "name,total,accuracy\nDAN,308,0.7981,\nART,125,1.125,\n",
    "spaces": 'name , total,accuracy\xa0\n "DAN", 308 ,0.7981\nART ,125, 1.125\n',
    "write.csv": '"","name","total","accuracy"\n"1","DAN",308,0.7981\n"4","ART",125,1.125\n',
    "write.csv2": '"";"name";"total";"accuracy"\n"1";"DAN";308;0,7981\n"2";"ART";125;1,125\n',
    "write.table": '"name" "total" "accuracy"\n"1" "DAN" 308 0.7981\n"2" "ART" 125 1.125\n',
    "write.table, commas": '"name","total","accuracy"\n"1","DAN",308,0.7981\n"2","ART",125,1.125\n',
    "write.table, unquoted": "name\ttotal\taccuracy\n1\tDAN\t308\t0.7981\n2\tART\t125\t1.125\n",
    "pandas": ",name,total,accuracy\n0,DAN,308,0.7981\n1,ART,125,1.125\n",
    "pandas twice": ",Unnamed: 0,name,total,accuracy\n0,0,DAN,308,0.7981\n1,1,ART,125,1.125\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("columns", [(), ("total", "accuracy")])
def test_files_as_people_save_them(read, form, columns):
    assert_clean(read(SAVED_FORMS[form], *columns))


def test_row_names_that_are_words_serve_as_the_name_column(read):
    text = '"","total","accuracy"\n"DAN",308,0.7981\n"ART",125,1.125\n'
    assert_clean(read(text, text=["name"]))
    assert list(read(text)) == ["total", "accuracy"]


@pytest.mark.parametrize(
    "text",
    [
        "rate\n1.5\n2\n",
        "rate\n1,5\n2\n",
        'rate\n"1,5"\n2\n',
        "Pilot, May\n\nrate\n1,50\n2\n",
        "Pilot\n\nrate\n1.5\n2\n",
        '"rate"\n"1" 1.5\n"2" 2\n',
        '"rate"\n"1",1.5\n"2",2\n',
    ],
)
def test_one_column(read, text):
    assert read(text).to_dict("list") == {"rate": [1.5, 2.0]}


def test_asked_names_find_the_header_below_any_title(read):
    assert read("Year,2024\nPilot,May\na,b\n1,2\n", "b").to_dict("list") == {"a": [1], "b": [2]}
    assert read("Pilot\nrate\n3\n", optional=["rate"]).to_dict("list") == {"rate": [3]}


def test_the_index_is_the_line_on_which_a_row_starts(read):
    table = read('Title\n\nnote,n\n"two\nlines",1\n\nplain,2\n')
    assert list(table.index) == [4, 7]
    assert table["note"][4] == "two\nlines"


def test_names_come_back_as_asked(read):
    table = read(" TOTAL ,Mean  RT, Other \n1,2,3\n", "total", optional=["mean rt", "absent"])
    assert list(table) == ["total", "mean rt", "Other"]


def test_an_exact_name_wins(read):
    assert read("N,n\n1,2\n", "n").to_dict("list") == {"N": [1], "n": [2]}
    assert read("N,n\n1,2\n", "n", "N").to_dict("list") == {"N": [1], "n": [2]}


def test_missing_numbers_are_nan_and_words_stay_words(read):
    table = read("x,rule,blank\n1,null,\nNA,NA,\n,true,NA\n−2,,\n")
    np.testing.assert_array_equal(table["x"], [1, np.nan, np.nan, -2])
    assert list(table["rule"][:3]) == ["null", "NA", "true"]
    assert pd.isna(table["rule"][5])
    assert table["blank"].dtype == np.float64
    assert table["blank"].isna().all()


def test_numbers_keep_the_type_they_were_typed_in(read):
    table = read(f"whole,point,power,huge,open\n{2**53 + 1},1.0,1e3,{10**20},-Inf\n")
    assert [str(dtype) for dtype in table.dtypes] == ["int64"] + ["float64"] * 4
    assert [table[name][2] for name in table] == [2**53 + 1, 1.0, 1000.0, 1e20, -np.inf]


def test_a_text_column_keeps_what_looks_like_numbers(read):
    table = read("Name,x\n007,1\n1e3,2\n3b,3\n", text=["name"])
    assert list(table["name"]) == ["007", "1e3", "3b"]


def test_a_word_list_has_no_header(read):
    table = read("\ufeffnull\r\n\r\n nan ,\r\nNA\r\n1\r\n", header=False)
    assert table[0].to_dict() == {1: "null", 3: "nan", 4: "NA", 5: "1"}


def test_a_last_row_called_mean_is_data_unless_it_sums_up(read):
    assert len(read("rule,x\nmin,1\nmax,2\nmean,7\n")) == 3
    assert len(read("rule,x\nmean,1\nmax,1\nmean,1\n")) == 3
    assert len(read("rule,x\nmin,1\nmax,2\n,3\n")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1;1,234\n", r"line 2: '1,234' in column 'b'.*1,2340.*1234"),
        ("a;b\n1;1.234\n", r"line 2: '1.234' in column 'b'.*thousands"),
        ("a\tb\n0,5\t1.234\n", r"line 2: '1.234' in column 'b'.*thousands"),
        ('a,b\n0.5,2\n1,"1,234"\n', r"line 3: '1,234'.*thousands"),
        ("a\n1,234\n", r"line 2: '1,234'.*thousands"),
        ('a,b\n1,"1,234.5"\n', r"line 2: '1,234.5'.*thousands separators"),
        ("mean rt\n1 234\n", r"line 2: .*thousands separators"),
        ("a;b\n1;1\xa0234\n", r"line 2: .*thousands separators"),
        ("a\n1,5\n2,7\n", r"line 2: '1,5' could be a decimal, or a row number"),
        ("a,b\n1,5,3\n2,5,4\n", r"line 2: has 3 cells.*header on line 1 has 2"),
        ("name,b\nDAN,1,5\n", r"line 2: has 3 cells"),
        ("a,b\n1,2\n3\n", r"line 3: has 1 cell \(3\)"),
        ("a,b,a\n1,2,3\n", r"line 1: two columns are headed 'a'"),
        ("a,,b\n1,2,3\n", r"line 2: '2' is in column 2, which has no header"),
        (",b\n0.5,2\n", r"line 2: '0.5' is in column 1, which has no header"),
        ("a,b\n1,2\n3,n.a\n5,6\n", r"line 3: 'n.a' in column 'b' is not a number"),
        ("a,b\n1,2\n3,1_0\n", r"line 3: '1_0' in column 'b' is not a number"),
        ("a,b\n1,#DIV/0!\n", r"line 2: '#DIV/0!'.*spreadsheet error"),
        ("name,b\nx,1\ny,2\nTotal,3\n", r"line 4: 'Total'.*sums up"),
        ("name,b\nx,1\ny,2\nMean,1.5\n", r"line 4: 'Mean'.*sums up"),
        ('a,b\n1,"open\n2,x\n', r"line 2: .*quote"),
        ("1,2\n3,4\n", r"line 1: holds numbers. Add a header"),
        ("a,b\n", r"no rows"),
        (" \n,,\n", r"is empty"),
    ],
)
def test_what_is_ambiguous_names_the_line_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=r"table\.csv.*" + message):
        read(text)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("totl,x\n1,2\n", ["total"], r"no column 'total'. Did you mean 'totl'\?"),
        ("Total,TOTAL\n1,2\n", ["total"], "both 'Total' and 'TOTAL'"),
        ("RT,x\n1,2\n", ["rt", "Rt"], "could be column 'rt' or 'Rt'"),
        ("n,x\n1,2\n", ["n", "N"], "no column 'N'"),
    ],
)
def test_names_that_do_not_match(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, *columns)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name\nZoë\n".encode("cp1252"), "Save it as UTF-8"),
        ("a.txt", "name\nZoë\n".encode("utf-16"), "Save it as UTF-8"),
        ("a.xls", b"\xd0\xcf", "Save it as CSV or xlsx"),
        ("a.xlsx", b"a,b\n1,2\n", "not a readable xlsx"),
    ],
)
def test_other_formats(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_a_path_that_is_no_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv", tmp_path / "absent.xlsx"):
        with pytest.raises(InputError, match="cannot be read"):
            read_table(path)


def test_a_file_past_the_limit(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(table_files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 50 MB"):
        read_table(tmp_path / "big.csv")


def test_a_workbook_that_unpacks_past_the_limit(workbook):
    path = workbook(data=[["a"], [1]])
    archive = zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/padding.xml", "w") as member:
        for _ in range(table_files.MAX_UNPACKED_BYTES // 10**6):
            member.write(bytes(10**6))
    with pytest.raises(InputError, match=r"unpacks to .* limit of 200 MB"):
        read_table(path)


def test_a_workbook_with_a_far_off_cell(workbook):
    path = workbook(data=[["a"], *[[1]] * 1000, {"XFD": "note"}])
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        read_table(path)


def test_a_workbook(workbook):
    rows = [[None, "Pilot"], [], [None, *CLEAN], [None, "DAN", "308", 0.7981], []]
    table = read_table(workbook(data=[*rows, [None, "ART", 125, 1.125]], hidden=[["x"]]))
    assert_clean(table)
    assert list(table.index) == [4, 6]


def test_several_filled_sheets(workbook):
    with pytest.raises(InputError, match=r"several filled sheets \('one', 'two'\)"):
        read_table(workbook(one=[["a"], [1]], two=[["a"], [2]]))


def test_formulas_need_their_saved_values(workbook):
    path = workbook(data=[["a", "b"], [1, "=A2*2"], [2, '=""']])
    with pytest.raises(InputError, match="line 2: the formula in B2 has no saved value"):
        read_table(path)
    rewrite_sheets(path, b"A2[*]2</f><v ?(/>|></v>)", b"A2*2</f><v>2</v>")
    rewrite_sheets(path, b'<c r="B3">', b'<c r="B3" t="str">')
    np.testing.assert_array_equal(read_table(path)["b"], [2, np.nan])


@pytest.mark.parametrize("word", ["None", "null", "NULL", "."])
def test_a_lab_programs_word_for_a_missing_value(read, tmp_path, word):
    table = read(f"rt,key\n0.5,f\n{word},{word}\n0.7,j\n")
    np.testing.assert_array_equal(table.rt, [0.5, np.nan, 0.7])
    assert table.key.tolist() == ["f", word, "j"]
    # Where it outnumbers the numbers it may be a parameter's value, but never a statistic's.
    assert read(f"a,b\n1,{word}\n2,{word}\n3,5\n").b.tolist() == [word, word, "5"]
    observed = read_observed(tmp_path / "table.csv", [])
    assert [each.values for each in observed] == [{"a": 1}, {"a": 2}, {"a": 3, "b": 5}]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x y\n0.25 3\n", []),
        ("    x      y  \n\n  0.25000    3  \n", []),
        ("x y\n1 0.25 3\n", []),
        ("Pilot\nx y\n0.25 3\n", []),
        ("who x y\nann 0.25 3\n", ["x"]),
    ],
)
def test_spaces_separate_numbers_and_wanted_names(read, text, names):
    assert read(text, optional=names)[["x", "y"]].to_dict("list") == {"x": [0.25], "y": [3]}


@pytest.mark.parametrize(
    "text", ["mean rt\n0.5\n", "block name\nblock 1\n", "full name\nAnn Lee\n", "order\n3 1\n2 1\n"]
)
def test_spaces_inside_a_lone_column_stay(read, text):
    assert list(read(text)) == [text.partition("\n")[0]]


def test_quotes_keep_spaced_numbers_in_one_cell(read):
    assert read('a b\n"5 6"\n"1 2"\n').to_dict("list") == {"a b": ["5 6", "1 2"]}


def test_a_column_of_mostly_none_casts_no_doubt_on_decimal_marks(read):
    assert read('a,b\n"0,5",2.500\nNone,1\nNone,2\n').b.tolist() == [2.5, 1, 2]
    with pytest.raises(InputError, match="could be a decimal"):
        read('a,b\n"0,5",2.500\nNone,1\n3,2\n')


def test_a_preamble_ends_at_a_wanted_name_or_is_pointed_out(read):
    text = (
        "STRING\tINTEGER\tINTEGER\nEXPNAME\tSUBJECT\tVARIABLE\n1\t1\t2\nTask\tWho\tRT\nA\t1\t510\n"
    )
    assert read(text, optional=["rt"]).to_dict("index") == {5: {"Task": "A", "Who": 1, "rt": 510}}
    with pytest.raises(InputError, match="header is on line 4, delete lines 1 to 3"):
        read(text)
    with pytest.raises(InputError, match="line 3: has 1 cell"):  # no rows are skipped to a repeat
        read("a,b\n1,2\n3\na,b\n4,5\n", optional=["a"])


QUICK = settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
WORDS = st.text('abc ,;\t"é', max_size=5).map(lambda middle: f"w{middle}w")
ROWS = st.tuples(WORDS, st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False))


@QUICK
@given(st.lists(ROWS, min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from(".,"))
def test_values_survive_any_separator_and_decimal_mark(tmp_path, rows, separator, mark):
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["word", "whole", "real"])
        writer.writerows((w, n, f"{x:.17e}".replace(".", mark)) for w, n, x in rows)
    assert list(read_table(tmp_path / "t.csv").itertuples(index=False, name=None)) == rows


@QUICK
@given(st.text('a1,;\t". \n\n-NA', max_size=25), st.booleans())
def test_any_text_gives_a_table_or_an_input_error(read, text, header):
    try:
        table = read(text, optional=["a", "name"], header=header)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert table.size > 0
        assert table.index.is_monotonic_increasing


def test_a_column_of_true_and_false_holds_truth_values(read):
    table = read("hit,gappy,code\nTRUE,False,true\nFALSE,NA,false\ntrue,True,true\n", text=["code"])
    assert table.hit.dtype == bool and table.hit.tolist() == [True, False, True]
    np.testing.assert_array_equal(table.gappy, [0, np.nan, 1])
    assert table.code.tolist() == ["true", "false", "true"]


def test_unwanted_columns_are_no_fault_but_still_show_the_decimal_mark(read):
    table = read("rt;key;reward\n1,234;1;0,5\n2,345;None;1,5\n3,456;2;2\n", "rt", others=False)
    assert table.to_dict("list") == {"rt": [1.234, 2.345, 3.456]}


def test_long_identifiers_stay_apart(tmp_path):
    ids = ["12345678901234567890", "12345678901234567891"]
    (path := tmp_path / "t.csv").write_text("id,x\n" + "".join(f"{each},1\n" for each in ids))
    assert bayesweep.read_table(path)["id"].tolist() == ids


def test_a_workbooks_times_are_seconds(tmp_path):
    book = openpyxl.Workbook()
    for row in ["rt"], [datetime.time(0, 1, 2, 500_000)], [datetime.timedelta(hours=25)]:
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert bayesweep.read_table(path)["rt"].tolist() == [62.5, 90_000]
