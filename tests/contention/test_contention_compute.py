"""The loads `compute` and `all`, on made-up output."""

import json

import pytest

from made_up_rounds import NODES, burn, collective, judged, load, watches

KEPT = {"id": "kept", "metric": "contention.compute_kept", "min": "40%"}
SHARED = [300, 300, *[150] * 10, 300, 300]


def round_of(sd, name="compute", gates=(KEPT,), b=None, b_alone=None):
    def members(at, first, second, gbytes):
        paths = ("write", "read") if name == "all" else ()
        files = [load(node, at, gbytes, path) for path in paths for node in NODES]
        return [*files, burn("a", at, first), second or burn("b", at, first), *watches(at + 2)]

    job = collective(40, 60)
    for line in job["lines"]:
        line |= {"busy_mib": 1500} if "uuid" in line else {}
    alone = members(18, [300] * 14, b_alone, [4] * 14)
    together = [*members(38, SHARED, b, [2] * 14), job]
    return judged(sd, list(gates), {"loads": [name]}, alone=alone, together=together)


@pytest.mark.parametrize("name", ["compute", "all"])
def test_it_is_a_condition_of_its_own_and_paired_with_its_twin(sd, name):
    verdict = round_of(sd, name)
    worst = verdict["gate"]["kept"]["worst"]
    assert (verdict["verdict"], verdict["nodes_with_findings"]) == ("accept", [])
    assert (worst["value"], worst["labels"]["load"]) == (pytest.approx(50), name)
    assert "others held" not in json.dumps(verdict["findings"])
    sd("report", "ev")
    assert "660 of 1319 TFLOP/s" in (sd.folder / "ev/report.html").read_text()


def test_it_meets_no_gate_of_the_node_stage(sd):
    verdict = round_of(sd, gates=[{"id": "rate", "metric": "burn.rate", "min": "1 TFLOP/s"}])
    assert verdict["gate"]["rate"]["state"] == "not-tested"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"b": burn("b", 43, [150] * 10)}, "compute load on b is not shown"),
        ({"b": burn("a", 38, SHARED)}, "compute load on b is not shown"),
        ({"b": burn("b", 38, SHARED, second_gpu={"skipped": "MIG"})}, "GPU 1 has no load"),
        ({"b_alone": burn("b", 18, [300] * 5)}, "the load's twin does not count"),
    ],
)
def test_a_gpu_without_its_load_holds(sd, changes, reason):
    verdict = round_of(sd, **changes)
    assert verdict["verdict"] == "hold"
    assert reason in verdict["gate"]["contention-compute-tested"]["reasons"][0]["reason"]


@pytest.mark.parametrize(("key", "at"), [("b", 38), ("b_alone", 18)])
def test_a_wrong_product_rejects(sd, key, at):
    assert round_of(sd, **{key: burn("b", at, SHARED, wrong=1)})["verdict"] == "reject"
