"""Runs that failed, stopped, checked nothing or took the wrong path."""

import pytest
from judging import FLOOR, RATE, busbw, contract, decide, judge, rates, row

from logs import nccl_log, perftest_log

RDMA = contract(FLOOR + ", transport: rdma")
GOOD = nccl_log(pid=100)


@pytest.mark.parametrize(
    ("run", "alone", "beside_a_good_one"),
    [
        ({}, "accept", "accept"),
        ({"busbw": 439}, "reject", "reject"),
        ({"ending": "crash"}, "reject", "reject"),
        ({"ending": "hang"}, "hold", "hold"),
        ({"ending": "hang", "busbw": 100}, "hold", "hold"),
        ({"ending": "crash", "op": "all_gather"}, "hold", "accept"),
        ({"ending": "crash", "gpus": 4}, "hold", "accept"),
        ({"ending": "crash", "named": False}, "reject", "reject"),
        ({"wrong": 1}, "reject", "reject"),
        ({"wrong": 1, "op": "all_gather", "gpus": 4}, "reject", "reject"),
        ({"wrong": 1, "hosts": ("x", "y")}, "reject", "reject"),
        ({"wrong": "N/A"}, "hold", "hold"),
        ({"wrong": "N/A", "busbw": 100}, "reject", "reject"),
        ({"transport": "socket"}, "reject", "reject"),
        ({"transport": None}, "hold", "hold"),
        ({"transport": None, "busbw": 100}, "reject", "reject"),
        ({"named": False}, "hold", "accept"),
        ({"named": False, "busbw": 100}, "hold", "hold"),
        ({"named": False, "busbw": 100, "op": "alltoall"}, "hold", "accept"),
    ],
    ids=str,
)
def test_a_run(sd, run, alone, beside_a_good_one):
    assert decide(sd, RDMA, nccl_log(**run)) == alone
    assert decide(sd, RDMA, GOOD, nccl_log(**run)) == beside_a_good_one


@pytest.mark.parametrize(("ending", "decision"), [("crash", "reject"), ("hang", "hold")])
def test_a_run_without_rows_counts(sd, ending, decision):
    lines = nccl_log(ending=ending).splitlines(keepends=True)
    assert decide(sd, RDMA, GOOD, "".join(x for x in lines if " float " not in x)) == decision


def test_a_supplied_label_does_not_hide_a_crash(sd):
    args = ["--set", "size=64 KiB"]
    assert decide(sd, RDMA, GOOD, nccl_log(ending="crash"), args=args) == "reject"


def test_a_cut_perftest_holds(sd):
    cut = perftest_log(psn=2, sizes=(), closed=False)
    text = contract("metric: rdma.bandwidth, min: 390 Gb/s")
    assert decide(sd, text, perftest_log(), cut) == "hold"


def test_a_run_that_checked_nothing_has_no_zero_count(sd):
    text = contract("metric: collective.wrong, max: 0")
    assert decide(sd, text, GOOD) == "accept"
    assert decide(sd, text, GOOD, nccl_log(wrong="N/A")) == "hold"


def test_wrong_data_rejects_with_no_gate_on_collectives(sd):
    text = contract(RATE + ", min: 1 tokens/s")
    verdict = judge(sd, text, [*rates(5), row("collective.wrong", 1, "count")])
    assert (verdict["verdict"], verdict["gate"]["g"]["state"]) == ("reject", "pass")


@pytest.mark.parametrize(
    ("pid", "path", "decision"),
    [(4000, "IB/0/GDRDMA", "accept"), (4000, "Socket/0", "reject"), (77, "IB/0/GDRDMA", "hold")],
)
def test_debug_output_in_its_own_file_speaks_for_the_same_process(sd, pid, path, decision):
    debug = f"gpu001:{pid}:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/{path}\n"
    assert decide(sd, RDMA, nccl_log(transport=None), debug) == decision


@pytest.mark.parametrize(
    ("value", "labels", "decision"),
    [
        (480, {}, "accept"),
        (480, {"transport": ""}, "hold"),
        (480, {"transport": "socket"}, "reject"),
        (480, {"transport": "TCP"}, "reject"),
        (480, {"transport": "IB"}, "hold"),
        (480, {"validated": "no"}, "hold"),
        (480, {"status": "OK"}, "accept"),
        (480, {"status": "failed"}, "reject"),
        ("N/A", {"status": "failed"}, "reject"),
        (480, {"out_of_bounds": 2}, "reject"),
        (480, {"status": "incomplete"}, "hold"),
        (100, {"status": "incomplete"}, "hold"),
        (480, {"origin": "simulated"}, "hold"),
        (100, {"origin": "calculated"}, "hold"),
        (480, {"origin": "attested"}, "conditional"),
    ],
    ids=str,
)
def test_what_a_table_says_of_its_run(sd, value, labels, decision):
    assert decide(sd, RDMA, [busbw(value, **{"transport": "rdma", **labels})]) == decision


def test_correctness_is_never_attested(sd):
    rows = [row("gpu.ecc_uncorrected", 0, origin="attested")]
    assert decide(sd, contract("metric: gpu.ecc_uncorrected, max: 0"), rows) == "hold"


@pytest.mark.parametrize(
    ("gate", "result", "note"),
    [
        (FLOOR, busbw(480), "whether the data was validated"),
        (
            "metric: rdma.bandwidth, min: 390 Gb/s",
            row("rdma.bandwidth", 391, "Gb/s", loopback="true"),
            "never left the NIC",
        ),
    ],
)
def test_a_pass_notes_what_it_does_not_show(sd, gate, result, note):
    verdict = judge(sd, contract(gate), [result])
    assert verdict["verdict"] == "accept"
    assert note in verdict["gate"]["g"]["notes"][0]
