"""The trade's worked figures."""

import json

import pytest

ASYNC = "checkpoint --pause 2s --drain 40s --commit 3s"
POLICY = f"{ASYNC} --max-age 150s --max-pause 2%"
RESTORE = "checkpoint --size 80GB --restart 20s --max-restore 45s"


@pytest.mark.parametrize(
    ("line", "status", "expected"),
    [
        (
            "scaling --base-nodes 2 --base-rate 100000 --nodes 8 --rate 360000",
            0,
            {"efficiency_pct": 90},
        ),
        (
            "scaling --base-nodes 1 --base-rate 8Gb/s --nodes 2 --rate 1GB/s",
            0,
            {"efficiency_pct": 50},
        ),
        ("checkpoint --pause 90s --interval 28.5min", 0, {"pause_pct": 5}),
        (
            "busbw --op all_reduce --size 1GiB --time 50ms --ranks 256",
            0,
            {"factor": 1.9921875, "algbw_gbyte_s": 21.475, "busbw_gbyte_s": 42.782},
        ),
        ("busbw --op all-gather --size 1GB --time 1s --ranks 8", 0, {"busbw_gbyte_s": 0.875}),
        ("busbw --op sendrecv --size 1GB --time 1s --ranks 8", 0, {"factor": 1}),
        (
            "busbw --ranks 72 --busbw 928GB/s --link-rate 900GB/s",
            0,
            {"above_link_rate": True, "offload": "inferred"},
        ),
        ("busbw --ranks 72 --busbw 900GB/s --link-rate 7200Gb/s", 0, {"above_link_rate": False}),
        (
            "coverage --nodes 32 --gpus 8 --rails 8",
            0,
            {"gpus": 256, "local_pairs": 1792, "node_pairs": 496, "rounds": 31, "smoke_cases": 128},
        ),
        ("coverage --nodes 5 --gpus 1 --rails 1", 0, {"rounds": 5, "smoke_cases": 3}),
        ("coverage --cases 12 --repeats 3 --slot 5min", 0, {"runs": 36, "serial_min": 180}),
        (f"{ASYNC} --size 80GB", 0, {"drain_gbyte_s": 2, "lag_s": 45}),
        (f"{ASYNC} --period 120s --max-age 150s --failure-at 130s", 1, {"age_at_failure_s": 130}),
        (f"{ASYNC} --period 120s --failure-at 164.9s", 0, {"age_at_failure_s": 164.9}),
        (f"{ASYNC} --period 120s --failure-at 165s", 0, {"age_at_failure_s": 45}),
        (f"{ASYNC} --period 45s", 1, {"keeps_up": False}),
        (f"{POLICY} --period 99s", 1, {"pause_holds": False, "age_holds": True}),
        (f"{POLICY} --period 100s", 0, {"shortest_period_s": 100, "longest_period_s": 105}),
        (f"{POLICY} --period 105s", 0, {"age_margin_s": 0}),
        (f"{POLICY} --period 106s", 1, {"pause_holds": True, "age_holds": False}),
        (f"{ASYNC} --max-age 140s --max-pause 2%", 1, {"any_period_holds": False}),
        (f"{RESTORE} --reload 20s", 0, {"reload_gbyte_s": 4}),
        (f"{RESTORE} --reload 25s", 0, {"restore_s": 45}),
        (f"{RESTORE} --reload 26s", 1, {"restore_holds": False}),
        ("checkpoint --parameters 7e9", 0, {"size_gbyte": 98}),
        ("mtbf --mtbf 7d --window 48h", 0, {"probability": 0.7515}),
        (
            "goodput --window 100h --unscheduled 2h --lost 8h --mfu 41%",
            0,
            {"provider_pct": 90, "productivity_pct": 0.41 * 90},
        ),
    ],
)
def test_worked_figure(sd, line, status, expected):
    result = json.loads(sd("calc", *line.split(), "--json", status=status).stdout)
    assert {key: result[key] for key in expected} == pytest.approx(expected, rel=5e-5)
    assert result["origin"] == "calculated"
    assert "calculated" in sd("calc", *line.split(), status=status).stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("busbw --size 1GiB --ranks 8", "--time"),
        ("busbw --size 1GiB --time 5 --ranks 8", "not a time"),
        ("busbw --size 1GiB --time 1s --ranks 2.5", "whole number"),
        ("busbw --size 1GiB --time 1s --ranks 2 --op allthings", "collective"),
        ("mtbf --mtbf 7d --window 1h --pause 1s", "no part"),
        ("checkpoint --period 100s --max-age 150s", "--pause"),
        ("checkpoint --pause 1s --period 0s", "above zero"),
        ("goodput --window 1h --lost 2h", "more time"),
        ("bandwidth", "busbw"),
    ],
)
def test_bad_input_names_its_cause(sd, line, cause):
    result = sd("calc", *line.split(), status=2)
    assert cause in result.stderr
    assert result.stdout == ""
