"""`same` and `spread`."""

import pytest
from judging import blamed, contract, fleet, judge, reasons, row

DEVIATION = "{max: 10%, statistic: deviation}"
RAILS = fleet(100, 101, 102, rail=0) + fleet(50, 50, 51, rail=1)
UNSTEADY = fleet(80, 100, 100) + fleet(100, 100, 100) + fleet(120, 100, 100)
UNEVEN = fleet(80, 100, 100) * 2


def drivers(*versions):
    return fleet(*versions, metric="driver.version", unit="")


@pytest.mark.parametrize(
    ("rows", "decision", "nodes"),
    [
        (drivers("580.1", "580.1", "580.1"), "accept", []),
        (drivers("580.1", "580.10", "580.1"), "reject", ["n2"]),
        (drivers("580", "570"), "reject", ["n1", "n2"]),
        (drivers("570", "580", "580") + drivers("570") * 3, "reject", ["n1"]),
        (drivers("580") * 2, "hold", []),
    ],
)
def test_same(sd, rows, decision, nodes):
    verdict = judge(sd, contract("metric: driver.version, same: true"), rows)
    assert (verdict["verdict"], blamed(verdict)) == (decision, nodes)


@pytest.mark.parametrize(
    ("spread", "rows", "decision", "nodes"),
    [
        ("5%", fleet(95, 100, 105), "accept", []),
        ("5%", fleet(94.99, 100, 105), "reject", ["n1"]),
        ("5%", fleet(95, 100, 105.01), "reject", ["n3"]),
        (DEVIATION, fleet(90, 100, 110), "accept", []),
        (DEVIATION, fleet(89.9, 100, 110), "reject", ["n1"]),
        ("5%, by: rail", RAILS, "accept", []),
        ("5%, by: rail", RAILS + [row("storage.read", 40, "GB/s", node="n4", rail=1)],
         "reject", ["n4"]),
        ("5%, by: rail", fleet(100, 100, 50, 50), "hold", []),
        ("5%", UNSTEADY, "reject", ["n1", "n1"]),
        ("{max: 5%, across: places}", UNSTEADY, "accept", []),
        ("{max: 5%, across: places}", UNEVEN, "reject", ["n1"]),
        ("{max: 5%, across: repeats}", UNSTEADY, "reject", ["n1", "n1"]),
        ("{max: 5%, across: repeats}", UNEVEN, "accept", []),
        ("{max: 5%, across: repeats}", fleet(100, 100, 100), "hold", []),
        ("5%", fleet(100), "hold", []),
        ("5%", fleet(0, 0, 0), "hold", []),
    ],
)  # fmt: skip
def test_spread(sd, spread, rows, decision, nodes):
    verdict = judge(sd, contract(f"metric: storage.read, spread: {spread}"), rows)
    assert (verdict["verdict"], blamed(verdict)) == (decision, nodes)


@pytest.mark.parametrize(
    ("spread", "name"),
    [("5%", "largest distance from the median"), (DEVIATION, "sample deviation over mean")],
)
def test_the_statistic_is_named(sd, spread, name):
    verdict = judge(sd, contract(f"metric: storage.read, spread: {spread}"), fleet(50, 99, 100))
    assert verdict["gate"]["g"]["statistic"] == name
    assert name in verdict["gate"]["g"]["failures"][0]["cause"]


def test_a_text_is_no_outlier(sd):
    rows = fleet(100, 100, "skipped", metric="site.score", unit="")
    verdict = judge(sd, contract("metric: site.score, spread: 5%"), rows)
    assert (verdict["verdict"], blamed(verdict)) == ("hold", [])
    assert "not a number" in reasons(verdict)
