"""Each form of limit, on both sides of its boundary."""

import pytest
from judging import contract, decide, judge, reasons, row

READ, TTFT, SITE = "storage.read", "inference.ttft", "site.x"


@pytest.mark.parametrize(
    ("metric", "limit", "unit", "passes", "fails"),
    [
        (READ, "min: 40 GB/s", "GB/s", 40, 39.9999),
        (READ, "max: 40 GB/s", "GB/s", 40, 40.0001),
        (READ, "min: 320 Gb/s", "GB/s", 40, 39.99),
        (READ, "min: 40 GB/s", "Gb/s", 320, 319.9),
        (READ, "min: 1 GiB/s", "MB/s", 1073.741824, 1073.74),
        (READ, "min: 90%, of: 42 GB/s", "GB/s", 37.8, 37.7999),
        (READ, "max: 110%, of: 42 GB/s", "GB/s", 46.2, 46.2001),
        (READ, "within: 5%, of: 42 GB/s", "GB/s", 39.9, 39.899),
        (READ, "within: 5%, of: 42 GB/s", "GB/s", 44.1, 44.101),
        (READ, "min: 38 GB/s, uncertainty: 5%", "GB/s", 40, 39.99),
        (TTFT, "max: 200 ms, uncertainty: 1 ms", "ms", 199, 200),
        (TTFT, "max: 0.2 s", "us", 200000, 200001),
        ("gpu.count", "equals: 8", "count", 8, 9),
        ("port.rate", "equals: 50 GB/s", "Gb/s", 400, 200),
        ("gpu.pcie_width", "one_of: [8, 16]", "", 16, 4),
        ("gpu.ecc", "equals: enabled", "", "Enabled", "disabled"),
        ("cuda.version", "one_of: [12.10, 13.0]", "", "12.10", "12.1"),
        ("gpu.name", 'matches: "NVIDIA H100 *"', "", "NVIDIA H100 PCIe", "NVIDIA A100"),
        (SITE, "equals: 12.10", "", "12.10", "12.1"),
        (SITE, "min: 90%", "ratio", 0.9, 0.89),
        (SITE, "min: 5 widgets/s", "widgets/s", 5, 4),
        ("site.*", "min: -3", "", -3, -4),
    ],
)
def test_boundary(sd, metric, limit, unit, passes, fails):
    text = contract(f"metric: {metric}, {limit}")
    name = metric.replace("*", "x")
    assert decide(sd, text, [row(name, passes, unit)]) == "accept"
    assert decide(sd, text, [row(name, fails, unit)]) == "reject"


@pytest.mark.parametrize(
    ("gate", "rows", "reason"),
    [
        (f"{SITE}, min: 5 GB/s", [row(SITE, 9, "ms")], "does not convert"),
        (f"{SITE}, min: 5", [row(SITE, 9, "GB/s")], "does not convert"),
        (f"{SITE}, equals: 5 GB/s", [row(SITE, 5, "ms")], "does not convert"),
        (f"{SITE}, max: 9 s", [row(SITE, 1, "s"), row(SITE, 1, "W")], "do not convert"),
        (f"{SITE}, max: 5", [row(SITE, "broken")], "not a number"),
        (f"{READ}, max: 5 GB/s", [row(READ, "N/A", "GB/s")], "unavailable"),
        (f"{TTFT}, max: 200 ms", [row(TTFT, 0, "ms")], "nothing was timed"),
        (READ, [row(READ, 9, "GB/s")], "no limit"),
        (f"{READ}, same: false", [row(READ, 9, "GB/s")], "no limit"),
        (f"{READ}, min: 5 GB/s", [row(SITE, 9, "GB/s")], "has no storage.read"),
    ],
)
def test_what_cannot_be_compared_holds(sd, gate, rows, reason):
    verdict = judge(sd, contract(f"metric: {gate}"), rows)
    assert (verdict["verdict"], verdict["gate"]["g"]["state"]) == ("hold", "not-tested")
    assert reason in reasons(verdict)


def test_a_failure_gives_value_and_limit_in_one_unit(sd):
    rows = [row(READ, 50, "GB/s", node="a"), row(READ, 240, "Gb/s", node="b")]
    verdict = judge(sd, contract(f"metric: {READ}, min: 320 Gb/s"), rows)
    [failure] = verdict["gate"]["g"]["failures"]
    wanted = {"metric": READ, "labels": {"node": "b"}, "value": 30, "limit": 40, "line": 3}
    assert {key: failure[key] for key in wanted} == wanted
