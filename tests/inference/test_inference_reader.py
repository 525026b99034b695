"""The reader of the inference probe, and what the judge makes of its records."""

import json
import re

import pytest
from inference_lines import MS, lines_of, log_of, lost, request

OUTCOMES = ("completed", "rejected", "failed", "timed_out", "wrong")


class Run(dict):
    def figure(self, name, percentile=None):
        [found] = [
            m
            for m in self["measurements"]
            if m["metric"] == f"inference.{name}" and m["labels"].get("percentile") == percentile
        ]
        return found

    def value(self, name, percentile=None):
        return self.figure(name, percentile)["value"]

    def counts(self):
        return {name: self.value(name) for name in OUTCOMES if self.value(name)}


def read_lines(sd, lines):
    [run] = map(json.loads, sd("parse", "--json", log_of(sd, lines)).stdout.splitlines())
    return Run(run)


def read(sd, requests, **options):
    return read_lines(sd, lines_of(requests, **options))


def judge(sd, gates, *files, **keys):
    contract = sd.write("c.yaml", json.dumps({"version": 1, "gates": gates, **keys}))
    return sd.judge("--contract", contract, *files)


def tail_gate(name="ttft", most=200, percentile=50, **keys):
    gate = {"id": name, "metric": f"inference.{name}", "where": {"percentile": percentile}}
    return gate | {"max": f"{most} ms"} | keys


COMPLETION = {"id": "completion", "metric": "inference.completion", "min": "99%"}
ANSWER = {"contains": "Paris"}


def test_each_ending_lands_in_its_count(sd):
    failures = [lost("status", code) for code in (400, 500, 504)] + [lost("error", 200)]
    failures += [lost(ended) for ended in ("broken", "unreachable", "garbled")]
    failures += [request(ended="cut"), request(finish="abort")]
    others = [lost("status", 429), lost("status", 503), lost("timeout")]
    retried = request(earlier=[{"ended": "status", "status": 429}, {"ended": "broken"}])
    run = read(sd, [request(), retried, *failures, *others])
    assert run["status"] == "ok"
    assert run["facts"] == {"job": "replay", "model": "m", "traffic": "ab12"}
    assert run.counts() == {"completed": 2, "rejected": 2, "failed": 9, "timed_out": 1}
    assert [run.value(name) for name in ("offered", "wrong", "retries")] == [14, 0, 2]
    assert run.figure("failed")["labels"] == {"note": "status 400"}


def test_completion_is_of_all_that_were_offered(sd):
    log = log_of(sd, lines_of([request()] * 9950 + [lost("status", 429)] * 50))
    verdict = judge(sd, [COMPLETION, tail_gate(percentile=99)], log)
    assert verdict["verdict"] == "accept"
    assert verdict["gate"]["completion"]["worst"]["value"] == 99.5


def test_tails_are_by_nearest_rank_and_need_ten_samples_beyond(sd):
    run = read(sd, [request(first=(i * 37) % 200 + 1) for i in range(200)])
    assert [run.value("ttft", p) for p in (50, 90, 95, 99)] == [100, 180, 190, None]
    assert run.value("latency", 95) == 290
    assert "needs 1000 samples, and there are 200" in run.figure("ttft", 99)["unavailable"]
    assert [run.value("itl", p) for p in (50, 99, 99.9)] == [10, 10, None]
    assert read(sd, [request()] * 199).value("ttft", 95) is None
    assert [read(sd, [request()] * n).value("ttft", 50) for n in (4, 5)] == [None, 100]


def test_a_stall_cannot_improve_a_tail_nor_a_quick_error(sd):
    stalled = lost("timeout", last=5000)
    run = read(sd, [request()] * 5 + [stalled] * 6 + [lost("status", 503)] * 20)
    assert (run.value("ttft", 50), run.value("latency", 50)) == (5000, 5000)
    midway = lost("timeout", 200, last=5100, first=100 * MS, chunks=1)
    run = read(sd, [request(chunks=2)] * 5 + [midway] * 6)
    assert [run.value(name, 50) for name in ("ttft", "itl", "tpot")] == [100, 5000, 5000]


@pytest.mark.parametrize("status", [503, 504])
def test_a_slow_error_is_in_the_tails_however_many_were_quick(sd, status):
    slow, quick = lost("status", status, last=60_000), lost("status", 429)
    run = read(sd, [request()] * 1000 + [slow] * 11 + [quick] * 200)
    assert [run.value("ttft", p) for p in (95, 99)] == [100, 60_000]
    assert [run.value("latency", p) for p in (95, 99)] == [200, 60_000]
    assert run["findings"][0]["text"].startswith("211 of 1211 requests were not completed")
    stalled = lost("broken", 200, last=5100, first=100 * MS, chunks=1)
    run = read(sd, [request(chunks=2)] * 5 + [stalled] * 6)
    assert [run.value(name, 50) for name in ("ttft", "itl", "tpot")] == [100, 5000, 5000]


SECTION = {"url": "http://serving.example", "model": "m", "requests": 5, "rate": "1 requests/s"}


def test_markers_do_not_show_that_a_shared_cluster_is_isolated(sd):
    keys = {"scope": "shared", "cluster": {"nodes": "n1", "gpus_per_node": 8}, "inference": SECTION}
    judge(sd, [COMPLETION], log_of(sd, lines_of([request()] * 5)), **keys)
    [traffic] = set(re.findall(r"traffic[ =:]+([0-9a-f]{8,})", sd("explain", "c.yaml").stdout))
    log = log_of(sd, lines_of([request()] * 5, traffic=traffic))
    gates = judge(sd, [COMPLETION], log, **keys)["gate"]
    assert gates["inference-isolated"]["state"] == "pass"
    assert gates["scope:isolation"]["state"] == "not-tested"


def test_a_contract_that_only_serves_lacks_no_training(sd):
    log = log_of(sd, lines_of([request()] * 5))
    assert "train" not in judge(sd, [COMPLETION], log, inference=SECTION)["gaps"]
    trains = {"inference": SECTION, "workload": {"kind": "training"}}
    assert "train" in judge(sd, [COMPLETION], log, **trains)["gaps"]


@pytest.mark.parametrize("reply", [{"chunks": 1}, {"chunks": 100, "gap": 0.001}])
def test_a_buffered_reply_passes_no_gate_between_tokens(sd, reply):
    run = read(sd, [request(first=6000, output_tokens=100, **reply)] * 5 + [request()] * 4)
    assert "5 of 9 replies came all at once" in run.figure("itl", 50)["unavailable"]
    assert run.value("tpot", 50) == pytest.approx(60, abs=0.01)


def test_tokens_come_from_usage_and_rates_from_the_whole_window(sd):
    packed = request(first=600, gap=100, chunks=11, output=88, output_tokens=44)
    run = read(sd, [packed] * 5, every=100)
    assert (run.value("window"), run.value("offered_rate")) == (2, 10)
    assert (run.value("request_rate"), run.value("throughput")) == (2.5, 110)
    assert (run.value("itl", 50), run.value("tpot", 50), run.value("length")) == (100, 25, 50)
    for usage in (None, 0):
        run = read(sd, [packed] * 5 + [request(output_tokens=usage)])
        assert run["status"] == "ok"
        assert [run.value("throughput"), run.value("length"), run.value("tpot", 50)] == [None] * 3


@pytest.mark.parametrize(
    ("line", "leaks", "reason"),
    [
        (request(**ANSWER, reply="Lyon"), 0, "was to contain 'Paris', and is 'Lyon'"),
        (request(equals="4", reply="44"), 0, "was to be '4'"),
        (request(**ANSWER), 0, "and is ''"),
        (request(**ANSWER, reply="Lyon", warmup=True), 0, "Lyon"),
        (request(ended="stopped", leak={"tenant": "b", "text": "x"}), 1, "has the marker of b"),
    ],
)
def test_wrong_output_fails_the_run_and_rejects_ungated(sd, line, leaks, reason):
    run = read(sd, [request(**ANSWER, reply=" paris."), line])
    assert run["status"] == "failed" and reason in run["reason"]
    assert (run.counts(), run.value("leaks")) == ({"completed": 1, "wrong": 1}, leaks)
    gate = {"id": "rate", "metric": "rdma.bandwidth", "min": "1 Gb/s", "optional": True}
    assert judge(sd, [gate], "run.log")["gate"]["wrong-data:inference"]["state"] == "fail"


def test_a_cut_answer_is_a_failure_and_a_warm_up_counts_nowhere(sd):
    lines = lines_of([request(**ANSWER, reply="Pa", ended="cut"), request()])
    lines.insert(1, {"inference": "request", "index": 0, "due": 0, "warmup": True} | lost("broken"))
    run = read_lines(sd, lines)
    assert run["status"] == "ok"
    assert (run.counts(), run.value("checked")) == ({"completed": 1, "failed": 1}, 0)


GOOD = lines_of([request()] * 6, every=400)
TROUBLE = {"inference": "trouble", "client": 0, "text": "out of files"}


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (GOOD[:4] + GOOD[5:], "1 of 6 requests have no line; the first is 2"),
        (GOOD[:4] + GOOD[3:4] + GOOD[5:], "request 1 has two lines"),
        (GOOD[:4] + [GOOD[4] | {"index": 6}] + GOOD[5:], "not one of those offered"),
        (GOOD[:4] + [GOOD[4] | {"ended": "stopped"}] + GOOD[5:], "gave up request 2"),
        (GOOD[:4] + [GOOD[4] | {"ended": "local"}] + GOOD[5:], "could not send request 2"),
        (GOOD[:4] + [GOOD[4] | {"ended": "new"}] + GOOD[5:], "garbled"),
        (GOOD[:4] + [GOOD[4] | {"last": 1e300}] + GOOD[5:], "garbled"),
        (GOOD[:-2] + [GOOD[-2] | {"gaps": [[-1, 2]]}] + GOOD[-1:], "tick is garbled"),
        (GOOD[:-2] + GOOD[-1:], "ticks are missing"),
        (GOOD[:-2] + GOOD[-3:-2] + GOOD[-1:], "tick has two lines"),
        (GOOD[:-1] + [TROUBLE] + GOOD[-1:], "out of files"),
        (GOOD[:-1], "no end"),
        (GOOD[:-1] + [{"end": "aborted"}], "aborted"),
        (GOOD[:1], "no end"),
        (lines_of([lost("unreachable", text="refused")] * 3), "no request reached the service"),
        (lines_of([lost("timeout", earlier=[{"ended": "unreachable"}])]), "no request reached"),
        (lines_of([lost("status", 401)] * 3), "refused the key"),
        (lines_of([request(), lost("status", 403, tenant="b")]), "key of the tenant b"),
        (lines_of([lost("status", 404)] * 3), "no such model"),
        (lines_of([lost("status", 400, text="Model x not found")]), "no such model"),
        (lines_of([lost("finish", 200, output_tokens=0)] * 6), "no reply had any output"),
    ],
)
def test_a_run_that_is_not_whole_or_not_set_up_holds(sd, lines, reason):
    verdict = judge(sd, [COMPLETION], log_of(sd, lines))
    assert verdict["verdict"] == "hold"
    assert reason in verdict["gate"]["completion"]["reasons"][0]["reason"]


def test_what_is_offered_comes_from_the_plan_or_from_a_drills_stop(sd):
    run = read_lines(sd, GOOD[:4] + GOOD[5:])
    assert [run.value(name) for name in ("offered", "completed", "unaccounted")] == [6, 5, 1]
    stop = {"inference": "stop", "t": 3_000_000, "requests": 6, "span": 2_000_000}
    run = read_lines(sd, [GOOD[0] | {"plan": {"job": "drill"}}, *GOOD[1:-1], stop, GOOD[-1]])
    assert (run["status"], run.value("offered")) == ("ok", 6)
    assert read(sd, [request()] * 5, job="search", every=25)["facts"]["rate"] == "40"


@pytest.mark.parametrize(
    "requests",
    [
        [request()] + [lost("unreachable")] * 5,
        [lost("status", 500)] * 5,
        [lost("timeout")] * 5,
        [request(), lost("status", 401), lost("status", 404)],
    ],
)
def test_a_service_that_was_reached_answers_for_its_failures(sd, requests):
    assert judge(sd, [COMPLETION], log_of(sd, lines_of(requests)))["verdict"] == "reject"


@pytest.mark.parametrize(("reading", "verdict"), [(199, "accept"), (200, "reject")])
@pytest.mark.parametrize(
    ("measured", "own", "words"),
    [
        (1000, {}, "1 ms of uncertainty to spare (as measured)"),
        (0, {"uncertainty": "1 ms"}, "1 ms of uncertainty to spare"),
        (400, {"uncertainty": "0.6 ms"}, "1 ms of uncertainty to spare (0.4 ms of it measured)"),
    ],
)
def test_uncertainty_is_added_before_the_limit(sd, reading, verdict, measured, own, words):
    lines = lines_of([request(first=reading, lag=measured // 4)] * 5, blind=measured * 3 // 4)
    judged = judge(sd, [tail_gate(**own)], log_of(sd, lines))
    assert judged["verdict"] == verdict
    worst = judged["gate"]["ttft"]["worst"]
    assert (worst["value"], worst["limit_text"]) == (reading, f"at most 200 ms, with {words}")


def test_the_lag_is_no_part_of_the_uncertainty_between_tokens(sd):
    run = read(sd, [request(lag=2000)] * 5, blind=500)
    labels = [run.figure(name, 50)["labels"] for name in ("ttft", "latency", "itl", "tpot")]
    found = [each["measured_uncertainty"] for each in labels]
    assert found == ["2.5 ms", "2.5 ms", "0.5 ms", "0.05 ms"]


def table(sd, rows, column="measured_uncertainty"):
    text = "".join(f"site.time,{value},ms,{uncertainty}\n" for value, uncertainty in rows)
    return sd.write("t.csv", f"metric,value,unit,{column}\n{text}")


@pytest.mark.parametrize("rule", ["every", "median", "mean", "2 of 3"])
@pytest.mark.parametrize(("limit", "sign"), [("max", -1), ("min", 1)])
def test_measured_uncertainty_counts_under_each_rule_and_either_way(sd, rule, limit, sign):
    gate = {"id": "g", "metric": "site.time", limit: "200 ms"}
    gate["repeats"] = {"count": 3, "rule": rule}
    for room, verdict in ((0, "accept"), (-0.5, "reject")):
        rows = [(200 + sign * (u + room), f"{u * 1000} us") for u in (1, 9, 2)]
        assert judge(sd, [gate], table(sd, rows))["verdict"] == verdict


def test_an_uncertainty_that_cannot_be_used_holds_and_other_columns_add_none(sd):
    gate = {"id": "g", "metric": "site.time", "max": "200 ms"}
    for text in ("small", "-1 ms", "1 GB", "1"):
        [reason] = judge(sd, [gate], table(sd, [(1, text)]))["gate"]["g"]["reasons"]
        assert f"measured_uncertainty is '{text}'" in reason["reason"]
    assert judge(sd, [gate], table(sd, [(200, "1 ms")], "uncertainty"))["verdict"] == "accept"


@pytest.mark.parametrize("late", [{"lag": 26 * MS}, {"blind": 26 * MS}])
def test_a_client_that_is_the_bottleneck_rejects_nothing(sd, late):
    gates = [COMPLETION, tail_gate(), tail_gate("itl", 1)]
    gates += [{"id": "rate", "metric": "inference.throughput", "min": "1e6 tokens/s"}]
    gates += [{"id": "timeouts", "metric": "inference.timed_out", "max": 0}]

    def states(count, others):
        slow = [request(first=900, **late)] * count + [request(first=900)] * others
        verdict = judge(sd, gates, log_of(sd, lines_of(slow + [lost("timeout")] * 10)))
        return {verdict["gate"][gate["id"]]["state"] for gate in gates}, verdict

    found, verdict = states(3, 280)
    assert (found, verdict["verdict"], verdict["hints"]) == ({"not-tested"}, "hold", [])
    reason = verdict["gate"]["ttft"]["reasons"][0]["reason"]
    assert "the client was the bottleneck" in reason and "`clients`" in reason
    assert states(3, 297)[0] == {"fail"}


def test_two_late_requests_spoil_no_run_and_a_few_only_their_own_tail(sd):
    late = request(first=900, lag=800 * MS)
    assert read(sd, [late] * 2 + [request()] * 5)["status"] == "ok"
    run = read(sd, [late] * 50 + [request()] * 9950)
    assert (run["status"], run.value("ttft", 99)) == ("ok", 100)
    assert "the client itself was 800 ms late" in run.figure("ttft", 99.9)["unavailable"]


def test_the_servers_log_is_held_against_the_count(sd):
    seen = {"inference": "server-log", "status": 0, "seen": 4, "missing": [1, 2]}
    assert read_lines(sd, GOOD[:-1] + [seen] + GOOD[-1:]).value("unreconciled") == 2
    assert read_lines(sd, GOOD).value("unreconciled") is None


def test_a_course_has_few_points_and_stays_out_of_the_digest(sd):
    run = read(sd, [request()] * 300, every=1000)
    course = [m for m in run["measurements"] if m["metric"] == "inference.course"]
    offered = [m["value"] for m in course if m["labels"]["part"] == "offered"]
    assert len(offered) == 60
    assert sum(offered) * run.value("window") / 60 == pytest.approx(300)
    assert "course" not in sd("parse", "run.log").stdout


def test_prefixes_and_line_ends_change_nothing(sd):
    text = "\ufeff" + "".join(f"0: {json.dumps(line)}\r\n" for line in GOOD)
    [run] = sd.parse(sd.write("other.log", text.encode()))
    assert (run["status"], run["measurements"]) == ("ok", read_lines(sd, GOOD)["measurements"])
