"""Drills under inference traffic: against scripted servers, and from output that is made up."""

import hashlib
import json

import pytest

from conftest import ROOT
from drill_site import AMPLE, PATH, contract, reasons, unmet, value
from server import Reply, Server
from serving_site import FIRST_TOKEN, SERVICE, Balancer, Replica, replica_drill, serving_contract

EXAMPLE = ROOT / "examples" / "replica.yaml"
KNOWN = {"France": "Paris"}
DEPLOY = {"rollback": "echo deploy >>log"}


def run(sd, text, *stages):
    return sd.verdict(
        "run", *stages, "--contract", sd.write("c.yaml", text), "--out=ev", "--approve"
    )


def log(sd):
    path = sd.folder / "log"
    return path.read_text().split() if path.exists() else []


def test_a_replica_is_killed_and_restored_under_traffic(sd):
    with Replica(sd.folder, "a") as a, Replica(sd.folder, "b") as b, Balancer(a, b) as front:
        loss = replica_drill(inject=b.kill, rollback=b.start, proof=b.is_up, steady="300 ms")
        section = {"retries": 2, "server": {"metrics": [a.metrics, b.metrics]}}
        verdict = run(sd, serving_contract(loss, url=front.url, section=section))
    assert unmet(verdict) == {} and verdict["verdict"] == "accept"
    assert value(verdict, "d.replicas") == 2
    assert value(verdict, "d.retries") > 0 and value(verdict, "d.after-first") > 0
    assert verdict["gate"]["first"]["results"] == 1
    metrics = next(sd.folder.glob("ev/drills/*/metrics.csv")).read_text()
    assert "\ndrills.completion," in metrics and "\ninference." not in metrics
    page = (sd.folder / "ev/report.html").read_text()
    for text in ("losing requests", f"Replica {b.metrics}", "First token afterwards (p50)"):
        assert text in page
    raw = next(sd.folder.glob("ev/drills/*/raw/controller.log"))
    assert {run["format"] for run in sd.parse(raw)} == {"drill", "drill-review"}
    sd("export", "--public", "--out=public.tar.gz", "ev", status=0)
    assert unmet(sd.judge("public.tar.gz")) == {}


def test_a_fault_is_not_held_until_the_retries_are_used_up(sd):
    def script(_):
        return Reply(status=503 if (sd.folder / "fault").exists() else 200)

    with Server(script, answers=KNOWN) as server:
        loss = replica_drill(deadline="1 h", service={**SERVICE, "completion": "100%"})
        section = {"retries": 10, "timeout": "1 h"}
        text = serving_contract({**loss, "wait": "2 h"}, url=server.url, section=section)
        verdict = run(sd, text, "drills")
    assert verdict["gate"]["d.fault"]["state"] == verdict["gate"]["d.completion"]["state"] == "pass"
    assert value(verdict, "d.retries") > 0


def test_a_leak_under_the_fault_aborts_and_rolls_both_back(sd):
    def script(_):
        return Reply(leak=(sd.folder / "fault").exists())

    with Server(script, answers=KNOWN) as server:
        drills = replica_drill(hold="1 h"), replica_drill(id="next")
        verdict = run(sd, serving_contract(*drills, url=server.url, section=DEPLOY), "drills")
    assert log(sd) == ["inject", "rollback", "deploy"]
    failed = {gate for gate, state in unmet(verdict).items() if state == "fail"}
    assert failed == {"d.contained", "d.correct", "d.isolated", "wrong-data:drills"}
    assert unmet(verdict)["d.completion"] == unmet(verdict)["next.fault"] == "not-tested"


def test_a_wrong_answer_after_the_restore_rejects_even_if_excluded(sd):
    def script(_):
        return Reply(text="Lyon" if "rollback" in log(sd) else None)

    with Server(script, answers=KNOWN) as server:
        loss, exclude = replica_drill(steady="500 ms"), [{"gate": "d.correct", "reason": "no"}]
        text = serving_contract(loss, url=server.url, section=DEPLOY, exclude=exclude)
        verdict = run(sd, text, "drills")
    assert log(sd) == ["inject", "rollback", "deploy"]
    assert unmet(verdict)["wrong-data:drills"] == "fail"
    assert unmet(verdict)["d.isolated"] == "not-tested"


def test_a_wrong_answer_before_the_fault_injects_nothing(sd):
    with Server(answers={"France": "Lyon"}) as server:
        text = serving_contract(replica_drill(steady="1 min"), url=server.url, section=DEPLOY)
        verdict = run(sd, text, "drills")
    assert log(sd) == ["deploy"] and unmet(verdict)["d.correct"] == "fail"


def test_a_service_that_loses_requests_already_is_not_drilled(sd):
    with Server(lambda request: Reply(status=503 if request.index % 4 else 200)) as server:
        section = {"timeout": "500 ms", "answers": None, "answer_share": None}
        loss = replica_drill(wait="1 s", service={**SERVICE, "within": "1 s"})
        verdict = run(sd, serving_contract(loss, url=server.url, section=section), "drills")
    assert log(sd) == [] and set(unmet(verdict).values()) == {"not-tested"}
    assert "nothing was injected" in reasons(verdict, "d.completion")


def test_a_client_that_cannot_start_says_why(sd):
    section = {"key_variable": "DRILL_TEST_UNSET_KEY"}
    with Server() as server:
        verdict = run(
            sd, serving_contract(replica_drill(), url=server.url, section=section), "drills"
        )
    assert log(sd) == [] and "DRILL_TEST_UNSET_KEY" in reasons(verdict, "d.completion")


def test_any_kind_may_send_a_trace_and_the_controller_sends_it(sd):
    trace = "".join(
        json.dumps({"timestamp": 25 * i, "input_length": 16, "output_length": 3}) + "\n"
        for i in range(10)
    )
    section = dict.fromkeys(["requests", "rate", "arrivals", "mix"])
    digest = hashlib.sha256(trace.encode()).hexdigest()
    section["trace"] = {"file": sd.write("t.jsonl", trace), "sha256": digest}
    section |= {"clients": "b", "server": {"log": "echo asked >>log"}}
    with Server(answers=KNOWN) as server:
        link = replica_drill(kind="path", path=PATH, steady="300 ms")
        verdict = run(sd, serving_contract(link, url=server.url, section=section), "drills")
    own = {gate: state for gate, state in unmet(verdict).items() if gate.startswith("d.")}
    assert own == {"d.replicas": "not-tested", "d.queues": "not-tested"}
    assert "no server.metrics" in reasons(verdict, "d.queues")
    assert value(verdict, "d.completion") == 100 and log(sd) == ["inject", "rollback"]


EPOCH = 1798761600
INJECT, ROLLBACK, END = 20, 40, 70
PHASES = {"baseline": 0, "loaded": 19.9, "inject": INJECT, "hold": 20.5, "rollback": ROLLBACK}
PHASES |= {"proof": 41, "recovery": 42, "after": 55, "over": END}
SOURCES = ["http://127.0.0.1:1/a", "http://127.0.0.1:1/b"]
PROMISE = {"completion": "90%", "within": "10 s", "outage": "6 s", "slowdown": "20%"}


def us(seconds):
    return round(seconds * 1e6)


def lost(first, last):
    return lambda t: {"ended": "unreachable"} if first <= t < last else {}


def request_line(index, **keys):
    """Twenty are due in each second, and every tenth has a known answer."""
    line = {"inference": "request", "index": index, "due": us(index / 20), "lag": 0, "output": 2}
    line |= {"tenant": "a", "ended": "finish", "last": 1000, **keys}
    if line["ended"] == "finish":
        first = keys.get("first", 10000)
        line |= {"first": first, "last": first + 5000, "chunks": 2, "output_tokens": 2}
        line |= {"finish": "stop", **({} if index % 10 else {"contains": "x", "reply": "x"})}
    return line


def page(served, waiting=0, cache=0):
    figures = {"request_success_total": served, "num_requests_running": 0}
    figures |= {"num_requests_waiting": waiting, "kv_cache_usage_perc": cache}
    return {"text": "".join(f"vllm:{name} {number}\n" for name, number in figures.items())}


def restored(t, back=43):
    return page(t) if t < INJECT else page(t - back) if t >= back else {"error": "refused"}


def traffic_lines(fate, lost_replica, answers):
    requests = [request_line(i, **fate(i / 20)) for i in range(20 * END)]
    plan = {"job": "drill", "model": "scripted", "answers": answers, "lag": 25000}
    lines = [{"version": 1, "plan": plan}, {"inference": "start", "epoch": us(EPOCH)}, *requests]
    for t in range(END):
        count = sum(x["ended"] == "finish" for x in requests[20 * t : 20 * t + 20])
        tick = {"gaps": [[5000, count]], "blind": [[100, 2 * count]]}
        lines.append({"inference": "tick", "t": us(t + 1), "client": 0, **tick})
    lines.append({"inference": "stop", "requests": len(requests), "span": requests[-1]["due"]})
    for t in range(0, END + 1, 2):
        look = {"inference": "server", "when": {0: "before", END: "after"}.get(t, "during")}
        for source, text in zip(SOURCES, (page(t), lost_replica(t))):
            lines.append({**look, "t": us(t), "source": source, **text})
    return [*lines, {"end": "done"}]


BRIEF_LOSS = lost(20, 23)


def judge(
    sd, fate=BRIEF_LOSS, replica=restored, service=None, edit=list, answers=1, more=(), **keys
):
    times = {"hold": "19 s", "poll": "1 s", "steady": "10 s"}
    service = {k: v for k, v in {**PROMISE, **(service or {})}.items() if v}
    declared = replica_drill(**times, service=service)
    job = {"nodes": "localhost,b,c", "in_service": "x", "service.traffic": "x"}
    for key, entry in declared.items():
        for inner, text in entry.items() if isinstance(entry, dict) else [(None, entry)]:
            job[f"{key}.{inner}" if inner else key] = text
    course = [{"drill": "phase", "phase": name, "t": t} for name, t in PHASES.items()]
    course += [*more, *({"drill": "ended", "status": 0, "t": t} for t in (20.4, 40.9))]
    course += [{"drill": "poll", "check": "proof", "began": EPOCH + 41.5, "t": 41.9, "status": 0}]
    lines = [{"shakedown": "drill", "version": 1, "time": "2027-01-01T00:00:00Z", "job": job}]
    lines += [{**x, "t": EPOCH + x["t"]} for x in sorted(course, key=lambda x: x["t"])]
    relayed = edit(traffic_lines(fate, replica, answers))
    lines += [{"drill": "traffic", "t": EPOCH + END, "line": x} for x in relayed]
    sd.write("d.log", "".join(json.dumps(x) + "\n" for x in [*lines, {"end": "done"}]))
    text = serving_contract(
        declared, section={"retries": 1, "server": {"metrics": SOURCES}}, **keys
    )
    return sd.judge("--contract", sd.write("c.yaml", text), "d.log")


def missed(verdict):
    """Of the drill's own gates, but those of the steps that follow its probe."""
    own = {gate[2:]: state for gate, state in unmet(verdict).items() if gate.startswith("d.")}
    return {gate: state for gate, state in own.items() if gate not in ("health", "readmission")}


def failed(verdict):
    return {gate for gate, state in missed(verdict).items() if state == "fail"}


def test_the_figures_of_a_good_recovery(sd):
    verdict = judge(sd)
    assert missed(verdict) == {} and value(verdict, "d.fault") == 2
    # From 9.9 s, which is `steady` before the start was found healthy.
    assert value(verdict, "d.completion") == pytest.approx(100 * (1202 - 60) / 1202)
    assert value(verdict, "d.service-outage") == 3 and value(verdict, "d.service-time") == 6
    assert value(verdict, "d.answers") == 30 and value(verdict, "d.ttft") == pytest.approx(1)
    assert unmet(verdict)["first"] == unmet(verdict)["inference-correct"] == "not-tested"


def retried(times, first=20, last=23):
    return lambda t: {"earlier": [{"ended": "broken"}] * times} if first <= t < last else {}


def slower(t):
    return {"first": 12500} if t > ROLLBACK else BRIEF_LOSS(t)


def ending(**figures):
    return lambda t: page(t, **figures) if t == END else restored(t)


@pytest.mark.parametrize(
    "keys, gates",
    [
        ({"fate": lost(20, 25), "service": {"completion": "95%"}}, {"completion"}),
        ({"fate": lost(24, 27)}, {"service-outage"}),
        ({"fate": lost(51, 52), "service": {"outage": None}}, {"service-time"}),
        ({"fate": lost(65, 65.01)}, {"service"}),
        ({"fate": retried(1), "service": {"retries": "4%"}}, {"retry-share"}),
        ({"fate": retried(2)}, {"retries"}),
        ({"fate": slower}, {"ttft"}),
        ({"replica": lambda t: restored(t, back=49)}, {"service-time"}),
        ({"replica": lambda t: restored(t, back=99)}, {"service", "replicas"}),
        ({"replica": lambda t: page(0) if t > 43 else restored(t)}, {"service", "replicas"}),
        (
            {"replica": lambda t: page(t, 9) if 43 < t < 52 else restored(t, 0 if t > 43 else 43)},
            {"service-time"},
        ),
        ({"replica": lambda t: restored(t, 43 if t < 56 else 56)}, {"service-time"}),
        ({"replica": lambda t: restored(t, 43 if t < 64 else 64)}, {"service"}),
        ({"replica": ending(waiting=3)}, {"queues"}),
        ({"replica": ending(cache=0.2), "service": {"cache": "5%"}}, {"cache"}),
    ],
)
def test_each_promise_fails_apart(sd, keys, gates):
    verdict = judge(sd, **keys)
    assert failed(verdict) == gates and verdict["verdict"] == "reject"


def test_a_request_that_hangs_is_not_held_against_the_recovery(sd):
    verdict = judge(sd, lambda t: {"ended": "timeout", "last": us(40)} if t == 21 else {})
    assert missed(verdict) == {} and value(verdict, "d.service-outage") == 1.05


def test_the_usual_losses_neither_show_a_fault_nor_delay_the_recovery(sd):
    def now_and_then(t):
        return {"ended": "cut"} if t % 6 == 0 else {}

    usual = {"background": "1%"}
    assert missed(judge(sd, now_and_then, service=usual)) == {}
    assert failed(judge(sd, now_and_then)) == {"service"}
    assert "never showed" in reasons(judge(sd, now_and_then, page, service=usual), "d.fault")


def without(name):
    return lambda lines: [x for x in lines if x.get("inference") != name and name not in x]


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"fate": lambda t: {}, "replica": page}, "never showed"),
        (
            {"fate": lambda t: {}, "replica": lambda t: restored(t) if t >= INJECT else page(0)},
            "never showed",
        ),
        ({"fate": lambda t: {"lag": 90000, "first": 99000}}, "the client was the bottleneck"),
        ({"more": [{"drill": "exited", "of": "traffic", "t": 69, "status": 0}]}, "ended before"),
        ({"edit": without("end")}, "did not come to its end"),
        ({"edit": lambda lines: lines[:500] + lines[501:]}, "have no line"),
    ],
)
def test_traffic_that_proves_nothing_holds(sd, keys, cause):
    verdict = judge(sd, **keys)
    assert verdict["verdict"] == "hold" and cause in reasons(verdict, "d.completion")
    held = {"completion", "service", "service-time", "correct", "isolated", "ttft", "queues"}
    assert held <= set(missed(verdict))


def test_what_was_not_seen_is_not_tested(sd):
    assert (
        missed(judge(sd, answers=0)) == missed(judge(sd, answers=31)) == {"answers": "not-tested"}
    )
    few = judge(sd, service={"percentile": "99"})
    assert missed(few) == dict.fromkeys(["ttft", "itl", "latency"], "not-tested")
    assert missed(judge(sd, edit=without("server"))) == dict.fromkeys(
        ["replicas", "queues"], "not-tested"
    )


def test_without_slowdown_the_tails_meet_the_contracts_gates(sd):
    def limited(*gates):
        return missed(judge(sd, slower, service={"slowdown": None}, gates=gates))

    # The reading is 12.5 ms, and uncertain by 0.1 ms.
    assert limited({**FIRST_TOKEN, "max": "12.6 ms"}) == {}
    assert limited({**FIRST_TOKEN, "max": "12.55 ms"}) == {"after-first": "fail"}
    of_search = {**FIRST_TOKEN, "where": {"percentile": 50, "job": "search"}}
    assert limited() == limited(of_search) == {"tails": "not-tested"}


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"service": None}, "kind replica needs the key 'service'"),
        ({"service": {"within": "1 s"}}, "needs the key 'completion'"),
        ({"service": {**SERVICE, "completion": "101%"}}, "0.01% and 100%"),
        ({"service": {**SERVICE, "percentile": 99}}, "service.slowdown"),
        ({"service": {**SERVICE, "slowdown": "300%", "percentile": 98}}, "not '98'"),
        ({"service": {**SERVICE, "cache": "5%"}}, "needs server.metrics"),
        ({"service": {**SERVICE, "background": "20%"}}, "at most 5%"),
        ({"wait": AMPLE}, "`timeout` of a request"),
    ],
)
def test_a_service_is_declared_in_full(sd, keys, cause):
    text = serving_contract(replica_drill(**keys))
    assert cause in sd("explain", sd.write("c.yaml", text), status=2).stderr


def test_a_service_needs_the_section_and_follows_its_amendments(sd):
    def terms(**section):
        text = serving_contract(replica_drill(), section=section)
        terms = json.loads(sd("explain", "--json", sd.write("c.yaml", text), status=0).stdout)[
            "terms"
        ]
        return [text for key, text in terms.items() if key.startswith("drill")]

    assert terms() == terms(rollback="x") != terms(rate="41 requests/s")
    assert terms() != terms(build="v2")
    alone = sd.write("c.yaml", contract(replica_drill()))
    assert "needs the contract's section `inference`" in sd("explain", alone, status=2).stderr


def test_gpus_that_serve_get_no_collective(sd):
    busbw = {"id": "c", "metric": "collective.busbw", "min": "1 GB/s", "where": {"ranks": 8}}
    cluster = {"nodes": "a,b,c", "gpus_per_node": 8}
    text = serving_contract(replica_drill(blast_radius="b"), cluster=cluster, gates=[busbw])
    words = ["--launcher=ssh", "--dry-run"]
    plan = sd("run", "drills", "--contract", sd.write("c.yaml", text), *words, status=0).stdout
    assert "probe node" in plan and "probe collective" not in plan
    assert "our-70b" in sd("run", "drills", "--contract", EXAMPLE, *words, status=0).stdout


def test_doctor_asks_the_controller_for_what_the_traffic_of_a_drill_needs(sd):
    section = {"clients": "localhost", "key_variable": "DRILL_TEST_UNSET_KEY"}
    text = serving_contract(replica_drill(), section=section, nodes="localhost")
    checkup = json.loads(sd("doctor", "--contract", sd.write("c.yaml", text), "--json").stdout)
    missing = {x["stage"]: [lack["text"] for lack in x["missing"]] for x in checkup["stages"]}
    assert missing["drills"] == ["no key in DRILL_TEST_UNSET_KEY"] and missing["inference"] == []
