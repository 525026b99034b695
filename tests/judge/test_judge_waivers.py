"""Waivers, and how the gates' states make one verdict."""

import pytest
from judging import (
    FLOOR,
    FOUR_NODES,
    RATE,
    arguments,
    contract,
    decide,
    fleet,
    judge,
    rates,
    row,
    waiver,
)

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


OF_SITE = "metric: site.x, min: 2, critical: false"


def test_a_flood_of_failures_hides_no_node_and_no_miss_without_a_waiver(sd):
    rows = [f"site.x,1,count,n1,{gpu}" for gpu in range(20010)] + ["site.x,1,count,n2,0"]
    table = "\n".join(["metric,value,unit,node,gpu", *rows])
    verdict = judge(sd, contract(OF_SITE, FOUR_NODES + "\n" + waiver(more=", nodes: n1")), table)
    gate = verdict["gate"]["g"]
    assert verdict["nodes_with_findings"] == ["n1", "n2"]
    assert (gate["failure_count"], len(gate["failures"])) == (20011, 20001)
    assert gate["failures"][-1]["labels"]["node"] == "n2"


def test_a_failed_gate_shows_first_what_its_waiver_does_not_cover(sd):
    text = contract(OF_SITE, FOUR_NODES + "\n" + waiver(more=", nodes: n1"))
    rows = fleet(1, 1, metric="site.x", unit="count")
    shown = sd("judge", *arguments(sd, text, rows), status=4).stdout
    assert (
        shown.index("node=n2") < shown.index("node=n1") < shown.index("waived    by storage team")
    )


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (waiver(), ""),
        (waiver("hard"), "hard covers nothing: the gate is critical"),
        (waiver("hard"), "the earlier waiver of g, by storage team, ends"),
        (waiver(expires="2001-01-01"), "g covers nothing: it expired"),
        (waiver(more=", nodes: n9"), "names n9, which is not among"),
    ],
)
def test_recording_waivers_tells_of_those_that_do_nothing_or_end(sd, text, warning):
    terms = contract(OF_SITE, FOUR_NODES, hard="metric: site.x, min: 2")
    sd("import", "e", *arguments(sd, terms, fleet(1, metric="site.x", unit="count")), status=0)
    sd("note", "e", "--waivers", sd.write("w1.yaml", waiver()), status=0)
    said = sd("note", "e", "--waivers", sd.write("w2.yaml", text), status=0).stderr
    assert warning in said if warning else not said
