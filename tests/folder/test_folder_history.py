"""Reruns, repairs, baselines and spares."""

import pytest
from evidence_folder import (
    ALLREDUCE,
    NODES,
    RAILS,
    STORAGE,
    Folder,
    contract,
    gate_with,
    rail,
    reasons,
    writes,
)

from logs import nccl_log, perftest_log

# How a run goes wrong, and the verdicts before and after a repair.
FAULTS = {
    "slow": ({"busbw": 100}, "reject", "hold"),
    "socket": ({"transport": "socket"}, "reject", "hold"),
    "crash": ({"ending": "crash"}, "reject", "hold"),
    "hang": ({"ending": "hang"}, "hold", "hold"),
    "wrong": ({"wrong": 3}, "reject", "reject"),
}
ANY_COLLECTIVE = contract("  - {id: any, metric: collective.busbw, stage: pairs, min: 90 GB/s}\n")


@pytest.mark.parametrize("fault", FAULTS)
def test_only_a_repair_and_a_rerun_of_the_same_nodes_clear_a_fault(sd, fault):
    options, before, after = FAULTS[fault]
    ev = Folder(sd)
    ev.run(**options)
    ev.run()
    assert ev.verdict() == before
    ev.repair("--nodes", "gpu003")
    ev.repair("--nodes", "gpu002", "--stage", "storage")
    ev.run()
    assert ev.verdict() == before
    ev.repair("--nodes", "gpu002")
    assert ev.verdict() == after
    ev.run(hosts=NODES[2:])
    assert ev.verdict() == after
    ev.run()
    assert ev.verdict() == "accept"


def test_the_miss_and_the_rerun_both_stay_visible(sd):
    ev = Folder(sd)
    ev.run(100)
    ev.repair()
    ev.run(470)
    gate = ev.judge()["gate"]["allreduce"]
    assert (gate["state"], gate["worst"]["value"]) == ("pass", 470)
    assert [old["value"] for old in gate["superseded"]] == [100]
    assert "replaced a part" in gate["superseded"][0]["cause"]


@pytest.mark.parametrize(
    ("options", "stale"),
    [
        ("", "allreduce rails write"),
        ("--stage node", "allreduce rails write"),
        ("--stage rdma", "allreduce rails"),
        ("--stage pairs", "allreduce"),
        ("--stage storage", "write"),
        ("--stage soak", ""),
        ("--nodes gpu002", "allreduce rails write"),
        ("--nodes gpu003", "write"),
        ("--nodes gpu003 --stage rdma", ""),
    ],
)
def test_a_repair_stales_its_nodes_its_stage_and_the_dependents(sd, options, stale):
    ev = Folder(sd, contract(ALLREDUCE, RAILS, STORAGE))
    for content in (nccl_log(), rail(390, 0), writes()):
        ev.add(content)
    ev.repair(*options.split())
    assert [gate["id"] for gate in ev.judge()["gates"] if gate["state"] != "pass"] == stale.split()


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (nccl_log(), nccl_log()),
        (nccl_log(), "a second copy\n" + nccl_log()),
        (nccl_log(named=False), nccl_log(named=False)),
        (nccl_log(transport=None), nccl_log()),
    ],
    ids=["same", "edited", "labelled", "with-debug-output"],
)
def test_importing_a_log_again_is_no_rerun(sd, first, again):
    ev = Folder(sd)
    ev.add(first)
    ev.repair()
    ev.add(again, "--set", "op=all_reduce")
    verdict = ev.judge()
    assert verdict["verdict"] == "hold" and "stale" in reasons(verdict, "allreduce")


@pytest.mark.parametrize("fault", FAULTS)
def test_importing_an_old_fault_again_does_not_undo_the_repair(sd, fault):
    ev = Folder(sd)
    old = nccl_log(**FAULTS[fault][0])
    ev.add(old)
    ev.repair()
    ev.run()
    ev.add(old)
    assert ev.verdict() == "accept"


def test_a_second_crash_without_figures_is_a_new_one(sd):
    ev = Folder(sd)
    crash = nccl_log().split("#       size")[0] + nccl_log(ending="crash").splitlines()[-1] + "\n"
    ev.add(crash)
    ev.repair()
    ev.run()
    assert ev.verdict() == "accept"
    ev.add(crash)
    assert ev.verdict() == "reject"


def test_the_folders_own_table_is_no_rerun(sd):
    ev = Folder(sd)
    table = (ev.run() / "metrics.csv").read_bytes()
    ev.repair()
    assert "own table" in ev.add(table, status=2).stderr
    assert ev.verdict() == "hold"


@pytest.mark.parametrize(
    "others",
    [[{"op": "all_gather"}], [{"hosts": NODES[:1]}, {"hosts": NODES[1:2]}]],
    ids=["another-collective", "each-node-alone"],
)
def test_another_test_does_not_clear_a_crash(sd, others):
    ev = Folder(sd, ANY_COLLECTIVE)
    ev.run(ending="crash")
    ev.repair()
    for options in others:
        ev.run(**options)
    assert ev.verdict() == "hold"
    ev.run()
    assert ev.verdict() == "accept"


def test_an_unvalidated_rerun_does_not_clear_wrong_data(sd):
    ev = Folder(sd)
    ev.run(wrong=3)
    ev.repair()
    ev.run(wrong="N/A")
    assert ev.verdict() == "reject"


@pytest.mark.parametrize("source", ["table", "perftest"])
def test_another_rail_does_not_clear_a_miss(sd, source):
    ev = Folder(sd, contract(RAILS))

    def measure(rate, number):
        if source == "table":
            return ev.add(rail(rate, number))
        return ev.add(perftest_log(rate, psn=rate), "--set=node=gpu001", f"--set=rail={number}")

    measure(100, 3)
    ev.repair("--nodes", "gpu001")
    measure(390, 2)
    assert ev.verdict() == "hold"
    measure(391, 3)
    assert ev.verdict() == "accept"


@pytest.mark.parametrize("how", ["note", "settings"])
def test_baselines_never_mix(sd, how):
    terms = contract(gate_with(ALLREDUCE, "repeats: {count: 2, rule: mean}"))
    ev = Folder(sd, terms)
    ev.run(490)
    ev.run(490)
    old = ev.judge()
    if how == "note":
        ev.note("--new-baseline", "a newer driver")
    else:
        ev.amend(terms + "site: {env: {NCCL_IB_GID_INDEX: 3}}\n")
    ev.run(450)
    assert (old["verdict"], ev.verdict()) == ("accept", "hold")
    ev.run(420)
    new = ev.judge()
    assert new["gate"]["allreduce"]["failures"][0]["value"] == 435
    assert new["baseline"] != old["baseline"]


@pytest.mark.parametrize(
    ("spares", "left_out", "verdict"),
    [(1, "", "reject"), (0, "gpu004", "reject"), (1, "gpu004", "accept"),
     (1, "gpu003", "reject"), (1, "gpu[003-004]", "reject")],
)  # fmt: skip
def test_a_spare_stands_in_for_a_node_that_is_left_out(sd, spares, left_out, verdict):
    ev = Folder(sd, contract(STORAGE, more=f"spares: {spares}\n"))
    ev.add(writes(nodes=NODES[:3]))
    ev.add(writes(1, NODES[3:]))
    if left_out:
        ev.note("--leave-out", "--nodes", left_out, "drained")
    assert ev.verdict() == verdict


def test_a_node_left_out_holds_until_it_is_repaired_and_measured(sd):
    ev = Folder(sd, contract(STORAGE))
    ev.add(writes())
    ev.note("--leave-out", "--nodes", "gpu004", "drained")
    assert ev.judge()["gate"]["coverage:left-out"]["reasons"][0]["nodes"] == ["gpu004"]
    ev.repair("--nodes", "gpu004")
    assert ev.judge()["gate"]["write"]["missing"] == ["gpu004"]
    ev.add(writes(7, NODES[3:]))
    assert ev.verdict() == "accept"


def test_a_spare_does_not_excuse_wrong_data(sd):
    ev = Folder(sd, contract(more="spares: 1\n"))
    ev.run()
    ev.run(hosts=NODES[2:], wrong=3)
    ev.note("--leave-out", "--nodes", "gpu004", "drained")
    verdict = ev.judge()
    assert (verdict["verdict"], verdict["spared"]) == ("reject", ["gpu004"])
