"""What a terminal says at the places where the guides' readers would stumble."""

import json

import pytest

from conftest import ROOT
from fakes import nvml

NO_GPU = "this machine shows no NVIDIA GPU"


def contract(sd, gates, top=""):
    return sd.write("c.yaml", f"version: 1\n{top}\ngates: [{gates}]\n")


@pytest.mark.parametrize(
    ("seconds", "shown"), [(36, "36 s"), (1800, "30 min"), (0, "0 h"), (5400, "1.5 h")]
)
def test_a_short_duration_is_not_in_hours_but_in_json(sd, seconds, shown):
    gates = "{id: long, metric: soak.duration, min: 2 h}, "
    gates += "{id: short, metric: soak.duration, min: 120 s}"
    table = sd.write("m.csv", f"metric,value,unit\nsoak.duration,{seconds},s\n")
    args = ["--contract", contract(sd, gates), table]
    output = sd("judge", *args, status=1).stdout
    assert f"measured  {shown} (imported)" in output and "at least 120 s" in output
    for failure in sd.judge(*args)["gate"]["short"]["failures"]:
        assert (failure["value"], failure["unit"]) == (pytest.approx(seconds / 3600), "h")
        assert failure["limit_text"] == "at least 0.0333333 h"


@pytest.mark.parametrize(("metric", "is_listed"), [("memory.total", False), ("gpu.count", True)])
def test_a_lack_of_gpus_matters_only_where_some_are_expected(sd, metric, is_listed):
    limit = "1" if is_listed else "1 MB"
    name = contract(sd, f"{{id: g, metric: {metric}, min: {limit}}}")
    verdict = sd.verdict("run", "node", "--contract", name, "--out", "e", env=nvml(gpus=0))
    texts = [finding["text"] for finding in verdict["findings"]]
    if any("the PCI bus has" in text for text in texts):
        pytest.skip("this machine has GPUs")
    assert (NO_GPU in texts) == is_listed


def test_status_names_a_stage_that_was_closed(sd):
    gates = "{id: a, metric: memory.total, min: 1 MB}, {id: b, metric: rdma.bandwidth, min: 1 Gb/s}"
    name = contract(sd, gates, "cluster: {nodes: localhost}")
    assert "is closed" in sd("run", "rdma", "--contract", name, "--out", "e", status=4).stderr
    now = json.loads(sd("status", "--json", "e").stdout)
    assert (now["state"], now["not_run"]) == ("blocked", ["rdma"])
    assert "not run     rdma" in sd("status", "--watch", "e", status=0).stdout
    sd("run", "node", "--out", "e", status=4)
    now = json.loads(sd("status", "--json", "e").stdout)
    assert (now["state"], now["not_run"]) == ("finished", [])


def test_a_stage_without_its_section_is_not_the_first_advice(sd):
    name = contract(sd, "{id: g, metric: train.throughput, min: 1 tokens/s}")
    table = sd.write("m.csv", "metric,value,unit\nsite.fans,8,\n")
    output = sd("judge", "--contract", name, table, status=4).stdout
    assert "get it    from logs; or, once the contract has a section `train`: " in output


def test_a_loose_baseline_that_lacks_a_label_points_to_import(sd):
    gate = "{id: g, metric: train.throughput, where: {nodes: 2}, min: 95%, of: baseline}"
    logs = ROOT / "examples/providers"
    args = ["--label-from", "{nodes}-nodes.log", "--baseline", logs / "incumbent"]
    output = sd("judge", "--contract", contract(sd, gate), *args, logs / "candidate", status=4)
    assert "`shakedown import --baseline`" in output.stdout


def test_the_doctor_prescribes_only_for_the_contracts_stages(sd):
    name = contract(sd, "{id: g, metric: memory.total, min: 1 MB}", "cluster: {nodes: localhost}")
    output = sd("doctor", "--contract", name, status=0, env=nvml()).stdout
    assert "Ready: " in output and "To get what is missing" not in output
