"""The rdma stage on local agents, over a stand-in for perftest."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conftest import ROOT

WRITE = "{id: write, metric: rdma.bandwidth, where: {op: write}, each: port, min: 380 Gb/s%s}"


def contract(sd, gates, nodes=6, rails=1, fabric="type: infiniband", **settings):
    """The device of node N and rail R is dN_R."""
    text = Path(__file__).with_name("fake_perftest.py").read_text()
    script = sd.folder / sd.write("bin/fake", f"#!{sys.executable} -IS\n{text}".encode())
    script.chmod(0o755)
    for verb in ("write", "read", "send", "atomic"):
        for kind in ("bw", "lat"):
            script.with_name(f"ib_{verb}_{kind}").symlink_to(script)
    hosts = [
        {"nodes": f"n{n}", "devices": [f"d{n}_{rail}" for rail in range(rails)]}
        for n in range(1, nodes + 1)
    ]
    env = {"PATH": f"{script.parent}:/usr/bin:/bin", "FAKE_NOTES": str(sd.folder), **settings}
    return sd.write(
        "c.yaml",
        f"""
        version: 1
        scope: partial
        site: {json.dumps({"env": env})}
        cluster:
          nodes: "n[1-{nodes}]"
          rails: {rails}
          fabric: {{{fabric}}}
          hosts: {json.dumps(hosts)}
        gates: [{", ".join(gates)}]
        """,
    )


def run(sd, name):
    return sd.verdict("run", "rdma", "--rehearse", "--keep-going", "--contract", name, "--out", "e")


def cases_run(sd):
    """The names of the tests between nodes, in the order of their starts."""
    entries = map(json.loads, (sd.folder / "e/journal.jsonl").read_text().splitlines())
    starts = [entry for entry in entries if entry["type"] == "attempt-start"]
    return [entry["case"] for entry in starts if len(entry["nodes"]) == 2]


def commands(sd, name):
    return sd("run", "rdma", "--dry-run", "--rehearse", "--contract", name, status=0).stdout


@pytest.mark.lengthy
def test_all_pairs_of_an_odd_cluster_are_tested_on_every_rail(sd):
    gate = "{id: write, metric: rdma.bandwidth, where: {op: write}, each: pair, min: 380 Gb/s}"
    verdict = run(sd, contract(sd, [gate], nodes=5, rails=2))
    assert (verdict["verdict"], verdict["suspects"]) == ("accept", [])
    first, *others = cases_run(sd)
    assert "latency" in first
    assert len(others) == len(set(others)) == 2 * 10
    assert len(list(sd.folder.glob("e/rdma/*/raw/*"))) == 5  # one a node, whatever the pairs


@pytest.mark.parametrize(("rate", "dead"), [(200, False), (0, True)])
def test_a_bad_port_is_tested_alone_and_named(sd, rate, dead):
    name = contract(sd, [WRITE % ", retest: 2"], rails=2, FAKE_RATES=f"d4_1={rate}")
    verdict = run(sd, name)
    (suspect,) = verdict["suspects"]
    assert verdict["verdict"] == "reject"
    assert (suspect["kind"], suspect["node"], suspect["rail"]) == ("port", "n4", 1)
    assert suspect["confirmed"]
    assert bool(suspect["evidence"]["dead_paths"]) == dead
    assert sd.judge("e", "--at", verdict["date"]) == verdict


@pytest.mark.parametrize(("more", "outcome"), [(", retest: 2", "accept"), ("", "reject")])
@pytest.mark.lengthy
def test_one_slow_round_blames_no_part_and_stays_on_record(sd, more, outcome):
    verdict = run(sd, contract(sd, [WRITE % more], FAKE_RATES="d4_0=200", FAKE_ONCE="1"))
    gate = verdict["gate"]["write"]
    assert verdict["verdict"] == outcome
    assert not [each for each in verdict["suspects"] if each["confirmed"]]
    assert [each["value"] for each in gate["superseded"] + gate["failures"]] == [200]


@pytest.mark.lengthy
def test_an_interrupted_stage_holds_and_the_same_command_finishes_it(sd):
    name = contract(sd, [WRITE % ""], nodes=8, fabric="type: infiniband, coverage: all-pairs")
    pause = sd.folder / sd.write("pause", "")
    words = [
        "run",
        "rdma",
        "--rehearse",
        "--keep-going",
        "--contract",
        name,
        "--out",
        "e",
        "--json",
    ]
    journal = sd.folder / "e/journal.jsonl"
    with subprocess.Popen(
        [sd.executable, *words], cwd=sd.folder, stdout=subprocess.DEVNULL
    ) as first:
        while first.poll() is None and not (journal.exists() and "round 2" in journal.read_text()):
            time.sleep(0.01)
        first.send_signal(signal.SIGINT)
    pause.unlink()
    assert first.returncode == 4
    assert sd.judge("e")["gate"]["evidence:intact"]["state"] == "not-tested"
    verdict = run(sd, name)
    assert (verdict["verdict"], verdict["gate"]["write"]["results"]) == ("accept", 28)


def test_a_cause_common_to_all_stops_the_stage_early(sd):
    name = contract(sd, [WRITE % ""], nodes=8, FAKE_CLIENT="says:Couldn't allocate MR")
    verdict = run(sd, name)
    assert len(cases_run(sd)) == 3
    assert verdict["verdict"] != "accept"
    assert not verdict["suspects"]


def test_the_gates_choose_the_tests(sd):
    gates = [
        "{id: a, metric: rdma.bandwidth, each: port, min: 1 Gb/s,"
        " where: {op: [read, send], size: 64 KiB, qps: 4, direction: both}}",
        "{id: b, metric: rdma.latency, each: port, max: 9 us, where: {op: atomic}}",
    ]
    verdict = run(sd, contract(sd, gates, nodes=2))
    assert verdict["verdict"] == "accept"
    assert {name.split(",")[0] for name in cases_run(sd)[1:]} == {
        "read bandwidth host 65536 B 4 qps both ways",
        "send bandwidth host 65536 B 4 qps both ways",
        "atomic latency host 8 B",
    }


@pytest.mark.parametrize(("rate", "outcome"), [(385, "accept"), (350, "reject")])
@pytest.mark.lengthy
def test_the_gates_of_the_manual(sd, rate, outcome):
    page = (ROOT / "docs/fabric.md").read_text()
    gates = re.findall(r"^- (\{id: .*\})", page, re.MULTILINE)
    gates = [gate.replace("90%, of: ceiling", "300 Gb/s") for gate in gates]
    verdict = run(sd, contract(sd, gates, FAKE_RATES=f"d4_0={rate}"))
    assert (verdict["verdict"], verdict["gate"]["latency"]["state"]) == (outcome, "pass")
    assert verdict["gate"]["send"]["state"] == "pass"


def test_host_memory_never_stands_in_for_a_gpu_that_is_not_there(sd):
    gate = (
        "{id: g, metric: rdma.bandwidth, where: {op: write, memory: gpu}, each: port, min: 1 Gb/s}"
    )
    verdict = run(sd, contract(sd, [gate], nodes=2))
    assert verdict["gate"]["g"]["state"] != "pass"
    assert verdict["verdict"] != "accept"


def test_nodes_whose_rails_cannot_be_told_hold_the_verdict(sd):
    text = "{version: 1, scope: partial, cluster: {nodes: 'n[1-2]', rails: 64}, gates: [%s]}"
    result = sd("run", "--rehearse", "--contract", sd.write("c.yaml", text % (WRITE % "")))
    assert result.returncode == 4
    assert "n[1-2] cannot be tested" in result.stderr
    assert "cluster.nic.devices" in result.stderr


def test_the_contract_sets_up_roce(sd):
    fabric = "type: roce, traffic_class: 106, gid_index: 0, rdma_cm: true"
    text = commands(sd, contract(sd, [WRITE % ""], nodes=2, fabric=fabric))
    for word in "probe perftest", "--traffic-class=106", "--gid-index=0", "--rdma-cm", "d2_0":
        assert word in text


def test_efa_uses_srd_and_is_not_asked_for_atomics(sd):
    atomic = "{id: atomic, metric: rdma.latency, each: port, max: 9 us, where: {op: atomic}}"
    name = contract(sd, [WRITE % "", atomic], nodes=2, fabric="type: efa")
    text = commands(sd, name)
    assert "--srd" in text
    assert "atomic" not in text
    assert "not applicable: EFA has no atomic verbs" in sd("explain", name).stdout


def test_optional_gates_alone_do_not_pass_a_stage(sd):
    text = """
        version: 1
        scope: partial
        stages: [node, rdma]
        cluster: {nodes: "n[1-2]", profile: ports-infiniband, rails: 1, nic: {rate: 400 Gb/s}}
        """
    table = sd.write("t.csv", "metric,value,unit,node\ngpu.count,8,count,n1\n")
    verdict = sd.judge("--contract", sd.write("c.yaml", text), table)
    assert verdict["gate"]["stage:rdma"]["state"] == "not-tested"


def test_passes_one_way_do_not_replace_a_miss_the_other_way(sd):
    rows = ["n1,n2,200", "n2,n1,390", "n2,n1,391"]
    table = "metric,unit,op,rail,node,peer,value\n"
    table += "".join(f"rdma.bandwidth,Gb/s,write,0,{row}\n" for row in rows)
    name = contract(sd, [WRITE % ", retest: 2"], nodes=2)
    assert sd.judge("--contract", name, sd.write("t.csv", table))["verdict"] == "reject"


@pytest.mark.parametrize("count", [256, 257])
def test_with_too_many_kinds_of_test_none_is_run(sd, count):
    """Else the gate on a range would pass without its larger size."""
    sizes = [[4096 + size for size in range(count - 2)], "{min: 1024, max: 2048}"]
    gate = "{id: w%d, metric: rdma.bandwidth, where: {size: %s}, min: 1 Gb/s}"
    name = contract(sd, [gate % each for each in enumerate(sizes)], 2)
    result = sd("run", "rdma", "--dry-run", "--rehearse", "--contract", name)
    said = result.stdout + result.stderr
    assert ("the first too many is 'write bandwidth host 2048 B'" in said) == (count == 257)
    assert ("--size=1024" in said) == (count == 256)
