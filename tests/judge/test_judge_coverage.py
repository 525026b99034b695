"""`each`, spares, aliases and hosts outside the cluster."""

import itertools
import random

import pytest
from judging import FLOOR, FOUR_NODES, blamed, busbw, contract, decide, fleet, judge, row

from logs import nccl_log

READ = "metric: storage.read, min: 1 GB/s, each: node"
LINK = "metric: rdma.bandwidth, min: 390 Gb/s"


def link(node, peer, **labels):
    return row("rdma.bandwidth", 391, "Gb/s", node=node, peer=peer, **labels)


RAIL_0 = [link("n1", "n2", rail=0), link("n3", "n4", rail=0)]
PAIRS = [link(f"n{b}", f"n{a}") for a, b in itertools.combinations(range(1, 5), 2)]
LOOPS = [link(f"n{i}", "", rail=0, loopback="true") for i in range(1, 5)]


@pytest.mark.parametrize(
    ("gate", "rows", "missing"),
    [
        (READ, fleet(1, 1, 1, 1), []),
        (READ, fleet(1, 1), ["n3", "n4"]),
        (READ, fleet(1, 1, "N/A", 1), ["n3"]),
        (READ, fleet(1, 1, 1, 1, size=8) + fleet(1, 1, 1, size=16), ["n4"]),
        (READ, fleet(1, 1, 1, baseline="a") + fleet(1, 1, 1, 1, baseline="b")[3:],
         ["n1", "n2", "n3", "n4"]),
        (READ + ', where: {node: "n[1-3]"}', fleet(1, 1), ["n3"]),
        ("metric: storage.read, min: 1 GB/s, each: gpu",
         fleet(1, 1, 1, 1, gpu=0) + fleet(1, 1, 1, gpu=1) + fleet(1, 1, 1, 1, gpu=2), ["n4 gpu 1"]),
        (LINK + ", each: port", [*RAIL_0, link("n1", "n2", rail=1)], ["n3 rail 1", "n4 rail 1"]),
        (LINK + ", each: port",
         [*RAIL_0, link("n1", "n2", rail=1), link("n3", "n4", rail=1, peer_rail=0)], ["n4 rail 1"]),
        (LINK + ", each: port, where: {rail: 0}", RAIL_0, []),
        (LINK + ", each: port, where: {rail: 0}",
         [link("n1", "n2", rail=0), link("n2", "n3", rail=0), link("n4", "n4", rail=0)],
         ["n4 rail 0"]),
        (LINK + ", each: node", LOOPS, ["n1", "n2", "n3", "n4"]),
        (LINK + ", each: node, where: {loopback: true}", LOOPS, []),
        (LINK + ", each: pair", PAIRS, []),
        (LINK + ", each: pair", PAIRS[1:], ["n1 with n2"]),
    ],
)  # fmt: skip
def test_each_names_what_is_missing(sd, gate, rows, missing):
    verdict = judge(sd, contract(gate, FOUR_NODES), rows)
    assert sorted(verdict["gate"]["g"]["missing"]) == missing
    assert verdict["verdict"] == ("hold" if missing else "accept")


@pytest.mark.parametrize(
    "narrowed", ["each: pair, where: {node: n1}", "each: port, where: {rail: 7}"]
)
def test_each_over_no_member_holds(sd, narrowed):
    text = contract(f"{LINK}, {narrowed}", FOUR_NODES)
    assert decide(sd, text, [link("n1", "n2", rail=7)]) == "hold"


def test_a_collective_covers_its_hosts(sd):
    text = contract(FLOOR + ", each: gpu", 'cluster: {nodes: "gpu[001-003]", gpus_per_node: 8}')
    missing = judge(sd, text, nccl_log())["gate"]["g"]["missing"]
    assert missing == [f"gpu003 gpu {gpu}" for gpu in range(8)]
    assert decide(sd, text, nccl_log(), nccl_log(hosts=("gpu002", "gpu003"))) == "accept"


@pytest.mark.parametrize(("value", "decision"), [(1, "hold"), (0.5, "reject")])
def test_a_stranger_can_fail_a_gate_but_not_pass_it(sd, value, decision):
    text = contract("metric: storage.read, min: 1 GB/s", FOUR_NODES)
    verdict = judge(sd, text, [row("storage.read", value, "GB/s", node="other")])
    assert verdict["verdict"] == decision
    assert [finding["part"] for finding in verdict["findings"]] == ["other"]


def test_aliases_case_and_domains_name_the_same_node(sd):
    top = 'cluster: {nodes: "n[1-4]", hosts: [{nodes: "n[1-2]", aliases: "pod-[0-1]", leaf: a}]}'
    values = {"pod-0": 1, "pod-1": 0.5, "N3": 1, "n4.example.org": 1}
    rows = [row("storage.read", value, "GB/s", node=node) for node, value in values.items()]
    gate = judge(sd, contract(READ, top), rows)["gate"]["g"]
    assert gate["missing"] == []
    assert [failure["labels"] for failure in gate["failures"]] == [{"node": "n2", "leaf": "a"}]


@pytest.mark.parametrize(
    ("rows", "decision", "spared"),
    [
        (fleet(1, 1, 1), "accept", ["n4"]),
        (fleet(1, 1), "hold", []),
        (fleet(1, 1, 1, "N/A"), "hold", []),
        (fleet(1, 1, 1, 0.5), "reject", []),
    ],
)
def test_spares_stand_in_for_absent_nodes_only(sd, rows, decision, spared):
    verdict = judge(sd, contract(READ, FOUR_NODES + "\nspares: 1"), rows)
    assert (verdict["verdict"], verdict["spared"]) == (decision, spared)


@pytest.mark.parametrize(
    ("hosts", "ranks", "decision"),
    [
        ("n[1-4]", 8, "accept"),
        ("n[1-3]", 6, "accept"),
        ("n[1-4]", 7, "hold"),
        ("n[1-4]", 6, "hold"),
    ],
)
def test_a_spare_node_excuses_no_single_gpu(sd, hosts, ranks, decision):
    gate = "metric: collective.busbw, where: {ranks: all}, each: node, min: 1 GB/s"
    text = contract(gate, FOUR_NODES + "\nspares: 1")
    assert decide(sd, text, [busbw(480, hosts=hosts, ranks=ranks)]) == decision


def hosts_of(result):
    return {result["node"], result.get("peer")}


@pytest.mark.parametrize("seed", range(20))
def test_leaving_out_any_node_gpu_or_rail_holds_and_names_it(sd, seed):
    rng = random.Random(seed)
    nodes = [f"n{i}" for i in range(1, rng.randint(4, 12) + 1)]
    gpus, rails = range(rng.choice([2, 4, 8])), range(rng.choice([2, 4, 8]))
    shape = f"gpus_per_node: {len(gpus)}, rails: {len(rails)}"
    top = f'cluster: {{nodes: "n[1-{len(nodes)}]", {shape}}}'
    text = contract(
        READ,
        top,
        gpus="metric: gpu.gemm, each: gpu, min: 90%, of: fleet-median",
        ports=LINK + ", each: port",
    )
    rows = [row("storage.read", rng.uniform(1, 2), "GB/s", node=node) for node in nodes]
    for node, gpu in itertools.product(nodes, gpus):
        rows.append(row("gpu.gemm", rng.uniform(700, 720), "TFLOP/s", node=node, gpu=gpu))
    for rail in rails:
        ring = rng.sample(nodes, len(nodes))
        rows += [link(ring[i - 1], node, rail=rail) for i, node in enumerate(ring)]
    rows *= rng.randint(1, 2)
    rng.shuffle(rows)

    def missing_without(dropped):
        kept = [result for result in rows if not dropped(result)]
        cut = rng.randrange(1, len(kept))
        verdict = judge(sd, text, kept[:cut], kept[cut:])
        assert verdict["verdict"] == ("hold" if len(kept) < len(rows) else "accept")
        assert not any(blamed(verdict, gate) for gate in verdict["gate"])
        return {member for gate in verdict["gates"] for member in gate["missing"]}

    node, gpu, rail = rng.choice(nodes), rng.choice(gpus), rng.choice(rails)
    assert missing_without(lambda r: False) == set()
    assert missing_without(lambda r: node in hosts_of(r)) == {
        node,
        *(f"{node} gpu {each}" for each in gpus),
        *(f"{node} rail {each}" for each in rails),
    }
    assert missing_without(lambda r: r["node"] == node and r.get("gpu") == gpu) == {
        f"{node} gpu {gpu}"
    }
    assert missing_without(lambda r: node in hosts_of(r) and r.get("rail") == rail) == {
        f"{node} rail {rail}"
    }
    assert missing_without(lambda r: r.get("rail") == rail) == {
        f"{each} rail {rail}" for each in nodes
    }
