"""Every row and header of a data file is read as it was meant, at once or by the key that a refusal names."""

import csv
import random
import re
from pathlib import Path

import mirrorflow
import numpy as np
import pandas as pd
import pytest
from conftest import cli

ROWS = ["0.5,1.5,2.1", "1.5,0.5,2.9", "2.5,2.5,7.2", "0.1,3.5,4.4", "1.1,1.2,3.0"]
CLEAN = [1.60863, 1.17855]
BY_NAME, BY_PLACE = {"features": ["a", "b"]}, {"features": [2, 3]}
QUICK = {"steps": 1, "methods": ["hybrid"]}

pytestmark = pytest.mark.filterwarnings("ignore::mirrorflow.MirrorflowWarning")


def rows(pattern="{row}", start=0):
    return "".join(
        pattern.format(row=row, spaced=row.replace(",", " "), k=k + start) + "\n"
        for k, row in enumerate(ROWS)
    )


def fit(**keys):
    result = mirrorflow.simulate(problem={"data": "d.csv"} | keys, run=QUICK, threads=1)
    return result.summary["problem"]["optimum"]


def optimum(text, **keys):
    Path("d.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return fit(**keys)


def with_line(line, text, at=3):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:at], line + "\n", *lines[at:]])


LABELLED = "id,a,b,y\n" + rows("p{k},{row}")

READ = {
    "R's write.table": ('"a" "b" "y"\n' + rows('"{k}" {spaced}', 1), {}),
    "R's write.table with names": ('"a" "b" "y"\n' + rows('"car {k}" {spaced}'), {"target": "y"}),
    "R's write.table with commas": ('"a","b","y"\n' + rows('"{k}7",{row}'), BY_NAME),
    "an index that was read as a column": ("Unnamed: 0,a,b,y\n" + rows("{k},{row}"), {}),
    "two indices": (",Unnamed: 0,a,b,y\n" + rows("{k},{k},{row}"), {}),
    "readr's index": ("...1,a,b,y\n" + rows("{k},{row}", 1), {}),
    "an index of words": (",a,b,y\n" + rows("p{k},{row}"), {}),
    "numbered rows": ("#,a,b,y\n" + rows("{k},{row}", 1), {}),
    "a row in a comment": (with_line("# thu,9.5,9.5,-500", LABELLED), BY_NAME),
    "a quote in a comment": (with_line('# so,"', LABELLED) + '# and so",1\n', BY_NAME),
    "a quoted mark": (LABELLED.replace("p2", '"# 2"'), BY_NAME),
    "marks as labels": ("id,a,b,y\n" + rows("#{k},{row}"), BY_NAME),
    "many comments": ("# note\n" * 300 + "a,b,y\n" + rows(), BY_NAME),
    "lines in a cell": (LABELLED.replace("p0", '"one, two\nthree\nfour, five"'), BY_NAME),
    "lines in a last cell": ("a,b,y,note\n" + rows('{row},"1, 2,\r\n3, 4"'), BY_NAME | {"target": "y"}),
    "semicolons in cells": ("a,b,y,note\n" + rows("{row},retest; 2"), BY_NAME | {"target": "y"}),
    "bars in cells": ("a,b,y,note\n" + rows("{row},1|2"), BY_NAME | {"target": "y"}),
    "spaces and decimal commas": ("a b y\n" + rows("{spaced}").replace(".", ","), {}),
    "a title as wide as the table": ("Survey, spring, again\na,b,y\n" + rows(), BY_NAME),
    "a title of as many words": ("Runs of today\na b y\n" + rows("{spaced}"), BY_NAME),
    "a title and no header": ("Two words\n" + rows("{spaced}"), {}),
    "a commented header that is insisted on": ("# a b y\n" + rows("{spaced}"), {"header": True}),
    "a label that is one of several": (LABELLED.replace("p1", "mean"), BY_NAME),
    "a rare delimiter": (("a,b,y\n" + rows()).replace(",", ":"), {"delimiter": ":"}),
}


@pytest.mark.parametrize(("text", "keys"), READ.values(), ids=READ)
def test_a_file_gives_the_clean_result(text, keys):
    np.testing.assert_allclose(optimum(text, **keys), CLEAN, atol=1e-5)


# The file, its keys, what the refusal says, and the keys that then give the clean result.
REFUSED = {
    "a first row of NA": (
        with_line("p,NA,NA,NA", LABELLED, 1),
        BY_PLACE,
        "line 2, .*missing",
        {"skip_lines": [2]},
    ),
    "an empty first row": (
        with_line("p,,,", LABELLED, 1),
        BY_PLACE,
        "line 2, .*missing",
        {"skip_lines": [2]},
    ),
    "a first row of NA and no header": (
        "p,NA,NA,NA\n" + rows("p,{row}"),
        BY_PLACE,
        "line 1",
        {"skip_lines": [1]},
    ),
    "a first row of words": (
        with_line("p,lost,lost,lost", LABELLED, 1),
        BY_PLACE,
        "1 and 2",
        {"skip_lines": [2]},
    ),
    "a first row of words among spaces": (
        with_line("p,lost,bad,gone", LABELLED, 1).replace(",", " "),
        BY_PLACE,
        "1 and 2",
        {"skip_lines": [2]},
    ),
    "units": ("a,b,y\nm,s,kg\n" + rows(), {}, "lines 1 and 2", {"skip_lines": [2]}),
    "a short first row": ("p,1\n" + rows("p,{row}"), BY_PLACE, "line 1 has 2 cells", {"skip_lines": [1]}),
    "typeset signs": ("\u22121,\u22122,\u22123\n" + rows(), {}, "line 1", {"header": True}),
    "totals": (LABELLED + "Total,5.7,9.2,19.6\n", BY_PLACE, 'line 7 .*"Total"', {"skip_lines": [7]}),
    "totals with no label": ("a,b,y\n" + rows() + "5.7,9.2,19.6\n", {}, "the sum", {"skip_lines": [7]}),
    "totals with a number": (
        ",a,b,y\n" + rows("{k},{row}") + "5,5.7,9.2,19.6",
        {},
        "sum",
        {"skip_lines": [7]},
    ),
    "means": (LABELLED + "Mean:,1.14,1.84,3.92\n", BY_PLACE, "line 7", {"skip_lines": [7]}),
    "describe()": (
        LABELLED + "count,5,5,5\nmean,1,2,4\nstd,1,1,2\nmin,0,1,2\n25%,1,1,3\nmax,3,4,7\n",
        BY_PLACE,
        "line 7",
        {"skip_lines": [7, 8, 9, 10, 11, 12]},
    ),
    "a mean and a spread": (LABELLED + "Avg.,1,2,4\nSEM,1,1,2\n", BY_PLACE, "line 7", {"skip_lines": [7, 8]}),
    "totals with a remark": (LABELLED + "Total (n=5),6,9,20\n", BY_PLACE, "line 7", {"skip_lines": [7]}),
    "a sum and a mean with no labels": (
        "a,b,y\n" + rows() + "5.7,9.2,19.6\n1.14,1.84,3.92\n",
        {},
        "row 6 is the sum",
        {"skip_lines": [7, 8]},
    ),
    "means with no label": ("a,b,y\n" + rows() + "1.14,1.84,3.92\n", {}, "the mean", {"skip_lines": [7]}),
    "totals on top": ("a,b,y\n5.7,9.2,19.6\n" + rows(), {}, "those below", {"skip_lines": [2]}),
    "a first row with another delimiter": ("1.5 2 5.1\n" + rows(), {}, "line 1", {"skip_lines": [1]}),
    "the same, said to be no header": ("1;2;5\n" + rows(), {"header": False}, "line 1", {"skip_lines": [1]}),
    "prices": ("$1.50,$2.00,\u20ac5.10\n" + rows(), {}, "line 1 may be a header", {"header": True}),
    "spaces that do not break": ("1\xa0,2\xa0,5\xa0\n" + rows(), {}, "line 1", {"header": True}),
    "a quoted header of numbers": ('"0.1","0.5","2.5"\n' + rows(), {}, "line 1", {"header": True}),
    "a header of numbers below a comment": (
        "# a b y\n0.1,0.5,2.5\n" + rows(),
        {"header": True},
        "either may be the header",
        {"skip_lines": [1]},
    ),
    "an index after dropna()": ("index,a,b,y\n" + rows("{k}0,{row}"), {}, "an index", {"row_names": True}),
    "the same with no header": (
        rows("{k},{row}").replace("\n4,", "\n9,"),
        {},
        "numbers the rows",
        {"row_names": True},
    ),
    "R's X": ("X,a,b,y\n" + rows("{k},{row}", 1), {}, "numbers the rows", {"row_names": True}),
    "subtotals": (
        with_line("East Total,2,2,5", LABELLED) + "Grand Total,5.7,9.2,19.6\n",
        BY_PLACE,
        "line 4",
        {"skip_lines": [4, 8]},
    ),
    "a firm called Total": (LABELLED.replace("p2", "Total"), BY_PLACE, "line 4", {"keep_totals": True}),
    "a numbered header": ("0,1,2\n" + rows(), {}, "line 1 may be a header", {"header": True}),
    "a header of wavelengths": ("400,450,500\n" + rows(), {}, "line 1 may be a header", {"header": True}),
    "a header of years": ("id,2019,2020,2021\n" + rows("p{k},{row}"), BY_PLACE, "line 1", {"header": True}),
    "a short header": ("a b y\n" + rows("{k} {spaced}", 1), {}, "line 1 has 3 cells", {"row_names": True}),
    "an index and no header": (rows("{k},{row}"), {}, "numbers the rows", {"row_names": True}),
    "an index with gaps": ("Unnamed: 0,a,b,y\n" + rows("{k}0,{row}"), {}, "an index", {"row_names": True}),
    "a column called index": ("index,a,b,y\n" + rows("{k},{row}"), {}, "an index", {"row_names": True}),
    "a column called level_0": ("level_0,a,b,y\n" + rows("{k},{row}"), {}, "an index", {"row_names": True}),
    "an index reset twice": (
        "level_0,index,a,b,y\n" + rows("{k},{k}0,{row}"),
        {},
        "an index; list",
        {"features": ["a", "b"]},
    ),
    "a comment with no space": (with_line("#thu,9,9,-500", LABELLED), BY_NAME, "line 4", {"comments": True}),
    "another comment mark": (with_line("% thu,9,9,-500", LABELLED), BY_NAME, "line 4", {"comments": True}),
    "a mark in one label": (LABELLED.replace("p2", "#2"), BY_NAME, "line 4", {"comments": False}),
    "two delimiters": (rows("{row},x;2"), {"features": [1, 2], "target": 3}, "both", {"delimiter": ","}),
}


@pytest.mark.parametrize(("text", "keys", "cause", "remedy"), REFUSED.values(), ids=REFUSED)
def test_a_doubtful_file_is_refused_with_a_key_that_settles_it(text, keys, cause, remedy):
    with pytest.raises(ValueError, match=cause) as raised:
        optimum(text, **keys)
    ((key, value),) = remedy.items()
    assert f"problem.{key}" + (f" = {value}" if key == "skip_lines" else "") in str(raised.value)
    np.testing.assert_allclose(optimum(text, **keys, **remedy), CLEAN, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("a,y\n1,001,2.1\n2,350,2.9\n3,120,7.2\n", {}, "line 1 has 2 cells.*thousands separators"),
        ("id,a,y\np,1,101,2.1\nq,2,350,2.9\n", BY_PLACE, "line 1 has 3 cells.*thousands separators"),
        ("a,y\n1,5,2,1\n2,5,2,9\n", {}, "line 1 has 2 cells.*decimal commas"),
        ("7,350,2.1\n4,001,2.9\n", {}, 'line 2: "4,001" may be one number'),
        ("a,b,c,y\n" + rows(), {}, "line 1 has 4 cells"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 4\n1 1 2.5\n2 2 1.5\n", {}, "Matrix Market"),
        (LABELLED.replace("p1", '"').replace("p2", '"'), BY_NAME, "line 3: a quote"),
        ("# Column indices are one-based\n1 0:1 1:2\n", {}, "one-based"),
        (("Gr\xf6\xdfe,b,y\n" + rows()).encode("cp1252"), {"target": "Gr\xf6\xdfe"}, r"xF6.*Windows-1252"),
        (("a,b,y\n" + rows() + "1,2,3\xb0\n").encode("cp1252"), {}, "line 7.*Windows-1252"),
        ("0,1,2\n" + rows(), {"header": True, "target": 2}, 'ambiguous.*"2".*"1" for column 2'),
        (rows(), {"delimiter": "."}, "one character"),
        ("a,y\n1,yes\n2,Yes\n3,yes\n", {"objective": "logistic"}, "one word"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, keys, cause):
    with pytest.raises(ValueError, match=cause):
        optimum(text, **keys)


def test_a_comment_with_the_shape_of_a_row_is_noted():
    text = LABELLED.replace("p2", "# 2")
    with pytest.warns(mirrorflow.MirrorflowWarning, match="line 4 is left out.*problem.comments = false"):
        optimum(text, **BY_NAME)
    np.testing.assert_allclose(optimum(text, **BY_NAME, comments=False), CLEAN, atol=1e-5)


def test_libsvm_counts_from_where_it_says():
    entries = "".join("{2} 1:{0} 2:{1}\n".format(*row.split(",")) for row in ROWS)
    np.testing.assert_allclose(optimum("# Column indices are zero-based\n" + entries), [0, *CLEAN], atol=1e-5)
    np.testing.assert_allclose(optimum("# Column indices are one-based\n" + entries), CLEAN, atol=1e-5)


def test_messages_and_saved_experiments_on_the_command_line():
    Path("d.csv").write_bytes(("Gr\xf6\xdfe\tb\ty\nm\ts\tkg\n" + rows().replace(",", "\t")).encode("cp1252"))
    Path("e.toml").write_text('[problem]\ndata = "d.csv"\nskip_lines = [2]\n')
    assert "Windows-1252" in cli("simulate", "e.toml", "--set", "problem.target=Gr\xf6\xdfe", status=2).stderr
    cli("simulate", "e.toml", "--set", "problem.delimiter=\\t", "--out", "a", "--no-report")
    again = mirrorflow.simulate("a/experiment.toml")
    np.testing.assert_allclose(again.summary["problem"]["optimum"], CLEAN, atol=1e-5)


def test_a_file_of_increments_is_never_told_to_set_a_key_of_the_problem():
    Path("w.csv").write_text("0,1\n" + "0.1,0.2\n" * 99)
    with pytest.raises(ValueError, match="line 1 may be a header") as raised:
        mirrorflow.simulate("e.toml", run={"increments": "w.csv"})
    assert "problem." not in str(raised.value)


def made_up_values(rng, pick):
    shape = rng.integers(6, 14), rng.integers(2, 6)
    values = rng.normal(size=shape) * pick([1, 1, 30, 5000])
    return pick([values, values, values.round(pick([1, 3])), (10 * values).round().astype(int)])


def written_by_pandas(values, pick):
    """Writes d.csv, and gives the keys that the user needs at once and those that would settle a doubt."""
    count, width = values.shape
    names = pick([None, list("abcde"), ["a b", "c,d", 'e"f', "g;h", "\xe9\n2"], list(range(2001, 2006))])
    frame = pd.DataFrame(values, columns=names and names[:width])
    frame.index = pick(
        [frame.index, frame.index, frame.index[::-1], [f"row {k}" for k in range(count)], frame.index + 1]
    )
    index, header = pick([True, False]), pick([True, True, False])
    keys = {}
    if pick([False, False, True]):
        frame["note"] = [
            pick(["ok", "", "a, b", "retest; 2", 'say "no"', "x\ny, z\n", "3 of 4"]) for _ in values
        ]
        columns = list(map(str, frame.columns[:-1]) if header else range(1 + index, width + index + 1))
        keys = {"features": columns[:-1], "target": columns[-1]}
    sep, decimal = pick([",", ",", ";", "\t", " ", "|"]), pick([".", ".", ","])
    form = pick([None, None, "%.3f", "%.10e", "%g"])
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    if sep == " " and keys:
        # Runs of spaces count as one, so an empty cell needs its quotes.
        quoting = csv.QUOTE_NONNUMERIC
    frame.to_csv(
        "d.csv",
        sep=sep,
        decimal=decimal,
        index=index,
        index_label=pick([None, None, None, False]) if width > 1 else None,
        header=header,
        quoting=quoting,
        float_format=form,
        lineterminator=pick(["\n", "\r\n"]),
        encoding=pick(["utf-8", "utf-8-sig"]),
    )
    if index and not header and not keys and not pd.api.types.is_integer_dtype(frame.index):
        keys = {"row_names": True}
    truth = {"header": header, "row_names": index, "decimal": decimal, "delimiter": sep}
    return keys, truth, form if values.dtype.kind == "f" else None


def written_by_numpy(values, pick):
    delimiter, form = pick([" ", " ", ",", "\t", ";", ", "]), pick(["%.18e", "%g", "%12.3f", "%-12.5f"])
    names = delimiter.join("abcde"[: values.shape[1]])
    header, comments = pick([("", "# "), (names, "# "), (names, ""), (names, "#"), ("Run 7\n" + names, "# ")])
    footer = pick(["", "end of data"]) if comments == "# " else ""
    np.savetxt("d.csv", values, form, delimiter, pick(["\n", "\r\n"]), header, footer, comments)
    return {}, {"header": False, "row_names": False, "decimal": ".", "delimiter": delimiter[0]}, form


def read_back(seed, write):
    """Whether the file needed a key. Any lost, added or changed row would move the optimum."""
    pick = random.Random(seed).choice
    values = made_up_values(np.random.default_rng(seed), pick)
    keys, truth, form = write(values, pick)
    if form:
        values = np.char.mod(form, values).astype(float)
    expected = np.linalg.lstsq(values[:, :-1], values[:, -1], rcond=None)[0]
    settled = {}
    while True:
        context = f"seed {seed}, {keys | settled}\n{Path('d.csv').read_text()}"
        try:
            found = fit(**keys | settled)
            break
        except ValueError as error:
            named = set(re.findall(r"problem\.(\w+)", str(error))) & (truth.keys() - settled.keys())
            assert named, f"{error}\n{context}"
            settled |= {key: truth[key] for key in named}
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-11, err_msg=context, strict=True)
    return bool(settled)


@pytest.mark.parametrize(("write", "most_keyed"), [(written_by_pandas, 0.5), (written_by_numpy, 0.1)])
def test_what_pandas_and_numpy_write_reads_back_equal(write, most_keyed):
    assert np.mean([read_back(seed, write) for seed in range(300)]) < most_keyed
