"""Which results a gate draws on."""

import pytest
from judging import FLOOR, TWO_HOSTS, busbw, contract, decide, judge, reasons, row

from logs import GIB, nccl_log, perftest_log

SWEEP = [busbw(10, size="1 MiB"), busbw(450, size="1 GiB"), busbw(480)]


def floor(where, top=""):
    return contract(f"metric: collective.busbw, where: {{{where}}}, min: 440 GB/s", top)


@pytest.mark.parametrize(
    ("where", "rows", "decision"),
    [
        ("", SWEEP, "reject"),
        ("size: 1 GiB", SWEEP, "accept"),
        ("size: 1 GB", SWEEP, "hold"),
        ("size: largest", SWEEP, "accept"),
        ("size: largest", [*SWEEP, busbw(400, size="8 GiB")], "reject"),
        ("size: smallest", SWEEP, "reject"),
        ("size: [1 GiB, 4 GiB]", SWEEP, "accept"),
        ("size: [1 GiB, 8 GiB]", SWEEP, "hold"),
        ("size: {any: [1 GiB, 8 GiB]}", SWEEP, "accept"),
        ("size: {any: [1 MiB, 4 GiB]}", SWEEP, "reject"),
        ("size: 2 MiB..4 GiB", SWEEP, "accept"),
        ("size: 1 MiB..4 GiB", SWEEP, "reject"),
        ("size: {min: 1 GiB}", SWEEP, "accept"),
        ("size: {max: 1 MiB}", SWEEP, "reject"),
        ("op: AllReduce", [busbw(480), busbw(1, op="all_gather")], "accept"),
        ("op: [all_reduce, all_gather], ranks: [16, 32]",
         [busbw(480), busbw(480, op="all_gather", ranks=32)], "hold"),
        ("size: 4 GiB", [busbw(480, size=4 * GIB - 16 * 16)], "accept"),
        ("size: 4 GiB", [busbw(480, size=4 * GIB - 16 * 16 - 1)], "hold"),
        ("size: 4 GiB", [busbw(480, size=4 * GIB + 1)], "hold"),
        ("size: {min: 4 GiB}", [busbw(480, size=4 * GIB - 64)], "accept"),
        ("size: 256", [busbw(480, size=256), busbw(1, size=128)], "accept"),
        ("", [busbw(480, buffers="out-of-place"), busbw(1, buffers="in-place")], "accept"),
        ("", [busbw(480, buffers="in-place")], "hold"),
        ("buffers: in-place", [busbw(480, buffers="in-place")], "accept"),
        ("ranks: 16", [busbw(480, ranks="")], "hold"),
        ("ranks: 16", [busbw(480), busbw(480, ranks="")], "accept"),
        ("ranks: 16", [busbw(480), busbw(100, ranks="")], "hold"),
        ("ranks: 16, size: 4 GiB", [busbw(480), busbw(100, ranks="", size=4 * GIB - 64)], "hold"),
    ],
)  # fmt: skip
def test_where(sd, where, rows, decision):
    assert decide(sd, floor(where), rows) == decision


@pytest.mark.parametrize(
    ("result", "decision"),
    [(busbw(480), "accept"), (busbw(480, ranks=15), "hold"), (busbw(480, gpus=8), "hold")],
)
def test_all_ranks(sd, result, decision):
    assert decide(sd, floor("ranks: all", TWO_HOSTS), [result]) == decision


@pytest.mark.parametrize(
    ("file", "decision"),
    [
        (perftest_log(391), "accept"),
        (perftest_log(389), "reject"),
        (perftest_log(780, title="RDMA_Write Bidirectional BW Test"), "hold"),
        ([row("rdma.bandwidth", 780, "Gb/s", ports=2)], "hold"),
        ([row("rdma.bandwidth", v, "Gb/s", size=s) for v, s in [(1, 2), (391, 4096)]], "accept"),
    ],
    ids=["met", "missed", "both-ways", "two-ports", "sweep"],
)
def test_rdma_defaults(sd, file, decision):
    assert decide(sd, contract("metric: rdma.bandwidth, min: 390 Gb/s"), file) == decision


def test_an_empty_gate_says_what_the_evidence_has(sd):
    verdict = judge(sd, contract(FLOOR), nccl_log(sizes=(GIB, 2 * GIB)))
    assert "no result has size=4 GiB; the evidence has 1 GiB,2 GiB" in reasons(verdict)
