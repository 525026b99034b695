"""Limits that are a share of something: the fleet, a baseline, a ceiling, another gate."""

import pytest
from judging import BUSBW, blamed, busbw, contract, decide, fleet, judge, row, table

from logs import nccl_log

OF_BASELINE = BUSBW + ", min: 95%, of: baseline"
READ_BASELINE = "metric: storage.read, min: 90%, of: baseline"
FABRIC = 'cluster: {nodes: "n[1-32]", gpus_per_node: 8, rails: 8, nic: {rate: 400 Gb/s}}'


@pytest.mark.parametrize(
    ("rows", "decision", "nodes"),
    [
        (fleet(90, 100, 110), "accept", []),
        (fleet(89.9, 100, 110), "reject", ["n1"]),
        (fleet(100, 100), "hold", []),
        (fleet(100, 100) * 3, "hold", []),
        (fleet(50, 100, 100) + fleet(50) * 5, "reject", ["n1"]),
        (fleet(100, 100, 100, size=4096) + fleet(9, 9, 9, size=8), "accept", []),
        (fleet(100, 100, 100) + fleet(9, 9, 9, metric="storage.write"), "accept", []),
        (fleet(100, 100, 100, baseline="a") + fleet(50, baseline="b"), "hold", []),
        (fleet(0, 0, 100), "hold", []),
        (fleet(0, 0, 100, metric="storage.score", unit=""), "hold", []),
    ],
)
def test_fleet_median(sd, rows, decision, nodes):
    verdict = judge(sd, contract("metric: storage.*, min: 90%, of: fleet-median"), rows)
    assert (verdict["verdict"], blamed(verdict)) == (decision, nodes)


def test_a_counter_may_have_a_median_of_zero(sd):
    text = contract("metric: site.errors, within: 5%, of: fleet-median")
    assert blamed(judge(sd, text, fleet(0, 0, 3, metric="site.errors", unit=""))) == ["n3"]


@pytest.mark.parametrize(
    ("where", "value", "decision"),
    [
        ("op: all_reduce, ranks: 16, size: 4 GiB", 456, "accept"),
        ("op: all_reduce, ranks: 16, size: 4 GiB", 455.9, "reject"),
        ("op: all_gather, ranks: 16, size: 4 GiB", 480, "hold"),
        ("op: all_reduce, ranks: 8, size: 4 GiB", 480, "hold"),
        ("op: all_reduce, ranks: 16, size: 1 GiB", 480, "hold"),
        ("op: all_reduce, size: 4 GiB", 480, "hold"),
        ("op: all_reduce, ranks: 16, size: 4 GiB, offload: sharp", 480, "hold"),
    ],
)
def test_baseline_in_the_contract(sd, where, value, decision):
    result = f"metric: collective.busbw, value: 480 GB/s, where: {{{where}}}"
    top = f"baseline: {{results: [{{{result}}}]}}"
    assert decide(sd, contract(OF_BASELINE, top), nccl_log(value)) == decision


@pytest.mark.parametrize("inline", [True, False])
def test_a_place_is_held_against_its_own_baseline(sd, inline):
    before = fleet(200, 100, 100, 50)
    results = ", ".join(
        f"{{metric: storage.read, value: {r['value']} GB/s, where: {{node: {r['node']}}}}}"
        for r in before
    )
    top = f"baseline: {{results: [{results}]}}" if inline else ""
    args = [] if inline else ["--baseline", sd.write("before.csv", table(before))]
    verdict = judge(sd, contract(READ_BASELINE, top), fleet(150, 100, 100, 50), args=args)
    assert blamed(verdict) == ["n1"]


@pytest.mark.parametrize(
    ("reference", "decision"),
    [
        (nccl_log(400, pid=1), "accept"),
        (nccl_log(480, pid=1), "reject"),
        (nccl_log(20, pid=1, transport="socket"), "hold"),
        (nccl_log(20, pid=1, ending="hang"), "hold"),
        (nccl_log(20, pid=1, wrong=3), "hold"),
        (nccl_log(20, pid=1, op="all_gather"), "hold"),
        (table([busbw(20, status="failed")]), "hold"),
        (table([busbw(20, origin="simulated")]), "hold"),
    ],
    ids=["met", "missed", "socket", "hung", "wrong", "other-op", "failed-row", "simulated-row"],
)
def test_baseline_from_a_file(sd, reference, decision):
    args = ["--baseline", sd.write("before", reference)]
    assert decide(sd, contract(OF_BASELINE), nccl_log(400), args=args) == decision


def test_a_baseline_is_no_result(sd):
    args = ["--baseline", sd.write("before", nccl_log())]
    assert decide(sd, contract(BUSBW + ", min: 1 GB/s"), fleet(1), args=args) == "hold"


@pytest.mark.parametrize(("driver", "decision"), [("580", "accept"), ("570", "hold"), ("", "hold")])
def test_a_baseline_of_another_configuration_is_refused(sd, driver, decision):
    top = (
        "baseline: {configuration: {driver.version: 580},"
        " results: [{metric: storage.read, value: 10 GB/s}]}"
    )
    rows = fleet(10) + [row("driver.version", driver, node="n1")]
    assert decide(sd, contract(READ_BASELINE, top), rows) == decision


@pytest.mark.parametrize(
    ("result", "ceiling"),
    [
        (busbw(1), 750),
        (busbw(1, ranks=256), 411.3),
        (busbw(1, op="alltoall"), 93.75),
        (busbw(1, op="alltoall", ranks=256), 51.4),
        (row("rdma.bandwidth", 1, "GB/s"), 400),
    ],
)
def test_ceiling(sd, result, ceiling):
    text = contract(f"metric: {result['metric']}, min: 100%, of: ceiling", FABRIC)
    [failure] = judge(sd, text, [result])["gate"]["g"]["failures"]
    assert failure["limit"] == pytest.approx(ceiling, abs=0.05)


@pytest.mark.parametrize(
    ("top", "where", "result"),
    [
        (FABRIC, "", busbw(999, ranks=8)),
        (FABRIC, "", busbw(999, offload="sharp")),
        (FABRIC, "direction: both", row("rdma.bandwidth", 700, "Gb/s", direction="both")),
        (FABRIC, "", row("storage.read", 999, "GB/s")),
        ("", "", busbw(999)),
    ],
)
def test_no_ceiling_holds(sd, top, where, result):
    gate = f"metric: {result['metric']}, where: {{{where}}}, min: 50%, of: ceiling"
    assert decide(sd, contract(gate, top), [result]) == "hold"


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        ([busbw(400), busbw(380, ranks=64)], "pass"),
        ([busbw(400), busbw(379.9, ranks=64)], "fail"),
        ([busbw(380, ranks=64)], "not-tested"),
        ([busbw(400, validated="false"), busbw(380, ranks=64)], "not-tested"),
        ([busbw(400), busbw(380, ranks=64, size="8 GiB")], "not-tested"),
        ([busbw(400, baseline="a"), busbw(380, ranks=64, baseline="b")], "not-tested"),
    ],
)
def test_another_gate(sd, rows, state):
    gate = 'metric: collective.busbw, where: {ranks: 64}, min: 95%, of: "gate:two"'
    verdict = judge(sd, contract(gate, two=BUSBW + ", min: 1 GB/s"), rows)
    assert verdict["gate"]["g"]["state"] == state
