"""How several runs become one result."""

import pytest
from judging import FLOOR, RATE, contract, decide, fleet, judge, rates, row

from logs import nccl_log

SHARE = RATE + ", min: 90%, of: 50000 tokens/s"
PASS, MISS = 46000, 44000


@pytest.mark.parametrize(
    ("rule", "values", "decision"),
    [
        ("repeats: {count: 3, rule: median}", [46000, 44000, 45500], "accept"),
        ('repeats: {count: 3, rule: "2 of 3"}', [46000, 44000, 45500], "accept"),
        ("repeats: {count: 3, rule: every}", [46000, 44000, 45500], "reject"),
        ("repeats: {count: 3, rule: mean}", [46000, 44000, 45000], "accept"),
        ("repeats: {count: 3, rule: mean}", [46000, 43999, 45000], "reject"),
        ("repeats: {count: 3, rule: median}", [99000, 44000, 44999], "reject"),
        ("repeats: {count: 3, rule: median}", [PASS, PASS], "hold"),
        ("repeats: {count: 3, rule: median}", [PASS, PASS, MISS, MISS, MISS], "reject"),
        ('repeats: {rule: "2 of 3"}', [PASS, PASS], "hold"),
        ('repeats: {rule: "2 of 3"}', [PASS, MISS], "hold"),
        ('repeats: {rule: "2 of 3"}', [MISS, MISS], "reject"),
        ('repeats: {rule: "2 of 3"}', [MISS, MISS, PASS, PASS], "reject"),
        ("repeats: 3", [MISS], "reject"),
        ("retest: 0", [MISS, PASS, PASS, PASS], "reject"),
        ("retest: 2", [MISS, PASS, PASS], "accept"),
        ("retest: 2", [MISS, PASS], "reject"),
        ("retest: 2", [PASS, PASS, MISS], "reject"),
        ("retest: 1", [MISS, PASS, MISS, PASS], "reject"),
        ("retest: 1, repeats: 3", [MISS, PASS, PASS], "reject"),
        ("retest: 1, repeats: 3", [MISS, PASS, PASS, PASS], "accept"),
    ],
)
def test_rules(sd, rule, values, decision):
    assert decide(sd, contract(f"{SHARE}, {rule}"), rates(*values)) == decision


def test_a_replaced_miss_stays_visible(sd):
    gate = judge(sd, contract(SHARE + ", retest: 1"), rates(MISS, PASS))["gate"]["g"]
    assert [earlier["value"] for earlier in gate["superseded"]] == [MISS]


def test_repeats_are_counted_for_each_place(sd):
    text = contract("metric: storage.read, min: 1 GB/s, repeats: 2")
    gate = judge(sd, text, fleet(1, 1, 1) + fleet(1, 1))["gate"]["g"]
    assert [hold["nodes"] for hold in gate["reasons"]] == [["n3"]]


@pytest.mark.parametrize(
    ("files", "decision"),
    [
        ([nccl_log(), nccl_log(pid=5000)], "accept"),
        ([nccl_log() + nccl_log(pid=5000)], "accept"),
        ([nccl_log(), nccl_log()], "hold"),
        ([nccl_log() * 2], "hold"),
        ([nccl_log(), "copied for the buyer\n" + nccl_log()], "hold"),
        ([nccl_log(), nccl_log(transport=None)], "hold"),
    ],
)
def test_a_copy_counts_once(sd, files, decision):
    assert decide(sd, contract(FLOOR + ", repeats: 2"), *files) == decision


def test_a_reordered_table_is_a_copy(sd):
    text = contract(SHARE + ", repeats: 3")
    verdict = judge(sd, text, rates(46000, 47000), rates(47000, 46000))
    assert verdict["verdict"] == "hold"
    assert [file["use"] for file in verdict["files"]] == ["used", "duplicate"]


@pytest.mark.parametrize("rule", ["repeats: {count: 3, rule: median}", "retest: 1"])
def test_no_rule_outvotes_a_fault_under_a_pattern(sd, rule):
    rows = [row("gpu.ecc_uncorrected", count) for count in (2, 0, 0)]
    assert decide(sd, contract(f"metric: gpu.ecc_*, max: 0, {rule}"), rows) == "reject"


def test_a_median_that_passes_is_shown_as_the_median(sd):
    rule = "repeats: {count: 3, rule: median}"
    gate = f"{{id: g, metric: train.throughput, min: 45000 tokens/s, {rule}}}"
    rows = "".join(f"train.throughput,{value},tokens/s\n" for value in (46000, 44000, 45500))
    contract = sd.write("c.yaml", f"version: 1\ngates: [{gate}]\n")
    verdict = sd.judge("--contract", contract, sd.write("m.csv", "metric,value,unit\n" + rows))
    assert (verdict["verdict"], verdict["gate"]["g"]["worst"]["value"]) == ("accept", 45500)
