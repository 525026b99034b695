"""Contracts that load: the documented example, as people save it, and from `init`."""

import json
import re

import pytest
from judging import RATE, contract, decide, judge, rates, row, waiver

from logs import nccl_log

EXAMPLE = """\
version: 1
name: pod-a
scope: partial  # partial | lab | production; the verdict states its scope
cluster: {profile: h100-sxm-8x400g-ib, nodes: "gpu[001-032]"}  # optional in a partial scope
stages: [node, rdma, pairs] # default: all that the scope needs
spares: 0
site: {env: {NCCL_IB_GID_INDEX: 3}}  # declared settings, part of the baseline
exclude: [{gate: acs, reason: managed by the provider}]  # shown in the verdict
gates:  # added to the profile's, replacing those with the same id
  - id: allreduce-2node
    metric: collective.busbw  # may end in *
    where: {op: all_reduce, ranks: 16, size: 4 GiB}
    each: node  # node | gpu | port | pair: all of the cluster's, or not tested
    min: 440 GB/s  # or max, equals, one_of, same, spread; units convert
    transport: rdma  # another one fails; none shown is not tested
  - id: training-rate
    metric: train.throughput
    min: 90%
    of: 50000 tokens/s  # or fleet-median, baseline, ceiling, gate:ID
    repeats: {count: 3, rule: median}  # every | median | mean | "2 of 3"
    critical: false  # default true
"""
NODES = [f"gpu{i:03}" for i in range(1, 33)]


def healthy_pod(sd):
    """Files that meet every gate of the example but the training rate."""
    sd("demo", "--stages", "node", "--healthy", "--nodes", 2, "--out", "demo", status=0)
    [log] = sd.folder.glob("demo/node/*/raw/sim001.log")
    lines = [line for line in log.read_text().splitlines(keepends=True) if line.startswith("{")]
    probes = [
        re.sub("GPU-[0-9a-f]{8}", f"GPU-{i:08}", "".join(lines).replace("sim001", node))
        for i, node in enumerate(NODES)
    ]
    rows = []
    for node in NODES:
        for i in range(8):
            for memory in ("host", "gpu"):
                labels = {"node": node, "rail": i, "op": "write", "memory": memory}
                rows.append(row("rdma.bandwidth", 391, "Gb/s", **labels))
    return [rows, *probes, *(nccl_log(hosts=NODES[i : i + 2]) for i in range(0, 32, 2))]


@pytest.mark.parametrize(
    ("more", "values", "decision"),
    [
        ("", (46000, 44000, 45500), "accept"),
        ("", (46000, 44000, 44500), "hold"),
        (waiver("training-rate"), (46000, 44000, 44500), "conditional"),
    ],
)
def test_the_example(sd, more, values, decision):
    verdict = judge(sd, EXAMPLE + more, *healthy_pod(sd), rates(*values))
    assert verdict["verdict"] == decision
    assert verdict["excluded"] == [{"gate": "acs", "reason": "managed by the provider"}]
    assert not {"acs", "allreduce-node", "allreduce-all"} & set(verdict["gate"])


def test_every_gate_of_a_profile_wants_every_node(sd):
    text = 'version: 1\ncluster: {profile: h100-sxm-8x400g-ib, nodes: "a,b"}\n'
    gates = judge(sd, text + "workload: {sharded: true}\n", rates(1))["gates"]
    # Cables and switches belong to no node.
    measured = [
        gate for gate in gates if not gate.get("metric", "cable.").startswith(("cable.", "switch."))
    ]
    assert len(measured) > 15
    for gate in measured:
        assert {member.split()[0] for member in gate["missing"]} == {"a", "b"}, gate["id"]


SAVED = {
    "crlf": EXAMPLE.replace("\n", "\r\n").encode(),
    "bom": EXAMPLE.encode("utf-8-sig"),
    "utf-16-le": ("\ufeff" + EXAMPLE.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + EXAMPLE).encode("utf-16-be"),
    "trailing blanks": EXAMPLE.replace("\n", " \t \n").encode(),
    "blank lines with tabs": EXAMPLE.replace("\n", "\n\t\n").encode(),
    "no-break spaces": EXAMPLE.replace("  ", "\u00a0\u00a0").encode(),
    "no last newline": EXAMPLE.rstrip().encode(),
    "document marks": f"---\n{EXAMPLE}...\n".encode(),
}


@pytest.mark.parametrize("case", SAVED)
def test_as_people_save_it(sd, case):
    def verdict(content):
        files = sd.write("c.yaml", content), sd.write("ar.log", nccl_log(439))
        return {**sd.judge("--contract", *files), "contract_sha256": None, "date": None}

    assert verdict(SAVED[case]) == verdict(EXAMPLE)


def test_anchors_and_merge_keys(sd):
    text = f"""
        version: 1
        gates:
          - &base {{id: a, {RATE}, min: 10 tokens/s}}
          - {{<<: *base, id: b, min: 20 tokens/s}}
        """
    assert [gate["state"] for gate in judge(sd, text, rates(15))["gates"]] == ["pass", "fail"]


def test_a_gate_replaces_the_one_of_a_profile_beside_the_contract(sd):
    sd.write("site.yaml", contract(RATE + ", min: 20 tokens/s"))
    top = "cluster: {profile: ./site.yaml, nodes: a}"
    assert decide(sd, f"version: 1\n{top}\n", rates(15)) == "reject"
    assert decide(sd, contract(RATE + ", min: 10 tokens/s", top), rates(15)) == "accept"


@pytest.mark.parametrize(
    ("gate", "warning"),
    [
        ("metric: inference.ttft, max: 1 s, for: inference", "gate h is not judged"),
        ("metric: collective.algbw, min: 1 GB/s", "gate on collective.busbw"),
        ("metric: gpu.remap_failed, max: 0, critical: false", "stays critical"),
    ],
)
def test_warnings(sd, gate, warning):
    text = contract(RATE + ", min: 1 tokens/s", h=gate)
    message = sd("explain", sd.write("c.yaml", text), status=0).stderr
    assert "c.yaml:5: " in message
    assert warning in message


@pytest.mark.parametrize("scope", ["partial", "lab", "production", "purchase", "shared"])
@pytest.mark.parametrize(
    ("profile", "gate"), [("health", "ecc-uncorrected"), ("h100-sxm-8x400g-ib", "allreduce-all")]
)
def test_init_writes_what_explain_shows(sd, profile, gate, scope):
    sd("init", "--profile", profile, "--scope", scope, "--nodes", "n[1-4]", "--out", "c", status=0)
    shown = sd("explain", "c", status=0).stdout
    assert all(part in shown for part in (gate, scope, "n[1-4]"))
    gates = json.loads(sd("explain", "--json", "c", status=0).stdout)["gates"]
    assert gate in [each["id"] for each in gates]
