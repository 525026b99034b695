"""`demo`: the faults that only phase 6 finds."""

import json
import re

import pytest


def campaign(sd, kind, nodes=2):
    """The verdict's failures by gate, the verdict, and the planted node with its rank."""
    options = ["--stages", "train", "--nodes", nodes, "--seed", len(kind), "--fault", kind]
    result = sd("demo", "--json", *options, status=1)
    verdict = json.loads(result.stdout)
    node, gpu = re.search(r"^  (sim\d+)  \S+ +(?:GPU (\d))?", result.stderr, re.MULTILINE).groups()
    failures = {gate["id"]: gate["failures"] for gate in verdict["gates"] if gate["failures"]}
    assert {file["use"] for file in verdict["files"]} == {"used"}
    return failures, verdict, node, 8 * (int(node[3:]) - 1) + int(gpu or 0)


def places(failures):
    return {(failure["labels"]["node"], failure["labels"]["rank"]) for failure in failures}


def test_a_slow_rank_is_named(sd):
    failures, verdict, node, rank = campaign(sd, "slow-rank")
    assert set(failures) == {"train-ranks", "training-mfu"}
    assert places(failures["train-ranks"]) == {(node, rank)}
    assert verdict["nodes_with_findings"] == [node]


def test_a_slow_mount_shows_in_the_ranks_of_its_node(sd):
    failures, verdict, node, first = campaign(sd, "slow-mount")
    assert places(failures["train-input"]) == {(node, first + gpu) for gpu in range(8)}
    assert "train-ranks" not in failures
    assert verdict["nodes_with_findings"] == [node]


def test_a_rank_that_dies_is_laid_on_its_node(sd):
    _, verdict, node, rank = campaign(sd, "rank-dies", 3)
    (finding,) = verdict["findings"]
    assert finding["text"] == f"rank {rank} on {node} was ended by signal 11"
    assert verdict["nodes_with_findings"] == [node]


def test_a_corrupt_shard_is_laid_on_no_node(sd):
    _, verdict, _, rank = campaign(sd, "corrupt-shard", 3)
    (finding,) = verdict["findings"]
    assert finding["part"] == "storage"
    assert f"shard-{rank:05}.bin" in finding["text"]
    assert verdict["nodes_with_findings"] == []


def test_a_checkpoint_without_its_optimizer_is_caught_twice(sd):
    failures, *_ = campaign(sd, "no-optimizer")
    assert set(failures) == {"checkpoint-state", "checkpoint-loss"}
    assert {failure["labels"]["part"] for failure in failures["checkpoint-state"]} == {"optimizer"}


@pytest.mark.lengthy
def test_no_earlier_stage_sees_the_faults_of_training(sd):
    faults = ["--fault", "slow-rank", "--fault", "slow-mount"]
    verdict = sd.verdict("demo", "--nodes", 4, "--soak=2h", *faults)
    failed = {gate["id"] for gate in verdict["gates"] if gate["state"] == "fail"}
    assert failed >= {"train-ranks", "train-input"}
    assert all(gate.startswith("train") for gate in failed)
