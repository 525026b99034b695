"""The section `inference`: what it refuses, the gates that it brings, and their lint."""

import gzip
import hashlib
import json
import re

import pytest
from inference_lines import lines_of, log_of, lost, request

SERVICE = {"url": "https://serving.example", "model": "m"}
MIX = {"requests": 1000, "rate": "40 requests/s"}
DECLARED = {
    "answers": [{"prompt": "2+2?", "contains": "4"}, {"prompt": "Say yes", "equals": "yes"}],
    "server": {"metrics": "http://serving.example/metrics"},
}
TRACE = "time,input,output\n" + "".join(f"{i / 10},100,3\n" for i in range(30))
SECRET = "hunter2hunter2"


def contract(sd, gates=(), top=None, name="c.yaml", **keys):
    section = SERVICE | ({} if "trace" in keys else MIX) | DECLARED | keys
    section = {key: value for key, value in section.items() if value is not None}
    gates = [{"id": f"g{i}", **gate} for i, gate in enumerate(gates)]
    whole = {"version": 1, "inference": section, "gates": gates, **(top or {})}
    return sd.write(name, json.dumps(whole, indent=1))


def explain(sd, *args, **keys):
    return json.loads(sd("explain", "--json", contract(sd, *args, **keys), status=0).stdout)


def rules(sd, *args, **keys):
    return {gate["id"]: gate["rule"] for gate in explain(sd, *args, **keys)["gates"]}


def lint(sd, *args, **keys):
    result = sd("lint", "--json", contract(sd, *args, **keys))
    assert result.returncode != 2, result.stderr
    return result.returncode, json.loads(result.stdout)["findings"]


def pinned(sd, content, pin=None):
    content = content.encode() if isinstance(content, str) else content
    digest = hashlib.sha256(pin or content).hexdigest()
    return {"file": sd.write("trace", content), "sha256": digest}


def tail(metric, percentile, limit="1 s", **keys):
    return {"metric": metric, "where": {"percentile": percentile}, "max": limit, **keys}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": None}, "needs the key 'model'"),
        ({"url": "serving.example:8000"}, "starts with http://"),
        ({"url": "http://serving.example/v1/chat/completions"}, "is the base"),
        ({"rate": None}, "`requests` and `rate`, or a `trace`"),
        ({"rate": 40}, "40 requests/s"),
        ({"rate": "0.001 requests/s"}, "more than 7 d"),
        ({"requests": 1}, "more `answers` than `requests`"),
        ({"retrie": 1}, "nearest valid key is 'retries'"),
        ({"retries": 11}, "from 0 to 10"),
        ({"mix": [{"input": "9..3", "output": 1}]}, "a range such as"),
        ({"mix": [{"input": 1, "output": 1, "weight": 0}]}, "`weight` lies between"),
        ({"trace": {"file": "t"}, "seed": 2}, "cannot go with a `trace`"),
        ({"trace": {"file": "t", "sha256": "abc"}}, "64 hexadecimal digits"),
        ({"tenants": ["a", {"name": "a"}]}, "the same name"),
        ({"answers": [{"prompt": "p"}]}, "either `contains` or `equals`"),
        ({"server": {"metrics": ["http://n1.example/m"] * 2}}, "counted twice"),
        ({"search": {"from": "9 requests/s", "to": "3 requests/s"}}, "lies below"),
        ({"clients": "n1"}, "`clients` needs cluster.nodes"),
        ({"clients": "n3", "top": {"cluster": {"nodes": "n[1-2]"}}}, "n3 is not in"),
        ({"ca_file": "ca.pem"}, "from the root"),
        ({"body": {"stop": ["\n"]}}, "keeps no white space"),
        *(
            ({"body": {field: 1}}, f"cannot set `{field}`")
            for field in ["stream", "stream_options", "messages", "prompt", "model", "n"]
            + ["max_tokens", "max_completion_tokens"]
        ),
    ],
)
def test_a_mistake_is_named(sd, keys, cause):
    message = sd("explain", contract(sd, **keys), status=2).stderr
    assert cause in message
    assert "c.yaml:" in message


@pytest.mark.parametrize(
    "keys",
    [
        {"url": f"https://user:{SECRET}@serving.example"},
        {"url": f"https://{SECRET}@serving.example"},
        {"server": {"metrics": f"http://serving.example/metrics?token={SECRET}"}},
        {"api_key": SECRET},
        {"key_variable": f"sk-{SECRET}"},
        {"tenants": [{"name": "a", "key": SECRET}]},
        {"body": {"api_key": SECRET}},
        {"body": {"extra": {"token": [SECRET]}}},
        {"body": {"user": f"Bearer {SECRET}"}},
    ],
)
def test_a_credential_is_refused_and_not_repeated(sd, keys):
    message = sd("explain", contract(sd, **keys), status=2).stderr
    assert "key_variable" in message
    assert SECRET not in message


def test_the_terms_tell_every_change_and_no_respelling(sd):
    top = {"cluster": {"nodes": "n[1-2]"}}
    changes = {
        "url": "http://other.example",
        "model": "other",
        "api": "completions",
        "key_variable": "OTHER",
        "body": {"stop_token_ids": [2], "ignore_eos": True},
        "seed": 2,
        "mix": [{"input": "128..129", "output": 64}],
        "tenants": ["a", "c"],
        "answers": DECLARED["answers"][:1],
        "answer_share": "3%",
        "timeout": "1 min",
        "lag": "26 ms",
        "server": {"log": "cat log"},
        "clients": "n2",
        "build": "v2",
        "rollback": "undo",
        "search": {"from": "1 requests/s", "to": "9 requests/s"},
    }
    plain = explain(sd, top=top)["terms"]
    for key, value in changes.items():
        assert explain(sd, top=top, **{key: value})["terms"] != plain, key
    same = explain(sd, top=top, url="HTTPS://serving.example/v1/", timeout="2 min", seed=1)
    assert same["terms"] == plain


def test_the_gates_follow_from_the_section(sd):
    found = rules(sd, [tail("inference.ttft", 99), {"metric": "inference.wrong", "max": 0}])
    assert ": at least 1000;" in found["inference-offered"]
    assert "job=replay: at least 2;" in found["inference-answers"]
    assert "at least 99%" in found["inference-completion"]
    assert "job=replay" in found["g0"]
    for gate in ["inference-correct", "inference-isolated", "g1"]:
        assert "job=" not in found[gate]
    assert "inference-search" not in found
    own = {"id": "inference-completion", "metric": "inference.completion", "min": "95%"}
    found = rules(sd, [own], tenants=["a"], search={"from": "1 requests/s", "to": "2 requests/s"})
    assert "job=replay: at least 95%" in found["inference-completion"]
    assert "inference-isolated" not in found
    assert "inference-search" in found


def test_without_results_every_gate_holds_and_says_what_to_declare(sd):
    table = sd.write("t.csv", "metric,value,unit\ngpu.count,8,count\n")
    verdict = sd.judge("--contract", contract(sd, answers=None, server=None), table)
    names = ["offered", "answers", "correct", "isolated", "completion", "reconciled", "length"]
    assert {verdict["gate"][f"inference-{name}"]["effect"] for name in names} == {"hold"}
    assert "add `answers:" in str(verdict["gate"]["inference-answers"]["reasons"])
    assert "add `server:" in str(verdict["gate"]["inference-reconciled"]["reasons"])
    status, findings = lint(sd, answers=None, server=None)
    assert (status, [each["rule"] for each in findings]) == (0, ["undeclared"] * 2)


def test_the_gates_take_only_the_agreed_run(sd):
    excluded = [{"gate": "inference-reconciled", "reason": "no metrics"}]
    keys = {"requests": 100, "server": None, "top": {"exclude": excluded}}
    digest = re.search(r"traffic=(\w+)", rules(sd, **keys)["inference-offered"])[1]
    known = [request(contains="4", reply="It is 4."), request(equals="yes", reply="Yes.")]

    def unmet(requests, traffic=digest):
        log = log_of(sd, lines_of(requests, traffic=traffic, url=SERVICE["url"] + "/v1"))
        gates = sd.judge("--contract", contract(sd, **keys), log)["gates"]
        return {gate["id"]: gate["effect"] for gate in gates if gate["state"] != "pass"}

    plain = [request()] * 98
    assert not unmet(known + plain[1:] + [lost("status", 429)])
    assert unmet(known + plain, "other")["inference-offered"] == "hold"
    assert unmet(known + plain[1:]) == {"inference-offered": "hold"}
    assert unmet([known[0], request(), *plain]) == {"inference-answers": "hold"}
    assert unmet(known + [request(chunks=5, output=11)] * 98) == {"inference-length": "hold"}
    refused = known + plain[2:] + [lost("status", 429)] * 2
    assert unmet(refused) == {"inference-completion": "reject"}
    wrong = unmet([request(contains="4", reply="40"), known[1], *plain])
    assert wrong["inference-correct"] == wrong["wrong-data:inference"] == "reject"
    # That requests complete does not show that the service is fast enough.
    keys["top"] |= {"scope": "production", "cluster": {"nodes": "n1"}}
    keys["top"] |= {"workload": {"kind": "inference"}}
    assert unmet(known + plain)["scope:workload"] == "hold"


def test_a_trace_is_pinned_and_found_beside_the_contract(sd):
    digest = hashlib.sha256(TRACE.encode()).hexdigest()
    path = sd.folder / sd.write("site/t.csv", TRACE)
    name = contract(sd, name="site/c.yaml", trace={"file": "t.csv"})
    assert f"sha256: {digest}" in sd("explain", name, status=2).stderr
    contract(sd, name=name, trace={"file": "t.csv", "sha256": "0" * 64})
    assert digest in sd("lint", name, status=1).stdout
    contract(sd, name=name, trace={"file": "t.csv", "sha256": digest.upper()})
    sd("lint", name, status=0)
    path.unlink()
    assert digest in sd("explain", name, status=0).stdout


def test_variants_of_a_trace_fit_its_pin_and_its_traffic(sd):
    plain = TRACE.encode()
    header, *rows = TRACE.splitlines(keepends=True)
    zipped = gzip.compress(plain)
    for content, pin in [
        (b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n"), plain),
        (TRACE.encode("utf-16"), plain),
        (zipped, plain),
        (zipped, zipped),
        (header + "".join(reversed(rows)), None),
    ]:
        gate = {"metric": "inference.request_rate", "min": "11 requests/s"}
        _, [finding] = lint(sd, [gate], trace=pinned(sd, content, pin))
        assert "only 10.34 requests/s" in finding["reason"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no requests"),
        ("when,in,out\n1,2,3\n", "JSON lines or CSV"),
        ("time,input,output\n", "holds no requests"),
        ("time,input,output\n0,1,2\n1,2\n", "trace:3: `output` is missing"),
        ("time,input,output\n0,1,000,2\n", "trace:2: 4 cells"),
        ("time,input,output\n0,-1,2\n", "trace:2: `input` is a whole number"),
        ("time,input,output\n2024-13-01 00:00:00,1,2\n", "trace:2: `time` is seconds"),
        ("time,input,output\n0,1,2\n1e6,1,2\n", "more than 7 d"),
        ('{"time": 0, "input": 1, "output": 1}\n{"time": 1, "in', "trace:2: this line is not"),
        ('{"time": 0, "prompt": [], "output": 1}', "`prompt` is neither"),
        ("time,input,output,tenant\n0,1,2,a\n1,1,2,x\n", "'x' is not among `tenants`"),
        ("time,input,output,tenant\n0,1,2,a\n1,1,2,a\n", "no request for the tenant 'b'"),
    ],
)
def test_a_bad_trace_is_named(sd, content, cause):
    status, [finding] = lint(sd, trace=pinned(sd, content))
    assert (status, finding["rule"]) == (1, "bad-trace")
    assert cause in finding["reason"]


@pytest.mark.parametrize(
    ("gate", "keys", "status", "rule"),
    [
        (tail("inference.ttft", 99), {}, 0, None),
        (tail("inference.ttft", 99), {"requests": 999}, 1, "too-few-requests"),
        (tail("inference.ttft", [50, 99.9]), {}, 1, "too-few-requests"),
        (tail("inference.ttft", {"any": [50, 99.9]}), {}, 0, None),
        (tail("inference.ttft", 99.9, optional=True), {}, 0, "too-few-requests"),
        (tail("inference.itl", 99.9), {}, 0, None),
        (tail("inference.itl", 99.9), {"requests": 100}, 1, "too-few-requests"),
        (tail("inference.ttft", 75), {}, 1, "no-such-percentile"),
        (tail("inference.ttft", "60..80"), {}, 1, "no-such-percentile"),
        (tail("inference.latency", 50, "2 min"), {}, 0, None),
        (tail("inference.latency", 50, "3 min"), {}, 0, "above-timeout"),
        ({"metric": "inference.ttft", "max": "1 s"}, {}, 0, "open-conditions"),
        ({"metric": "inference.throughput", "min": "2400 tokens/s"}, {}, 0, None),
        ({"metric": "inference.request_rate", "min": "40 requests/s"}, {}, 0, "above-offered"),
        ({"metric": "inference.throughput", "min": "2600 tokens/s"}, {}, 1, "above-offered"),
        ({"metric": "inference.completion", "min": "99.5%"}, {}, 0, None),
        ({"metric": "inference.completion", "min": "95%"}, {}, 0, "stricter-default"),
    ],
)
def test_lint_holds_a_gate_against_the_traffic(sd, gate, keys, status, rule):
    found, findings = lint(sd, [gate], **keys)
    assert (found, [each["rule"] for each in findings]) == (status, [rule] if rule else [])
