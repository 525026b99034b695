"""The measurement CSV, as people and spreadsheets save it."""

import pytest
from samples import CSV, figures, read_one, values

CLEAN = [
    ("rdma.bandwidth", 391.25, "Gb/s", {"node": "gpu001", "rail": 3, "size": 65536}),
    ("rdma.latency", 1.5, "us", {"node": "gpü002", "rail": 4, "size": 2}),
]
HEADER, FIRST, SECOND = CSV.splitlines(True)
SEMICOLONS = CSV.replace(",", ";").replace("391.25", "391,25").replace("1.5", "1,5")


def each_row(change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in CSV.splitlines())


FORMS = {
    "clean": CSV,
    "blanks": each_row(lambda cells: [f" {cell}\t " for cell in cells]),
    "quotes": each_row(lambda cells: [f'"{cell}"' for cell in cells]),
    "other order": each_row(reversed),
    "empty columns": each_row(lambda cells: [*cells, "", ""]),
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": CSV.replace("391.25", '"391,25"').replace("1.5", '"1,5"'),
    "title": "Acceptance, pod A\n\n" + CSV,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "any case": HEADER.upper() + FIRST.replace("rdma.b", "RDMA.B") + SECOND,
    "empty rows": HEADER + ",,,,,\n" + FIRST + "\n" + SECOND + " \n",
    "comments": HEADER + "# first try\n#" + FIRST + FIRST + SECOND,
    "joined files": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "row numbers": f",{HEADER}0,{FIRST}1,{SECOND}",
    "Markdown fence": f"```csv\n{CSV}```\n",
    "other units": CSV.replace("391.25,Gb/s", "48.90625,GB/s").replace("1.5,us", "1500,ns"),
    "size with a unit": CSV.replace("65536", "64 KiB"),
    "size with a comma": CSV.replace("65536", '"65,536"'),
    "size with a point": SEMICOLONS.replace("65536", "65.536"),
    "size with a space": CSV.replace("65536", "65\xa0536"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(sd, form):
    run = read_one(sd, FORMS[form])
    assert (run["format"], run["status"], figures(run)) == ("csv", "ok", CLEAN)


@pytest.mark.parametrize(
    ("delimiter", "cell", "value"),
    [
        (",", "1.234", 1.234),
        (",", '"1,234.5"', 1234.5),
        (",", '"1,234,567"', 1234567),
        (",", "1.5E+03", 1500),
        (";", "1,234", 1.234),
        (";", "1.234,5", 1234.5),
        (";", "1 234,5", 1234.5),
        (";", "1'234.5", 1234.5),
        (",", "n/a", None),
        (",", "", None),
    ],
)
def test_numbers(sd, delimiter, cell, value):
    rows = [("metric", "value", "unit"), ("site.fan", cell, "rpm")]
    run = read_one(sd, "".join(delimiter.join(row) + "\n" for row in rows))
    assert values(run, "site.fan") == [value]


@pytest.mark.parametrize("label", ["#2", "#N/A", "#REF!"])
def test_a_label_with_a_hash_is_no_comment(sd, label):
    run = read_one(sd, f"try,metric,value,unit\n{label},rdma.bandwidth,12,Gb/s\n")
    assert values(run, "rdma.bandwidth") == [12]


REFUSED = {
    "comma or thousands": (CSV.replace("391.25", '"1,234"'), 2, "ambiguous"),
    "point or thousands": (SEMICOLONS.replace("391,25", "1.234"), 2, "ambiguous"),
    "size or thousands": (CSV.replace("65536", "1.000"), 2, "ambiguous"),
    "bits or bytes": (CSV.replace("Gb/s", "gb/s"), 2, "ambiguous"),
    "perftest's megabytes": (CSV.replace("Gb/s", "MB/sec"), 2, "ambiguous"),
    "unquoted decimal comma": (CSV.replace("1.5", "1,5"), 3, "decimal comma"),
    "wrong dimension": (CSV.replace("Gb/s", "ms"), 2, "data rate"),
    "not a number": (CSV.replace("1.5", "NaN"), 3, "not a number"),
    "negative": (CSV.replace("1.5", "-1.5"), 3, "negative"),
    "short row": (CSV + "rdma.bandwidth,39", 4, "2 cells"),
    "open quote": (CSV.replace("gpu001", '"gpu001'), 2, "never closed"),
    "no metric": (CSV.replace("rdma.latency", ""), 3, "no metric"),
    "no unit column": ("metric,value\nrdma.latency,1\n", 1, "no 'unit'"),
    "column twice": (CSV.replace("rail", "Node"), 1, "twice"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_doubtful_table_is_refused_with_line_and_cause(sd, case):
    text, line, cause = REFUSED[case]
    result = sd("parse", sd.write("m.csv", text), status=2)
    assert f"m.csv:{line}: " in result.stderr
    assert cause in result.stderr
    assert result.stdout == ""


def test_a_header_alone_is_incomplete(sd):
    assert read_one(sd, HEADER)["status"] == "incomplete"
