"""`demo`: the stages scheduler, contention, inference and drills."""

import json
import os
import re
import subprocess

import pytest

SERVICES = ("scheduler", "contention", "inference", "drills")
ALL = "--stages=" + ",".join(SERVICES)
# The stage that finds each kind, and exactly the gates that then fail.
FAULTS = {
    "open-gpus": ("scheduler", {"slurm-isolation"}),
    "half-gang": ("scheduler", {"slurm-gang", "slurm-gang-skew", "slurm-competing"}),
    "shared-rail": ("contention", {"collectives-kept", "storage-kept"}),
    "slow-tail": ("inference", {"first-token"}),
    "slow-reroute": ("drills", {"link.path-time"}),
    "silent-alarm": ("drills", {"link.alarm"}),
}


def in_state(verdict, state):
    return {gate["id"] for gate in verdict["gates"] if gate["state"] == state}


@pytest.mark.parametrize("nodes", [2, 9])
def test_a_healthy_site_passes_every_gate(sd, nodes):
    verdict = sd.verdict("demo", ALL, "--healthy", "--nodes", nodes, "--seed", nodes)
    assert verdict["verdict"] == "accept"
    assert in_state(verdict, "pass") == set(verdict["gate"])
    assert {"slurm-preemption", "storage-kept", "first-token", "link.path"} <= set(verdict["gate"])
    assert ("slurm-leaves" in verdict["gate"]) == (nodes > 8)
    assert verdict["findings"] == verdict["hints"] == []


@pytest.mark.parametrize("nodes", [17, 33, 130])
def test_jobs_get_the_fewest_leaves(sd, nodes):
    verdict = sd.verdict("demo", "--stages=scheduler", "--healthy", "--nodes", nodes)
    assert verdict["verdict"] == "accept"
    assert verdict["gate"]["slurm-leaves"]["results"] == 3


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_fails_its_gates_and_no_healthy_node(sd, kind):
    stage, gates = FAULTS[kind]
    result = sd("demo", "--json", "--stages", stage, "--fault", kind, "--nodes", 4, status=1)
    verdict = json.loads(result.stdout)
    (place,) = re.findall(rf"^  (\S+)  {kind} ", result.stderr, re.MULTILINE)
    assert in_state(verdict, "fail") == gates
    failures = [failure for gate in verdict["gates"] for failure in gate["failures"]]
    assert {failure["labels"].get("node", "(site)") for failure in failures} == {place}
    assert verdict["nodes_with_findings"] == []
    assert any("mlx5_0:1" in hint["text"] for hint in verdict["hints"]) == (kind == "shared-rail")


def test_a_leak_rejects_and_nothing_real_is_run(sd):
    for program in "simulated-site", "sbatch", "squeue", "sinfo", "scancel", "scontrol":
        script = sd.write(f"bin/{program}", f"#!/bin/sh\n: >'{sd.folder}/ran'\n")
        (sd.folder / script).chmod(0o755)
    env = {"PATH": f"{sd.folder / 'bin'}:{os.environ['PATH']}"}
    for _ in "first", "again":
        verdict = sd.verdict("demo", ALL, "--fault=tenant-leak", "--nodes=2", "--out=e", env=env)
        assert {"inference-isolated", "wrong-data:inference"} <= in_state(verdict, "fail")
        assert "link.rollback" in in_state(verdict, "pass")
        assert verdict["nodes_with_findings"] == verdict["notes"] == []
    assert "rollback: simulated-site" in (sd.folder / "e/contract.yaml").read_text()
    assert not (sd.folder / "ran").exists()
    assert not list(sd.folder.glob("e/.drill*"))


def test_a_node_that_is_left_out_fails_no_service(sd):
    options = ["--stages=node," + ",".join(SERVICES), "--nodes=3", "--fault=unreachable"]
    page = sd("demo", "--out=e", *options, status=4).stdout
    assert "\nFAIL" not in page
    assert "slurm-gang," in page  # in one list of the gates that the node holds
    assert "collectives-kept," in page
    assert not re.search(r"^NOT TESTED  (slurm|contention)-", page, re.MULTILINE)
    sections = json.loads(sd("report", "e", "--format=json").stdout)["report"]["sections"]
    (groups,) = (each["blocks"][0]["groups"] for each in sections if each["anchor"] == "map")
    assert [tile["mark"] for group in groups for tile in group["tiles"]].count("pass") == 2


def test_the_folder_is_reported_signed_and_exported(sd):
    sd("demo", ALL, "--fault=half-gang", "--nodes=2", "--out=e", status=1)
    page = (sd.folder / "e/report.html").read_text()
    assert {name.title() for name in SERVICES} <= set(re.findall(r"<h2[^>]*>(\w+)", page))
    subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-fkey"], cwd=sd.folder, check=True)
    sd.write("signers", "buyer " + (sd.folder / "key.pub").read_text())
    signer = ["--key=key", "--as=buyer"]
    sd("sign", "e", *signer, status=0)
    sd("export", "--public", "e", "--out=p.tar.gz", "--aliases=t.csv", *signer, status=0)
    for package in "e", "p.tar.gz":
        result = sd("verify", package, "--allowed-signers=signers", "--json", status=0)
        assert json.loads(result.stdout)["recomputation"]["state"] == "agrees"
    own, public = sd.judge("e"), sd.judge("p.tar.gz")
    assert all(in_state(public, state) == in_state(own, state) for state in ("pass", "fail"))
