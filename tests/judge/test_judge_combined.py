"""Features of a gate that meet each other."""

import json

import pytest
from judging import FLOOR, FOUR_NODES, busbw, contract, decide, fleet, judge, row, waiver

from logs import GIB, bus_factor, nccl_log

READ = "metric: storage.read, min: 5 GB/s"
ANY_READ = "metric: storage.read, min: 1 B/s"


def as_json(figure, hosts=("gpu001", "gpu002")):
    """What -J writes beside nccl_log(figure, sizes=[4 * GIB])."""
    algbw = figure / bus_factor("all_reduce", 16)
    half = {"time": 4 * GIB / algbw / 1e3, "alg_bw": algbw, "bus_bw": figure, "nwrong": 0}
    devices = [{"pid": 4000 + rank, "hostname": hosts[rank // 8]} for rank in range(16)]
    result = {"size": 4 * GIB, "type": "float", "redop": "sum"}
    document = {
        "start_time": "2026-01-02 03:04:05",
        "args": ["all_reduce_perf"],
        "config": {"nthreads": 1, "ngpus": 1, "devices": devices},
        "results": [{**result, "out_of_place": half, "in_place": half}],
        "out_of_bounds": {"count": 0, "okay": "true"},
    }
    return json.dumps(document, indent=1)


@pytest.mark.parametrize(
    ("terms", "printed", "document", "decision"),
    [
        ("repeats: 2", 480.12, as_json(480.123456), "hold"),
        ("repeats: 2", 479.50, as_json(479.496), "hold"),
        ("repeats: 2", 480.12, as_json(480.3), "accept"),
        ("transport: rdma", 480.12, as_json(480.123456), "accept"),
        ("transport: rdma", 480.12, as_json(480.123456, ("gpu001", "gpu003")), "hold"),
    ],
    ids=["one-run", "rounded-up", "two-runs", "transport", "other-hosts"],
)
def test_a_table_and_its_json_are_one_run(sd, terms, printed, document, decision):
    files = nccl_log(printed, sizes=[4 * GIB]), document
    assert decide(sd, contract(f"{FLOOR}, {terms}"), *files) == decision


@pytest.mark.parametrize(("last", "decision"), [(1, "conditional"), (9, "accept")])
def test_a_gap_of_an_optional_gate_does_not_hide_its_waiver(sd, last, decision):
    gate = READ + ", each: node, optional: true, critical: false"
    text = contract(gate, f"{FOUR_NODES}\n{waiver()}", other=ANY_READ)
    assert decide(sd, text, fleet(9, 9, last)) == decision
    shown = sd("judge", "--contract", "c.yaml", "f0").stdout
    assert ("storage team" in shown) == (decision == "conditional")


@pytest.mark.parametrize("order", [1, -1])
def test_a_figure_in_another_unit_holds_an_optional_gate(sd, order):
    text = contract("metric: site.rate, min: 5 GB/s, optional: true", other=ANY_READ)
    rows = [row("site.rate", 9, "GB/s"), row("site.rate", 1)][::order]
    assert decide(sd, text, rows + fleet(1)) == "hold"


@pytest.mark.parametrize(("third", "decision"), [(6, "hold"), (10, "conditional")])
def test_a_waiver_for_one_node_does_not_cover_the_deviation_of_others(sd, third, decision):
    gate = "metric: storage.read, spread: {max: 3%, statistic: deviation}, critical: false"
    text = contract(gate, waiver(more=", nodes: n4"))
    assert decide(sd, text, fleet(10, 10, third, 1)) == decision


def paths(*cases):
    return [
        row("rdma.bandwidth", rate, "Gb/s", node=f"n{node}", peer=f"n{peer}", rail=rail)
        for node, peer, rail, rate in cases
    ]


RING = [(1, 2), (2, 3), (3, 1)]
BOTH_WAYS = RING + [pair[::-1] for pair in RING]


@pytest.mark.parametrize(
    ("terms", "rows", "decision"),
    [
        ("", paths(*[(*p, r, 1 if r else 400) for p in BOTH_WAYS for r in (0, 1)]), "reject"),
        ("", paths(*[(*p, 0, 400) for p in BOTH_WAYS]), "hold"),
        ("", paths(*[(*p, r, 400) for p in RING for r in (0, 1)]), "accept"),
        ("", paths((1, 2, 0, 400), (1, 3, 1, 400)), "hold"),
        (", where: {node: n1}", paths((1, 2, 0, 400), (1, 3, 1, 400)), "accept"),
    ],
    ids=["dead-rail", "one-rail", "healthy", "far-ends", "one-node"],
)
def test_enough_rails_counts_a_rail_once_for_all_its_peers(sd, terms, rows, decision):
    gate = "metric: rdma.bandwidth, min: 390 Gb/s, enough: rails, each: node" + terms
    assert decide(sd, contract(gate, 'cluster: {nodes: "n[1-3]", rails: 2}'), rows) == decision


def test_enough_rails_counts_a_port_once_for_all_its_labels(sd):
    gate = "metric: port.state, equals: active, enough: rails"
    ports = [("active", "mlx5_0", ""), ("active", "mlx5_0", 0), ("down", "mlx5_1", "")]
    rows = [row("port.state", s, node="n1", device=d, port=1, rail=r) for s, d, r in ports]
    assert decide(sd, contract(gate, "cluster: {nodes: n1, rails: 2}"), rows) == "reject"


def test_enough_is_counted_for_each_host_of_a_collective(sd):
    rows = [busbw(480, hosts="n1,n2"), busbw(1, hosts="n3,n4")]
    gate = judge(sd, contract(FLOOR + ", enough: 1", FOUR_NODES), rows)["gate"]["g"]
    assert [failure["labels"]["hosts"] for failure in gate["failures"]] == [["n3", "n4"]]


def test_wrong_data_in_a_row_that_no_gate_takes_rejects_until_it_is_replaced(sd):
    rows = [busbw(480, out_of_bounds=0), busbw(9, size="1 MiB", out_of_bounds=3)]
    assert decide(sd, contract(FLOOR), rows) == "reject"
    sd("import", "e", "--contract", "c.yaml", "f0", status=0)
    sd("note", "e", "--repair", "--as", "provider", "a new cable", status=0)
    assert decide(sd, contract(FLOOR), [busbw(481, out_of_bounds=0)]) == "accept"
    sd("import", "e", "f0", status=0)
    assert sd.judge("e")["verdict"] == "accept"


@pytest.mark.parametrize(
    ("where", "notes"),
    [
        ("size: 1 GiB..16 GiB", ["of size=1 GiB..16 GiB, the results cover only 1 GiB..4 GiB"]),
        ("ranks: 16..64", ["of ranks=16..64, the results cover only 16"]),
        ("size: 1 GiB..4 GiB, ranks: 8..", []),
    ],
)
def test_a_pass_on_part_of_a_range_says_so(sd, where, notes):
    text = contract(f"metric: collective.busbw, where: {{{where}}}, min: 440 GB/s")
    verdict = judge(sd, text, nccl_log())
    assert (verdict["verdict"], verdict["gate"]["g"]["notes"]) == ("accept", notes)
