"""Waivers, and how the gates' states make one verdict."""

import pytest
from judging import FLOOR, FOUR_NODES, RATE, contract, decide, fleet, judge, rates, row, waiver

from logs import nccl_log

SOFT = RATE + ", min: 10 tokens/s, critical: false"
READ = "metric: storage.read, min: 1 GB/s"


@pytest.mark.parametrize(
    ("gate", "top", "rows", "decision", "state"),
    [
        (SOFT, "", rates(9), "hold", "fail"),
        (SOFT, waiver(), rates(9), "conditional", "waived"),
        (SOFT, waiver(), rates(10), "accept", "pass"),
        (SOFT, waiver(), fleet(1), "hold", "not-tested"),
        (SOFT + ", repeats: 2", waiver(), rates(9), "hold", "not-tested"),
        (RATE + ", min: 10 tokens/s", waiver(), rates(9), "reject", "fail"),
        (SOFT + ", class: recovery", waiver(), rates(9), "conditional", "waived"),
        (SOFT + ", class: correctness", waiver(), rates(9), "reject", "fail"),
        (SOFT + ", class: safety", waiver(), rates(9), "reject", "fail"),
        (SOFT + ", class: isolation", waiver(), rates(9), "reject", "fail"),
    ],
)
def test_waiver(sd, gate, top, rows, decision, state):
    verdict = judge(sd, contract(gate, top), rows)
    assert (verdict["verdict"], verdict["gate"]["g"]["state"]) == (decision, state)


@pytest.mark.parametrize(
    ("metric", "result", "decision"),
    [
        ("gpu.ecc_uncorrected", row("gpu.ecc_uncorrected", 1), "reject"),
        ("gpu.ecc_*", row("gpu.ecc_uncorrected", 1), "reject"),
        ("gpu.ecc_*", row("gpu.ecc_corrected", 1), "conditional"),
        ("gpu.temp*", row("gpu.temperature", 99, "C"), "reject"),
    ],
)
def test_a_metric_keeps_its_class(sd, metric, result, decision):
    text = contract(f"metric: {metric}, max: 0, critical: false", waiver())
    assert decide(sd, text, [result]) == decision


@pytest.mark.parametrize(("day", "decision"), [("03-01", "conditional"), ("03-02", "hold")])
def test_a_waiver_lasts_through_its_last_day(sd, day, decision):
    args = ["--waivers", sd.write("w.yaml", waiver(expires="2027-03-01")), "--at", f"2027-{day}"]
    assert decide(sd, contract(SOFT), rates(9), args=args) == decision


@pytest.mark.parametrize(
    ("values", "decision"),
    [((1, 0.5, 1, 1), "conditional"), ((1, 0.5, 0.5, 1), "hold"), ((1, 0.5, 1), "hold")],
)
def test_a_waiver_for_one_node_covers_no_other(sd, values, decision):
    top = FOUR_NODES + "\n" + waiver(more=", nodes: n2")
    text = contract(READ + ", each: node, critical: false", top)
    assert decide(sd, text, fleet(*values)) == decision


@pytest.mark.parametrize(
    ("run", "decision"),
    [({"ending": "crash"}, "reject"), ({"wrong": 1}, "reject"), ({"transport": "socket"}, "hold")],
)
def test_a_waiver_covers_a_miss_and_no_fault(sd, run, decision):
    text = contract(FLOOR + ", transport: rdma, critical: false", waiver())
    assert decide(sd, text, nccl_log(**run)) == decision


@pytest.mark.parametrize(
    ("reads", "writes", "decision"),
    [((1,), (1,), "conditional"), ((1,), (), "hold"), ((0.5,), (), "reject")],
)
def test_reject_outranks_hold_which_outranks_conditional(sd, reads, writes, decision):
    text = contract(SOFT, waiver(), read=READ, write="metric: storage.write, min: 1 GB/s")
    rows = rates(9) + fleet(*reads) + fleet(*writes, metric="storage.write")
    assert decide(sd, text, rows) == decision
