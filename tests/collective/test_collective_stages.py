"""The stages intranode, pairs and scale, through real agents and our probe, on the fake NCCL."""

import json
import re

import pytest

from collective_jobs import nccl

HEAD = """version: 1
cluster: {nodes: "%s", gpus_per_node: 2, fabric: {coverage: smoke}}
collectives: {smallest: 1 KiB, largest: 1 KiB, warmup: 0, iterations: 2, wait: 60 s}
"""
GATE = "  - {id: %s, metric: collective.busbw, each: node, min: 1 B/s%s,\n"
WHERE = "     where: {op: all_reduce, ranks: %s, size: 1 KiB}}\n"


def run(sd, nodes, gates, *options, top="", more="", **settings):
    text = HEAD % nodes + top + "\ngates:\n"
    text += "".join(GATE % (name, more) + WHERE % ranks for name, ranks in gates.items())
    here = [] if nodes == "localhost" else ["--rehearse"]
    options = ["--contract", sd.write("c.yaml", text), "--out", "e", *here, *options]
    (sd.folder / "fake").mkdir(exist_ok=True)
    return sd.verdict("run", *options, env=nccl(sd.folder / "fake", **settings))


def test_one_node_is_accepted_and_judged_again(sd):
    verdict = run(sd, "localhost", {"g": 2}, more=", transport: local, repeats: 3")
    assert (verdict["verdict"], verdict["gate"]["g"]["results"]) == ("accept", 3)
    assert sd.judge("e", "--at", verdict["date"]) == verdict
    [table] = sd.folder.glob("e/intranode/*/metrics.csv")
    assert all(op in table.read_text() for op in ("all_gather", "alltoall", "collective.startup"))


def test_our_own_log_is_no_rerun_when_it_is_imported(sd):
    run(sd, "localhost", {"g": 2})
    [log] = sd.folder.glob("e/intranode/*/raw/*.log")
    sd("note", "e", "--repair", "--as", "provider", "a new board", status=0)
    sd("import", "e", sd.write("again.log", log.read_bytes()), status=0)
    assert sd.judge("e")["verdict"] == "hold"


def test_a_node_with_too_few_gpus_holds(sd):
    verdict = run(sd, "localhost", {"g": 2}, gpus=1)
    assert (verdict["verdict"], len(verdict["findings"])) == ("hold", 1)
    assert "GPU" in verdict["gate"]["g"]["reasons"][0]["reason"]
    assert run(sd, "localhost", {"g": 2}, gpus=1)["findings"] == verdict["findings"]


@pytest.mark.parametrize(("more", "expected"), [("", "accept"), (", transport: rdma", "reject")])
def test_sockets_are_rejected_where_rdma_is_asked(sd, more, expected):
    verdict = run(sd, "n[1-2]", {"pair": 4, "whole": "all"}, more=more)
    assert verdict["verdict"] == expected
    assert {f["value"] for f in verdict["gate"]["pair"]["failures"]} <= {"socket"}


def test_wrong_data_takes_its_node_out_before_the_next_stage(sd):
    gates = {"inside": 2, "whole": "all"}
    verdict = run(sd, "n[1-3]", gates, fault="omit", fault_nodes="n2", fault_call=0)
    assert (verdict["verdict"], verdict["nodes_with_findings"]) == ("reject", ["n2"])
    assert verdict["gate"]["wrong-data:collective"]["state"] == "fail"
    assert {log.stem for log in sd.folder.glob("e/scale/*/raw/*")} == {"n1", "n3"}


@pytest.mark.parametrize(("spares", "expected"), [(0, "reject"), (1, "accept")])
def test_the_hunt_finds_a_node_whose_ranks_die(sd, spares, expected):
    top = f"spares: {spares}"
    verdict = run(sd, "n[1-6]", {"g": "all"}, top=top, fault="die", fault_nodes="n4")
    assert (verdict["verdict"], verdict["nodes_with_findings"]) == (expected, ["n4"])
    assert verdict["spared"] == ["n4"] * spares
    hunt, exclusion = verdict["notes"]
    assert (exclusion["kind"], exclusion["nodes"]) == ("leave-out", ["n4"])
    log = (sd.folder / "e/inputs" / hunt["attachment_sha256"]).read_text()
    assert "round 2" in log
    assert "bad: n4" in log


def hunt_log(sd, gate, cluster=""):
    text = HEAD.replace("fabric:", cluster + "fabric:") % "n[1-4]"
    text += f"gates: [{{id: g, {gate}, where: {{ranks: all}}}}]\n"
    options = ["--contract", sd.write("c.yaml", text), "--out", "e", "--rehearse"]
    (sd.folder / "fake").mkdir()
    verdict = sd.verdict("run", *options, env=nccl(sd.folder / "fake"))
    assert (verdict["verdict"], verdict["nodes_with_findings"]) == ("reject", [])
    return (sd.folder / "e/inputs" / verdict["notes"][0]["attachment_sha256"]).read_text()


def test_a_hunt_can_follow_a_figure_that_has_no_size(sd):
    assert "on collective.startup" in hunt_log(sd, "metric: collective.startup, max: 1 us")


def test_a_hunt_asks_less_of_a_group_across_nvlink_domains(sd):
    log = hunt_log(sd, "metric: collective.busbw, min: 600 GB/s", "nodes_per_domain: 3, ")
    assert re.search(r"n\[1-2\] .* limit of 600 ", log)
    assert re.search(r"n\[3-4\] .* limit of 200 ", log)


def test_an_override_on_the_nodes_holds_until_it_is_repaired(sd, monkeypatch):
    monkeypatch.setenv("NCCL_P2P_DISABLE", "1")
    assert run(sd, "localhost", {"g": 2})["verdict"] == "hold"
    monkeypatch.delenv("NCCL_P2P_DISABLE")
    assert "P2P_DISABLE" in run(sd, "localhost", {"g": 2})["gate"]["g"]["reasons"][0]["reason"]
    sd("note", "e", "--repair", "Removed it", status=0)
    assert run(sd, "localhost", {"g": 2})["verdict"] == "accept"


def test_a_run_goes_on_after_its_budget_ran_out(sd):
    assert run(sd, "n[1-2]", {"g": "all"}, "--budget", "5s")["verdict"] == "hold"
    assert run(sd, "n[1-2]", {"g": "all"})["verdict"] == "accept"
    entries = map(json.loads, (sd.folder / "e/journal.jsonl").read_text().splitlines())
    assert not any(entry.get("kind") == "leave-out" for entry in entries)
