"""shakedown plan. tests/unit/test_pairing.c sweeps the shapes of one rail."""

import json
import re
import subprocess
from collections import Counter
from itertools import combinations

import pytest

from conftest import EXECUTABLE

COVERAGES = ["smoke", "topology", "all-pairs", "all-ports"]


def plan(sd, nodes, rails=1, coverage="topology", *more):
    options = ["--nodes", f"n[0-{nodes - 1}]", "--rails", rails, "--coverage", coverage, *more]
    return json.loads(sd("plan", "--json", *options, status=0).stdout)


def rounds_of(result):
    """Each round as a list of (sending port, receiving port); a port is (number, rail)."""
    rounds = []
    for i, pairs in enumerate(result["rounds"]):
        cases = []
        for j, (node, peer) in enumerate(pairs):
            rails = [(rail, rail) for rail in result["rails"]]
            if "round_rails" in result:
                rails = [result["round_rails"][i][j]]
            cases += [((int(node[1:]), a), (int(peer[1:]), b)) for a, b in rails]
        ports = [port for case in cases for port in case]
        assert ports and len(set(ports)) == len(ports)
        rounds.append(cases)
    return rounds


def cases_of(result):
    return [case for cases in rounds_of(result) for case in cases]


def paths_of(result):
    return {frozenset(case) for case in cases_of(result)}


def ports_of(nodes, rails):
    return [(node, str(rail)) for node in range(nodes) for rail in range(rails)]


def topology(sd, leaves):
    rows = [f"n{node},{rail},{leaf},r{node // 4}\n" for (node, rail), leaf in leaves.items()]
    return "--topology", sd.write("rails.csv", "node,rail,leaf,rack\n" + "".join(rows))


def rail_leaves(nodes, rails, size):
    return {(node, rail): f"leaf{rail}-{node // size}" for node, rail in ports_of(nodes, rails)}


def test_the_counts_of_32_nodes_with_8_gpus_and_8_rails(sd):
    assert plan(sd, 32, 8, "all-pairs", "--gpus", 8)["counts"] == {
        "gpus": 256,
        "local_pairs": 1792,
        "node_pairs": 496,
        "pair_rail_cases": 3968,
        "rounds": 31,
        "cases": 3968,
        "ports_without_leaf": 256,
    }
    assert plan(sd, 32, 8, "smoke")["counts"]["cases"] == 128


def test_times_that_the_contract_gives_are_shown_apart(sd):
    gates = [{"id": "start", "metric": "scheduler.start_time", "max": "5 min"}]
    terms = {"version": 1, "cluster": {"nodes": "n[0-3]", "gpus_per_node": 8}, "gates": gates}
    file = sd.write("c.yaml", json.dumps(terms | {"soak": {"duration": "36 h"}}))
    time, bare = (
        plan(sd, 4, 1, "smoke", "--contract", file)["time"],
        plan(sd, 4, 1, "smoke")["time"],
    )
    assert (time.pop("apart"), bare.pop("apart")) == ({"job_start_s": 300, "soak_s": 129600}, {})
    assert time == bare
    text = sd("plan", "--contract", file, status=0).stdout
    assert "2160 min (36 h) at least" in text and "5 min at most" in text


def test_12_cases_with_3_repeats_of_5_minutes(sd):
    options = ["--repeats", 3, "--slot", "5min"]
    time = plan(sd, 4, 2, "all-pairs", *options)["time"]
    assert (time["runs"], time["serial_s"], time["side_by_side_s"]) == (36, 180 * 60, 45 * 60)
    assert {"queueing", "launch", "telemetry", "debugging", "soak"} <= set(time["not_included"])
    text = sd("plan", "--nodes", "n[1-24]", "--coverage", "smoke", *options, status=0).stdout
    assert "36: 12 cases x 3 repeats, of 5 min each" in text
    assert "180 min (3 h)" in text


@pytest.mark.parametrize("nodes", [2, 3, 4, 5, 6, 7, 16, 31, 32, 33, 100])
def test_all_pairs_has_each_pair_once(sd, nodes):
    result = plan(sd, nodes, 2, "all-pairs", "--seed", nodes // 3)
    assert len(rounds_of(result)) == nodes - 1 + nodes % 2
    pairs = [pair for pairs in result["rounds"] for pair in pairs]
    assert sorted(map(sorted, pairs)) == sorted(map(sorted, combinations(result["nodes"], 2)))
    sent = Counter(node for node, _ in pairs)
    assert {sent[node] for node in result["nodes"]} <= {(nodes - 1) // 2, nodes // 2}


@pytest.mark.parametrize(("nodes", "rails"), [(2, 1), (2, 2), (3, 3), (5, 2), (4, 8), (7, 1)])
def test_all_ports_has_each_pair_of_ports_once(sd, nodes, rails):
    result = plan(sd, nodes, rails, "all-ports", "--seed", 5)
    ports = ports_of(nodes, rails)
    assert sorted(map(sorted, cases_of(result))) == sorted(map(sorted, combinations(ports, 2)))
    assert len(result["rounds"]) == len(ports) - 1 + len(ports) % 2
    assert result["omissions"] == []


@pytest.mark.parametrize("nodes", [2, 3, 4, 7, 8, 9])
def test_smoke_drops_no_node_and_rotates_through_all_pairs(sd, nodes):
    first_rounds = []
    for seed in range(nodes - 1 + nodes % 2):
        rounds = rounds_of(plan(sd, nodes, 2, "smoke", "--seed", seed))
        uses = Counter(port for cases in rounds for case in cases for port in case)
        assert len(rounds) == 1 + nodes % 2
        assert sorted(uses) == ports_of(nodes, 2)
        assert uses.total() == 2 * (nodes + nodes % 2)
        first_rounds += map(frozenset, rounds[0])
    assert len(set(first_rounds)) == len(first_rounds) == nodes * (nodes - 1)


@pytest.mark.parametrize(("nodes", "size"), [(32, 16), (64, 32), (99, 33), (1024, 16)])
def test_topology_reaches_near_and_far(sd, nodes, size):
    leaves = rail_leaves(nodes, 2, size)
    result = plan(sd, nodes, 2, "topology", *topology(sd, leaves))
    assert len(result["rounds"]) <= 8
    assert "round_rails" not in result
    kinds, ways = set(), set()
    for a, b in cases_of(result):
        same_leaf, same_rack = leaves[a] == leaves[b], a[0] // 4 == b[0] // 4
        kinds.add((a[0] // 4, a[1], same_leaf, same_rack))
        ways |= {(a, "sends", same_leaf), (b, "receives", same_leaf)}
    assert len(ways) == 4 * len(leaves)
    for rack, rail in ports_of(nodes // 4, 2):
        assert {(rack, rail, True, True), (rack, rail, True, False)} <= kinds
        assert (rack, rail, False, False) in kinds


@pytest.mark.parametrize("nodes", [8, 33, 200])
def test_without_a_topology_numbers_near_and_far_meet(sd, nodes):
    result = plan(sd, nodes)
    distances = {abs(a[0] - b[0]) for a, b in cases_of(result)}
    assert {1, nodes // 2, nodes - 1} < distances
    assert f"no leaf is known for {nodes} of {nodes} ports" in " ".join(result["does_not_prove"])


def test_the_seed_alone_decides_the_pairs(sd):
    for more in [(), topology(sd, rail_leaves(64, 1, 16))]:
        first, again, other = (plan(sd, 64, 1, "topology", "--seed", s, *more) for s in (1, 1, 2))
        assert first == again
        assert len(paths_of(other) - paths_of(first)) > 32


def uneven_leaves():
    """Rails 0 and 3 are alike, 1 is cabled across them, 2 is partly unknown, 4 wholly."""
    leaves = {}
    for node in range(23):
        leaves[node, "0"], leaves[node, "3"] = f"a{node // 11}", f"d{node // 11}"
        leaves[node, "1"] = f"b{node % 5}"
        if node > 6:
            leaves[node, "2"] = f"c{node // 8}"
    return leaves


def test_each_rail_follows_its_own_leaves(sd):
    leaves = uneven_leaves()
    result = plan(sd, 23, 5, "topology", *topology(sd, leaves))
    cases = cases_of(result)
    assert {a for a, _ in cases} == {b for _, b in cases} == set(ports_of(23, 5))
    assert all(a[1] == b[1] for a, b in cases)
    assert result["classes"]["leaf_pairs"]["covered"] == 3 + 10 + 3 + 3
    within = {a for a, b in cases if a in leaves and leaves[a] == leaves.get(b)}
    assert set(leaves) - within == {(22, "0"), (22, "3"), (7, "2")}


def classify(paths, leaves):
    found = Counter(ports=len(set().union(*paths)))
    node_pairs, leaf_pairs, crossing = set(), set(), set()
    for a, b in paths:
        if a[0] != b[0]:
            node_pairs.add(frozenset((a[0], b[0])))
        if a[1] != b[1]:
            found["same_host" if a[0] == b[0] else "cross_rail"] += 1
            continue
        found["same_rail"] += 1
        found["cross_rack"] += a[0] // 4 != b[0] // 4
        if a not in leaves or b not in leaves:
            found["unknown_leaf"] += 1
        elif leaves[a] == leaves[b]:
            found["same_leaf"] += 1
        else:
            found["cross_leaf"] += 1
            leaf_pairs.add(frozenset((leaves[a], leaves[b])))
            crossing |= {a, b}
    found["crossing_ports"] = len(crossing)
    return found + Counter(node_pairs=len(node_pairs), leaf_pairs=len(leaf_pairs))


@pytest.mark.parametrize("coverage", COVERAGES)
def test_the_figures_are_those_of_the_rounds(sd, coverage):
    leaves = uneven_leaves()
    result = plan(sd, 23, 5, coverage, *topology(sd, leaves))
    covered = classify(paths_of(result), leaves)
    total = classify(list(combinations(ports_of(23, 5), 2)), leaves)
    assert {key: (c["covered"], c["total"]) for key, c in result["classes"].items()} == {
        key: (covered[key], total[key]) for key in total
    }
    assert result["counts"]["cases"] == len(cases_of(result))
    assert len(result["omissions"]) == len(total - covered)
    assert result["sample"] == (coverage in ("smoke", "topology"))


def test_what_needs_over_1024_rounds_is_an_omission(sd):
    leaves = {(node, "0"): "big" if node else "small" for node in range(1100)}
    options = "--nodes", "n[0-1099]", *topology(sd, leaves)
    text = sd("plan", *options, status=0).stdout
    assert "in 1024 rounds: 1100 of 1100 NIC ports" in text
    assert "the smallest has 1 port." in text
    assert re.search(r"Omitted\n  7\d of 1100 ports across leaves", text)


def test_the_terminal_gives_each_figure_with_its_limit(sd):
    options = "--nodes", "n[0-31]", "--rails", 8, *topology(sd, rail_leaves(32, 8, 16))
    text = sd("plan", *options, status=0).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    summary = json.loads(sd("plan", "--json", *options).stdout)["summary"]
    assert summary == [
        "topology, a sample, in 4 rounds: 256 of 256 NIC ports, 512 of 3968 same-rail paths, "
        "8 of 8 pairs of leaves",
        "omitted: 3456 of 3968 same-rail paths, 27776 of 27776 cross-rail paths, "
        "896 of 896 same-host paths",
    ]
    assert lines[0] == summary[0]
    assert "same-leaf paths 256 of 1920 does not show anything about uplinks or spines" in lines
    assert "1792 of 2048 cross-leaf paths" in lines
    assert "exhaustive" not in text
    assert text.count(" > ") == 4 * 3
    assert sd("plan", "--all", *options).stdout.count(" > ") == 4 * 16


CONTRACT = """
version: 1
name: pod
cluster:
  nodes: "n[0-7]"
  gpus_per_node: 4
  rails: [east, 'we"st']
  fabric: {type: roce, coverage: smoke, duration: 10 s}
  hosts:
    - {nodes: "n[0-3]", leaf: a}
    - {nodes: "n[4-7]", leaf: b, aliases: "m[4-7]"}
gates: [{id: x, metric: site.x, min: 1}]
"""


def test_a_contract_gives_what_the_options_do_not(sd):
    def run(*more):
        return json.loads(sd("plan", "--json", "--contract", "c.yaml", *more, status=0).stdout)

    sd.write("c.yaml", CONTRACT)
    result = run()
    assert (result["coverage"], result["rails"]) == ("smoke", ["east", 'we"st'])
    assert (result["counts"]["gpus"], result["time"]["serial_s"]) == (32, 80)
    assert result["classes"]["same_leaf"]["total"] == 24
    result = run("--coverage", "all-ports", "--nodes", "n0,m4,n4")
    assert (result["nodes"], len(paths_of(result))) == (["n0", "n4"], 6)
    assert "n8 is not among" in sd("plan", "--contract=c.yaml", "--nodes=n[7-8]", status=2).stderr
    sd.write("c.yaml", CONTRACT.split("  gpus")[0] + CONTRACT.splitlines()[-1])
    result = run()
    assert (result["coverage"], result["rails"]) == ("topology", ["0"])
    assert "gpus" not in result["counts"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "two nodes or more"),
        ("--nodes a,a", "two nodes or more"),
        ("--nodes a,b extra", "too many words"),
        ("--nodes a,b --rails 0", "from 1 to 256"),
        ("--nodes a,b --rails 2x", "not '2x'"),
        ("--nodes a,b --coverage all", "smoke, topology, all-pairs or all-ports"),
        ("--nodes a,b --seed=-1", "--seed"),
        ("--nodes a,b --repeats 0", "--repeats"),
        ("--nodes a,b --slot 5", "--slot"),
        ("--nodes a,b --topology absent.csv", "No such file"),
        ("--nodes a,b --topology rails.csv", "none of the plan's ports, such as a on rail 0"),
        ("--contract absent.yaml", "No such file"),
    ],
)
def test_bad_usage(sd, line, cause):
    topology(sd, rail_leaves(4, 1, 2))
    result = sd("plan", *line.split(), status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_a_full_disk_ends_the_stream():
    command = [EXECUTABLE, "plan", "--json", "--nodes=n[1-50000]", "--coverage=all-pairs"]
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert result.returncode == 2
    assert b"cannot write" in result.stderr
