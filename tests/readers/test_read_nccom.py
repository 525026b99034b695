"""nccom-test."""

import pytest
from samples import nccom_log, read, read_one, values

from logs import GIB

FOOTER = "Avg bus"


@pytest.mark.parametrize(("scale", "unit"), [(GIB, "GiB/s"), (10**9, "GB/s")])
def test_size_and_time_show_the_true_unit(sd, scale, unit):
    run = read_one(sd, nccom_log(scale))
    assert (run["format"], run["status"]) == ("nccom-test", "ok")
    assert run["facts"] == {"printed_unit": unit, "validated": False}
    assert values(run, "collective.busbw") == pytest.approx([15 * scale / 1e9] * 2)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("2026-Jan-02 03:04:05.0006 7:7 [0] CCOM WARN no plugin", "ok"),
        ("2026-Jan-02 03:04:05.0006 7:7 ERROR NRT: execution failed", "failed"),
        ("4294967296  1073741824  fp32  400000.00", "incomplete"),
    ],
)
def test_other_lines_in_the_table(sd, line, status):
    run = read_one(sd, nccom_log().replace(FOOTER, f"{line}\n{FOOTER}"))
    assert (run["status"], len(values(run, "collective.busbw"))) == (status, 2)


def test_the_next_footer_does_not_finish_a_hung_run(sd):
    runs = read(sd, nccom_log().split(FOOTER)[0] + nccom_log())
    assert [run["status"] for run in runs] == ["incomplete", "ok"]
