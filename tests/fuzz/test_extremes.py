"""The right results for numbers that would overflow."""

import conversations
import pytest
import seeds
from campaign import shown

tcp, drills = seeds.of("test_tcp"), seeds.of("test_drill_reader")
MOST = 2**63 - 1


@pytest.mark.parametrize("median, expected", [("42.0", 42), ("1e308", None)])
def test_a_number_beyond_any_measurement_is_no_value(sd, median, expected):
    (run,) = sd.parse(sd.write("log", tcp.CAPTURE.replace("42.0", median)))
    assert [m["value"] for m in run["measurements"] if m["metric"] == "tcp.latency"] == [expected]


@pytest.mark.parametrize("steady, reason", [("1 d", None), ("1e200 s", "steady cannot be 1e200 s")])
def test_a_drills_log_cannot_declare_a_time_that_no_contract_could(sd, steady, reason):
    drills.judge(sd, drills.CONFIRMED + drills.polls("path"), path=drills.REROUTES)
    text = (sd.folder / "d.log").read_text().replace('"steady": "10 s"', f'"steady": "{steady}"')
    run = sd.parse(sd.write("d.log", text))[0]
    assert (run["status"], run.get("reason")) == ("incomplete" if reason else "ok", reason)


def edited(seed, *changes):
    for old, new in changes:
        assert old in seed
        seed = seed.replace(old, new, 1)
    return seed


def test_a_garbled_row_takes_nothing_from_another_nodes(sd):
    garbled = [('"wrong": 0', '"wrong": 3'), ('"wrong": 0', '"wrong": -3')]
    garbled += [('"ranks": [1]', '"ranks": [-1]'), ('"checked": 4', f'"checked": {MOST}')]
    said = shown(sd, "collective", edited(conversations.collective()[0], *garbled)).stdout
    assert f'"rank_us": [9.5, null], "checked": {MOST // 2 + 4}, "wrong": 3' in said


def test_a_count_of_calls_cannot_wrap(sd):
    case = edited(conversations.collective()[2], ('"calls": 2', f'"calls": {-MOST - 1}'))
    assert '"fault": "stalled", "rank": 1' in shown(sd, "collective", case).stdout


def test_a_member_outlasts_an_endless_wait_and_a_rank_that_fails_twice(sd):
    error = conversations.say(3, error="it failed", own=True)
    changes = ('"wait_ms": 1000', f'"wait_ms": {MOST}'), (error, f"{error}\n{error}")
    case = edited(conversations.collective()[3], *changes)
    assert '{"end": "collective"}' in shown(sd, "collective", case).stdout


@pytest.mark.parametrize("gpus", [0, MOST])
def test_training_needs_a_count_of_gpus_that_a_node_could_have(sd, gpus):
    case = conversations.train()[0].replace('"gpus": 1', f'"gpus": {gpus}')
    assert f"it counts {gpus} GPUs, and a job takes 1 to 256" in shown(sd, "train", case).stdout


def test_the_log_is_not_searched_for_a_request_that_the_traffic_lacks(sd):
    case = edited(conversations.inference()[0], ('"index": 1', '"index": 2147483647'))
    assert '"seen": 0, "missing": [0]}' in shown(sd, "inference", case).stdout
