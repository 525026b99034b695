"""`demo`: whole campaigns on the simulated cluster, held against the faults that it planted."""

import csv
import json
import re

import pytest

# The gate that must fail for each kind of fault; None where the node gives no result at all.
GATES = {
    "gpu-lost": "gpu-count",
    "ecc-errors": "ecc-uncorrected",
    "remap-pending": "remap-pending",
    "power-brake": "gpu-slowdown",
    "narrow-pcie": "pcie-width",
    "dead-port": "active-ports",
    "odd-driver": "same-driver",
    "odd-bios": "drift",
    "nvlink-down": "gpu-links",
    "acs-on": "acs",
    "xid": "xid",
    "overheats": "burn-slowdown",
    "miscomputes": "wrong-data:burn",
    "bad-memory": "wrong-data:vram",
    "slow-pcie": "pcie-generation",
    "slow-port": "rdma-write-host",
    "mute-port": "rdma-write-host",
    "flapping-port": "link-stays-up",
    "weak-uplink": "rdma-write-host",
    "weak-nvswitch": "allreduce-node",
    "nvls-off": "allreduce-node",
    "socket-fallback": "allreduce-2node",
    "no-gpudirect": "allreduce-2node",
    "straggler": "allreduce-all",
    "unreachable": None,
    "hang": None,
}
# The fewest nodes among which a kind is planted.
FEWEST = {"odd-driver": 3, "odd-bios": 3, "weak-uplink": 24}
FEWEST |= dict.fromkeys(("slow-port", "mute-port", "flapping-port", "straggler"), 16)
FEWEST |= dict.fromkeys(("socket-fallback", "no-gpudirect"), 8)
HINTS = {
    "weak-nvswitch": "about half",
    "nvls-off": "NVLS is off",
    "socket-fallback": "falls back to TCP",
    "no-gpudirect": "without GPUDirect",
}
NEED_A_DUMP = {"cable-width", "cable-speed", "leaf-uplinks"}
NEED_A_BASELINE = {"train-loss-band"}
NO_TRAINING = "--stages=1,2,3,4,5"
OWN_CONTRACT = "{version: 1, cluster: {profile: health, nodes: localhost}}"
TABLE = "metric,value,unit,node\ngpu.count,8,count,localhost\n"


def planted(text):
    """{node: (kind, description)}"""
    rows = re.findall(r"^  (sim\d+)  (\S+) +(.+)$", text.partition("\nPlanted in")[2], re.MULTILINE)
    return {node: (kind, description) for node, kind, description in rows}


def is_comparison(gate):
    return gate["id"].startswith(("same-", "drift"))


def kinds_among(nodes):
    return {kind for kind in GATES if nodes >= FEWEST.get(kind, 2)}


def on_paths(faults):
    """The suspects that these faults must give."""
    expected = set()
    for node, (kind, text) in faults.items():
        if GATES[kind] == "rdma-write-host":
            rail = int(re.search(r"rail (\d)", text)[1])
            leaf = re.search(r"leaf\d+", text)
            expected.add(("uplink", leaf[0], rail) if leaf else ("port", node, rail))
    return expected


def check_collectives(verdict, faults):
    """A slow collective is laid on no healthy node, and each of these faults on its own."""
    named = set(verdict["nodes_with_findings"])
    assert named <= set(faults) or verdict["node_count"] == 2
    hunted = {note["nodes"][0] for note in verdict["notes"] if "the hunt found" in note["text"]}
    for node, (kind, _) in faults.items():
        if kind in HINTS:
            assert any(node in h["nodes"] and HINTS[kind] in h["text"] for h in verdict["hints"])
        assert kind != "straggler" or node in hunted
        assert kind == "weak-uplink" or node in named


def check_campaign(sd, nodes, seed, *kinds):
    """Exactly the planted faults are named. Returns their kinds."""
    named = [f"--fault={kind}" for kind in kinds]
    result = sd("demo", "--json", NO_TRAINING, "--nodes", nodes, "--seed", seed, *named)
    verdict, faults = json.loads(result.stdout), planted(result.stderr)
    gates = {gate["id"]: gate for gate in verdict["gates"]}
    check_collectives(verdict, faults)
    in_collectives = {n for n, (kind, _) in faults.items() if "allreduce" in (GATES[kind] or "")}
    # Of two nodes, neither is the odd one; and one that is left alone has no like to match.
    judged = [gate for gate in gates.values() if nodes > 2 or not is_comparison(gate)]
    # A path fails at both its ends, and a node that is left alone has none.
    of_paths = ("rdma-write", "link-") if nodes == 2 else "rdma-write"
    judged = [gate for gate in judged if not gate["id"].startswith(of_paths)]
    judged = [gate for gate in judged if not gate.get("metric", "").startswith("collective.")]
    failures = [failure for gate in judged for failure in gate["failures"]]
    held = {member.split()[0] for gate in judged for member in gate["missing"]}
    held |= {node for gate in judged for why in gate["reasons"] for node in why.get("nodes", [])}
    in_fabric = {node for node, (kind, _) in faults.items() if GATES[kind] == "rdma-write-host"}
    measured = (
        {node for node, (kind, _) in faults.items() if GATES[kind]} - in_fabric - in_collectives
    )
    suspects = verdict["suspects"]

    assert verdict["simulated"]
    assert len(faults) == min(len(kinds or kinds_among(nodes)), nodes // 4 + 1)
    assert {(s["kind"], s.get("node", s.get("leaf")), s["rail"]) for s in suspects} == on_paths(
        faults
    )
    assert all(suspect["confirmed"] for suspect in suspects)
    assert (gates["rdma-write-host"]["state"] == "fail") == bool(in_fabric)
    critical = [node for node in measured | in_fabric if faults[node][0] != "odd-bios"]
    # With another node left out, a straggler's runs are no longer those of `ranks: all`.
    critical += [n for n in in_collectives if faults[n][0] != "straggler" or len(faults) == 1]
    assert (verdict["verdict"], result.returncode) == (("reject", 1) if critical else ("hold", 4))
    assert {failure["labels"]["node"] for failure in failures} == measured
    assert held | measured | in_fabric | in_collectives == set(faults)
    for node in measured:
        kind, description = faults[node]
        failed = [failure["labels"] for failure in gates[GATES[kind]]["failures"]]
        (labels,) = (each for each in failed if each["node"] == node)
        assert "gpu" not in labels or description.startswith(f"GPU {labels['gpu']} ")
    return {kind for kind, _ in faults.values()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def raw_output(folder):
    logs = folder.glob("node/*/raw/*.log")
    return {log.name: re.sub(r'"time": "[^"]+"', "", log.read_text()) for log in logs}


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.lengthy
def test_each_fault_is_found_alone(sd, kind):
    nodes = FEWEST.get(kind, 2 + len(kind) % 2)
    assert check_campaign(sd, nodes, len(kind), kind) == {kind}


@pytest.mark.parametrize("nodes", [4, 5, 7, 9, 18])
@pytest.mark.lengthy
def test_faults_are_found_together(sd, nodes):
    check_campaign(sd, nodes, 100 * nodes)


@pytest.mark.lengthy
def test_all_faults_are_found_in_one_campaign(sd):
    assert check_campaign(sd, 4 * len(GATES) - 4, 1) == set(GATES)


@pytest.mark.parametrize("nodes", [2, 3, 9])
def test_a_healthy_cluster_is_accepted(sd, nodes):
    verdict = sd.verdict("demo", "--healthy", "--soak=2h", "--nodes", nodes, "--seed", nodes)
    assert verdict["verdict"] == "accept"
    assert verdict["findings"] == verdict["notes"] == []
    assert (
        verdict["gate"]["ecc-uncorrected"]["results"] == 4 * 8 * nodes + 2 * 8
    )  # before and after the load, before the fabric's tests, after each drill, and with the soak
    assert verdict["gate"]["rdma-write-gpu"]["results"] >= 4 * nodes
    assert verdict["suspects"] == []
    assert verdict["gate"]["ecc-uncorrected"]["origins"] == ["simulated"]
    untested = {gate["id"] for gate in verdict["gates"] if gate["state"] != "pass"}
    assert untested == NEED_A_DUMP | NEED_A_BASELINE
    assert verdict["gate"]["train-ranks"]["results"] == 2 * 8 * nodes  # in two tiers
    assert not verdict["excluded"]


@pytest.mark.parametrize("nodes", [2, 40])
def test_a_slow_writer_is_named(sd, nodes):
    result = sd("demo", "--json", "--stages=storage", "--nodes", nodes, status=1)
    verdict, faults = json.loads(result.stdout), planted(result.stderr)
    assert [kind for kind, _ in faults.values()] == ["slow-writer"]
    assert verdict["nodes_with_findings"] == list(faults)
    unmet = {gate["id"] for gate in verdict["gates"] if gate["state"] != "pass"}
    assert unmet == {"storage-slow-writer", "storage-checkpoint"}


@pytest.mark.parametrize("nodes", [2, 5])
def test_a_corrupt_storage_blames_no_node(sd, nodes):
    verdict = sd.verdict("demo", "--stages=storage", "--fault=corrupt-storage", "--nodes", nodes)
    assert verdict["gate"]["storage-intact"]["state"] == "fail"
    assert [finding["part"] for finding in verdict["findings"]] == ["storage"]
    assert verdict["nodes_with_findings"] == []


@pytest.mark.lengthy
def test_people_see_the_verdict_and_then_the_faults(sd):
    faulty, healthy = sd("demo", status=1), sd("demo", "--healthy", "--nodes", 2, status=0)
    assert faulty.stdout.startswith("REJECT (SIMULATED)")
    faults = planted(faulty.stdout)
    assert len(faults) == 15
    for gate, kind in ("train-ranks", "slow-rank"), ("train-input", "slow-mount"):
        (node,) = re.findall(rf"^FAIL  {gate}: .*\n.* node=(\w+)", faulty.stdout, re.MULTILINE)
        assert faults[node][0] == kind
    assert faulty.stdout.count("\nNOT TESTED") < 7  # not one for each gate that a lost node holds
    assert healthy.stdout.startswith("ACCEPT (SIMULATED)")
    assert "No fault was planted" in healthy.stdout
    assert len(list(sd.folder.glob("demo-*/journal.jsonl"))) == 2


@pytest.mark.lengthy
def test_the_seed_fixes_the_raw_output(sd):
    for name, seed in ("a", 5), ("b", 5), ("c", 6):
        sd("demo", "--stages", "node", "--out", name, "--nodes", 6, "--seed", seed)
    first, again, other = (raw_output(sd.folder / name) for name in "abc")
    assert len(first) >= 5
    assert first == again
    assert all(text != other.get(name) for name, text in first.items())


@pytest.mark.parametrize("options", [[], ["--healthy"]])
@pytest.mark.lengthy
def test_judge_recomputes_the_verdict(sd, options):
    verdict = sd.verdict("demo", "--out", "e", "--nodes", 9, "--soak=2h", *options)
    assert sd.judge("e", "--at", verdict["date"]) == verdict
    assert "(SIMULATED)" in sd("judge", "e").stdout.splitlines()[0]


@pytest.mark.lengthy
def test_the_folder_does_not_hold_the_list_of_faults(sd):
    faults = planted(sd("demo", NO_TRAINING, "--out", "e", "--nodes", 9).stdout)
    stored = b"".join(contents(sd.folder / "e").values()).decode()
    assert [kind for kind, text in faults.values() if text in stored] == []


def test_real_evidence_is_kept_out_of_a_simulated_folder(sd):
    sd("demo", "--stages", "node", "--out", "e", "--nodes", 2, "--healthy", status=0)
    before = contents(sd.folder / "e")
    contract, table = sd.write("own.yaml", OWN_CONTRACT), sd.write("own.csv", TABLE)
    assert "never mix" in sd("import", "e", table, status=2).stderr
    assert "never mix" in sd("run", "--out", "e", "--contract", contract, status=2).stderr
    assert contents(sd.folder / "e") == before


def test_the_demo_is_kept_out_of_a_real_folder(sd):
    sd("import", "e", "--contract", sd.write("own.yaml", OWN_CONTRACT), sd.write("own.csv", TABLE))
    before = contents(sd.folder / "e")
    assert "never mix" in sd("demo", "--out", "e", status=2).stderr
    assert contents(sd.folder / "e") == before


@pytest.mark.lengthy
def test_a_folder_holds_one_simulated_cluster(sd):
    demo = ["demo", "--out", "e", NO_TRAINING]
    first = sd.verdict(*demo, "--nodes", 6)
    before = contents(sd.folder / "e")
    for options in ["--nodes", 7], ["--nodes", 6, "--seed", 2], ["--nodes", 6, "--healthy"]:
        assert "another simulated" in sd(*demo, *options, status=2).stderr
    assert "another simulated" in sd("demo", "--out", "e", "--nodes", 6, status=2).stderr
    assert contents(sd.folder / "e") == before
    assert sd.verdict(*demo, "--nodes", 6)["verdict"] == first["verdict"]


@pytest.mark.parametrize(
    "words",
    [
        "--nodes 1",
        "--nodes 4097",
        "--nodes 2.5",
        "--nodes gpu[1-4]",
        "--nodes",
        "--seed -1",
        "--seed x",
        "--seed 99999999999999999999",
        "--healthy=yes",
        "--fault stragler",
        "--fault straggler --nodes 8",
        "--fault xid --fault xid",
        "--fault xid --fault hang --nodes 3",
        "--fault xid --healthy",
        "--stages trian",
        "--stages node --fault half-gang",
        "--stages node --soak 2h",
        "--soak 1h",
        "--soak 721h",
        "--stages=",
        "--stages node --fault slow-rank",
        "--launcher local",
        "node",
    ],
)
def test_bad_options_write_nothing(sd, words):
    result = sd("demo", *words.split(), status=2)
    assert result.stderr
    assert not result.stdout
    assert not list(sd.folder.iterdir())


def test_raw_output_taken_out_of_its_folder_is_still_no_evidence(sd):
    sd("demo", "--stages", "node", "--healthy", "--nodes", "2", "--out", "h", status=0)
    [raw] = sd.folder.glob("h/node/*/raw")
    raw.rename(sd.folder / "logs")
    for command in (["judge"], ["import", "real"]):
        result = sd(*command, "--contract", "h/contract.yaml", "logs", status=2)
        assert "comes from a simulation" in result.stderr


def test_the_report_names_no_healthy_node_and_cites_a_hang_once(sd):
    faults = ["--fault", "hang", "--fault", "xid"]
    page = sd("demo", NO_TRAINING, "--out", "ev", "--nodes", 5, *faults, status=1).stdout
    verdict, planted = page.split("Planted in the simulated cluster")
    hung = next(line.split()[0] for line in planted.splitlines() if " hang " in line)
    places = [line for line in verdict.splitlines() if "node=" in line and "peer=" not in line]
    assert {line.split("node=")[1][:6] for line in places} <= {
        line.split()[0] for line in planted.splitlines()[1:]
    }
    assert verdict.count(f"raw/{hung}.log:1\n") == 1


def test_a_count_cites_a_line_that_shows_what_was_counted(sd):
    sd("demo", "--out", "e", "--nodes", 2, "--healthy", "--stages", "node")
    [table] = sd.folder.glob("e/node/*/metrics.csv")
    shown = {"gpu.count": '"count"', "gpu.pci_count": "/pci/", "port.active_count": "/infiniband/"}
    sources = {
        row["metric"]: row["source"] for row in csv.DictReader(table.read_text().splitlines())
    }
    for metric, text in shown.items():
        file, line = sources[metric].rsplit(":", 1)
        assert text in (sd.folder / "e" / file).read_text().splitlines()[int(line) - 1]
