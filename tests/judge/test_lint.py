"""`lint`: what it refuses, what it warns of, what it leaves alone, and the sheet."""

import json
import re

import pytest
from judging import contract, waiver

from conftest import ROOT

H100 = "h100-sxm-8x400g-ib"
B200 = "b200-sxm-8x800g-ib"
BARE = 'cluster: {nodes: "n[1-32]", gpus_per_node: 8, rails: 8, nic: {rate: 400 Gb/s}}'
OPEN = "metric: collective.busbw"
EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))


def cluster(profile=H100, nodes=32, more=""):
    return f'cluster: {{profile: {profile}, nodes: "n[1-{nodes}]", {more}}}'


def busbw(op, ranks, limit, size="4 GiB", more=""):
    transport = "" if ranks == 8 else "transport: rdma, "
    where = f"{{op: {op}, ranks: {ranks}, size: {size}, {more}}}"
    return f"{OPEN}, where: {where}, each: node, {transport}{limit}"


def rdma(limit, where="memory: host"):
    return f"metric: rdma.bandwidth, where: {{op: write, {where}}}, each: port, {limit}"


def lint(sd, text):
    result = sd("lint", "--json", sd.write("c.yaml", text))
    assert result.returncode != 2, result.stderr
    shown = json.loads(result.stdout)
    assert result.returncode == (1 if shown["errors"] else 0)
    return shown["findings"]


def found(sd, text, severity=None):
    return {
        (each["gate"], each["severity"], each["rule"])
        for each in lint(sd, text)
        if severity in (None, each["severity"])
    }


def template(profile, host, gpu, node, pair):
    """A vendor's template in circulation, whole."""
    return contract(
        rdma(f"min: {host} Gb/s"),
        cluster(profile),
        gpu=rdma(f"min: {gpu} Gb/s", "memory: gpu"),
        latency="metric: rdma.latency, each: port, max: 1.5 us",
        rail=rdma("spread: 5%, by: rail"),
        node=busbw("all_reduce", 8, f"min: {node} GB/s"),
        nodes=busbw("all_reduce", 8, "within: 2%, of: fleet-median"),
        pair=busbw("all_reduce", 16, f"min: {pair} GB/s"),
        alltoall=busbw("alltoall", 16, "within: 15%, of: 'gate:pair'"),
        scale=busbw("all_reduce", "all", "within: 5%, of: 'gate:pair'"),
        steady=busbw("all_reduce", "all", "repeats: 5, spread: {max: 3%, statistic: deviation}"),
        bar="metric: gpu.bar1, each: gpu, equals: 64 GiB",
        steps="metric: train.steps, min: 100",
        checkpoint="metric: train.checkpoint_reloaded, equals: 1",
        step="metric: train.step_time, spread: 10%",
        busy="metric: train.gpu_busy, min: 90%",
        soak="metric: soak.duration, min: 24 h",
        **{
            name: f"metric: soak.{name}, max: 0"
            for name in ["failures", "wrong", "ecc", "flaps", "reboots"]
        },
        level="metric: soak.busbw, spread: 3%",
    )


TEMPLATE = {
    ("alltoall", "error", "impossible-ratio"),
    ("scale", "warning", "scale-against-default-pair"),
    ("bar", "warning", "bar1-size"),
    ("soak", "warning", "soak-without-trend"),
}


def test_the_vendors_template(sd):
    assert found(sd, template(H100, 390, 370, 450, 460)) == TEMPLATE
    assert found(sd, template("h200-sxm-4x400g-ib", 390, 370, 450, 330)) == TEMPLATE
    b200 = ("node", "warning", "above-best-known")
    assert found(sd, template(B200, 770, 750, 850, 700)) == TEMPLATE | {b200}


def test_a_finding_has_its_place_figure_reason_and_remedy(sd):
    name = sd.write("c.yaml", contract(rdma("min: 390 GB/s"), cluster()))
    assert sd("lint", name, status=1).stdout.splitlines() == [
        "c.yaml:4: error: gate g: at least 390 GB/s [above-line-rate]",
        "    why    3120 Gb/s is above the line rate of 400 Gb/s; B/s is bytes, and b/s is bits",
        "    remedy healthy ports give 380 Gb/s to 392 Gb/s; set the floor at the low end",
        "c.yaml: 1 error, 0 warnings",
    ]


@pytest.mark.parametrize(
    "top", [cluster(), cluster("h200-sxm"), BARE, 'cluster: {nodes: "n[1-32]"}', ""]
)
@pytest.mark.parametrize("size", ["ranks: 16", "nodes: 2", "ranks: [16, 32]", "ranks: 16..", ""])
def test_the_all_to_all_ratio_however_it_is_written(sd, top, size):
    text = contract(
        f"{OPEN}, where: {{op: all-to-all, {size}}}, min: 85%, of: 'gate:other'",
        top,
        other=f"{OPEN}, where: {{op: AllReduce, {size}}}, min: 2400 Gb/s",
    )
    assert found(sd, text, "error") == {("g", "error", "impossible-ratio")}


@pytest.mark.parametrize("top", [cluster(), BARE, ""])
@pytest.mark.parametrize(
    ("pair", "scale"), [("ranks: 16", "ranks: 256"), ("nodes: 2", "nodes: 32")]
)
@pytest.mark.parametrize("ring", ["", "algorithm: ring"])
def test_full_scale_is_held_against_a_ring(sd, top, pair, scale, ring):
    text = contract(
        f"{OPEN}, where: {{op: all_reduce, {scale}}}, min: 95%, of: 'gate:pair'",
        top,
        pair=f"{OPEN}, where: {{op: all_reduce, {pair}, {ring}}}, min: 350 GB/s",
    )
    assert not found(sd, text, "error")
    assert (("g", "warning", "scale-against-default-pair") in found(sd, text)) == (not ring)


BAR1 = "metric: gpu.bar1, each: gpu, "
MEDIAN = "metric: storage.read, each: node, of: fleet-median, "
CASES = [
    (rdma("min: 401 Gb/s"), "error above-line-rate"),
    (rdma("min: 51 GB/s"), "error above-line-rate"),
    (rdma("min: 90%, of: 800 Gb/s"), "error above-line-rate"),
    (rdma("min: 395 Gb/s, uncertainty: 2%"), "error above-line-rate"),
    (rdma("min: 400 Gb/s"), "warning above-best-known"),
    (rdma("min: 760 Gb/s", "direction: both"), ""),
    (rdma("min: 101%, of: ceiling"), "error above-ceiling"),
    (rdma("min: 90%, of: ceiling", "direction: both"), "error no-ceiling"),
    (busbw("all_reduce", "all", "min: 420 GB/s"), "error above-ceiling"),
    (busbw("all_reduce", "all", "min: 420 GB/s", more="offload: sharp"), ""),
    (busbw("all_reduce", "all", "min: 820 GB/s", more="offload: sharp"), "error above-ceiling"),
    (busbw("all_reduce", "all", "min: 400 GB/s"), "warning above-best-known"),
    (busbw("all_reduce", 16, "min: 760 GB/s"), "error above-ceiling"),
    (busbw("all_reduce", 16, "min: 480 GB/s"), "warning above-best-known"),
    (busbw("all_reduce", 16, "min: 480 GB/s", "16 GiB"), ""),
    (busbw("all_reduce", 16, "min: 460 GB/s", more="algorithm: ring"), "error above-ceiling"),
    (busbw("all_reduce", 8, "min: 475 GB/s"), ""),
    (busbw("all_reduce", 8, "min: 0.85 TB/s"), "error above-ceiling"),
    (busbw("all_reduce", 8, "min: 460 GB/s", more="offload: none"), "error above-ceiling"),
    (busbw("all_gather", 8, "min: 450 GB/s"), "warning above-best-known"),
    (busbw("all_gather", 8, "min: 451 GB/s"), "error above-ceiling"),
    (busbw("[all_reduce, alltoall]", 16, "min: 300 GB/s"), "error above-ceiling"),
    (busbw("{any: [all_reduce, alltoall]}", 16, "min: 300 GB/s"), ""),
    (busbw("all_reduce", "[16, 256]", "min: 440 GB/s"), "error above-ceiling"),
    (busbw("all_reduce", "16..", "min: 440 GB/s"), ""),
    (busbw("all_reduce", 8, "min: 80%, of: ceiling"), "error no-ceiling"),
    (busbw("all_reduce", 16, "min: 80%, of: ceiling"), "warning above-best-known"),
    (busbw("all_reduce", 264, "min: 1 GB/s"), "error too-many-ranks"),
    (busbw("all_reduce", 24, "min: 1 GB/s", more="nodes: 2"), "error too-many-ranks"),
    (busbw("all_reduce", 64, "min: 1 GB/s", more="nodes: 64"), "error too-many-nodes"),
    (busbw("all_reduce", 8, "min: 1 GB/s", "64 GiB"), "error size-too-large"),
    (busbw("all_reduce", 8, "min: 1 GB/s", "32 GiB"), "warning size-too-large"),
    (busbw("all_reduce", 8, "max: 400 GB/s", "16 GiB"), "error contradiction"),
    (busbw("all_reduce", 8, "min: 1 GB/s, transport: rdma", more="nodes: 1"), "error one-node"),
    (busbw("all_reduce", 16, "max: 1 ms").replace("busbw", "time"), "error above-ceiling"),
    (busbw("all_reduce", 16, "min: 200 GB/s").replace("busbw", "algbw"), "warning algbw"),
    (
        busbw("all_reduce", 16, "min: 1 GB/s").replace("transport: rdma,", ""),
        "warning no-transport",
    ),
    (busbw("all_reduce", 16, "min: 1 GB/s").replace("each: node,", ""), "warning no-each"),
    (busbw("all_reduce", 16, "min: 1 GB/s").replace("size: 4 GiB,", ""), "warning open-conditions"),
    (busbw("all_reduce", "all", "min: 95%, of: fleet-median"), "warning median-of-few"),
    (busbw("all_reduce", 16, "min: 101%, of: fleet-median"), "error beyond-median"),
    (MEDIAN + "min: 95%", "warning median-without-floor"),
    ("metric: storage.read", "warning no-limit"),
    ("metric: storage.read, min: 90%, of: ceiling", "error no-ceiling"),
    ("metric: gpu.count, each: node, min: 9", "error contradiction"),
    ("metric: gpu.memory, each: gpu, min: 141 GB", "error above-ceiling"),
    ("metric: vram.bandwidth, each: gpu, min: 4 TB/s", "error above-ceiling"),
    ("metric: gpu.ecc, where: {gpu: 8}, each: gpu, equals: enabled", "error no-such-part"),
    (BAR1 + "min: 65536 MiB", "warning bar1-size"),
    (BAR1 + "equals: 64 GB", "warning bar1-size"),
    (BAR1 + "min: 256 GiB", "warning bar1-size"),
    (BAR1 + "one_of: [128 GiB, 256 GiB]", ""),
]


@pytest.mark.parametrize(("gate", "finding"), CASES)
def test_one_gate(sd, gate, finding):
    wanted = {("g", *finding.split())} if finding else set()
    assert found(sd, contract(gate, cluster())) == wanted


def test_bar1_depends_on_the_gpu(sd):
    gate = BAR1 + "equals: 64 GiB"
    assert not found(sd, contract(gate, cluster("a100-sxm-40gb")))
    assert found(sd, contract(gate, BARE)) == {("g", "warning", "bar1-size")}


def test_the_contract_as_a_whole(sd):
    top = [
        "stages: [train, storage]",
        "site:\n  env:\n    NCCL_IB_GID_INDEX: 3\n    NCCL_P2P_DISABLE: 0",
        "    NCCL_ALGO: Ring\n    NCCL_IB_DISABLE: 1",
        waiver(expires="2020-01-01"),
    ]
    text = contract("metric: train.throughput, min: 1 tokens/s, critical: false", "\n".join(top))
    assert [(each["line"], each["figure"]) for each in lint(sd, text)] == [
        (7, "NCCL_ALGO=Ring"),
        (8, "NCCL_IB_DISABLE=1"),
        (9, "expires: 2020-01-01"),
        (2, "stage storage"),
    ]


def test_it_says_what_it_could_not_check(sd):
    name = sd.write("c.yaml", contract("metric: rdma.bandwidth, min: 9000 Gb/s"))
    assert "Not checked: limits on RDMA" in sd("lint", name, status=0).stdout


def test_a_contract_that_does_not_load(sd):
    name = sd.write("c.yaml", contract(rdma("min: 390 Gb/s, max: 380 Gb/s"), cluster()))
    assert "c.yaml:4" in sd("lint", name, status=2).stderr
    assert "absent.yaml" in sd("lint", "absent.yaml", status=2).stderr


@pytest.mark.lengthy
def test_every_profile_is_clean(sd):
    listed = json.loads(sd("explain", "--json", status=0).stdout)["profiles"]
    fabric = "gpus_per_node: 8, rails: 8, nic: {rate: 400 Gb/s}"
    profiles = [(p["name"], fabric if p["kind"] in ("part", "fabric") else "") for p in listed]
    tiers = [
        f"{gpu}-sxm-{ports}x400g-ib" for gpu in ["h100", "h200", "b200"] for ports in [1, 4, 8]
    ]
    tiers += [B200, "b200-sxm-4x800g-ib", "mi300x-8x400g-roce", "a100-sxm-80gb-8x200g-ib"]
    for profile, more in profiles + [(tier, "") for tier in tiers]:
        for nodes in [1, 2, 32, 1024]:
            top = cluster(profile, nodes, more) + "\nworkload: {sharded: true}"
            text = contract("metric: gpu.count, each: node, min: 1", top)
            assert not found(sd, text), (profile, nodes)


def test_a_port_faster_than_the_gpus_pcie_link(sd):
    findings = found(sd, f"version: 1\n{cluster('h100-sxm-8x800g-ib')}\n")
    assert findings == {("rdma-write-gpu", "warning", "above-pcie")}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_every_example_is_clean(sd, path):
    assert "no mistake found" in sd("lint", path, status=0).stdout
    # One node has no RDMA to check, and lint rightly refuses that.
    least = 2 if "transport: rdma" in path.read_text() else 1
    for nodes in [n for n in [1, 2, 32, 1024] if n >= least]:
        assert not found(sd, re.sub(r'nodes: ".*"', f'nodes: "n[1-{nodes}]"', path.read_text()))


def test_the_sheet_fits_a_page_and_leaves_no_gate_out(sd):
    path = ROOT / "examples" / "seven-phases.yaml"
    lines = sd("lint", "--sheet", path, status=0).stdout.splitlines()
    assert len(lines) <= 66  # a printer's page
    assert max(map(len, lines)) <= 100
    assert [line[9] for line in lines if line.startswith("## Phase")] == list("1234567")
    at = lines.index("- GPUs: 256 x NVIDIA H100 80GB HBM3, in 32 nodes of 8")
    assert "memory host >= 380 Gb/s; write, memory gpu >= 360 Gb/s" in lines[at + 2]

    sheet = json.loads(sd("lint", "--sheet", "--json", path, status=0).stdout)["sheet"]
    assert (sheet["gpus"], sheet["rdma"]["ports_per_node"]) == (256, 8)
    floors = {each["where"]["memory"]: each["min"] for each in sheet["rdma"]["conditions"]}
    assert floors["gpu"] == {"value": 360, "unit": "Gb/s"}
    text = " ".join(" ".join(lines).split())
    for gate in sheet["criteria"]:
        by_op = gate.get("metric", "").startswith(("collective.", "rdma."))
        assert (gate["where"]["op"] if by_op else gate.get("statement", gate["gate"])) in text


def test_a_sheet_with_an_impossible_limit_says_so(sd):
    name = sd.write("c.yaml", contract(rdma("min: 500 Gb/s"), cluster()))
    result = sd("lint", "--sheet", name, status=1)
    assert result.stdout.startswith("# Acceptance criteria")
    assert "above the line rate" in result.stderr
