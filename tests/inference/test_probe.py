"""The inference probe on one machine, against the scripted server."""

import contextlib
import hashlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from email.utils import formatdate

import pytest

from conftest import SANITIZERS
from server import MODEL, Reply, Server, make_certificate

NO_KEY = {"OPENAI_API_KEY": ""}
DONE = b"data: [DONE]\n\n"
needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl")


class Output:
    def __init__(self, text):
        self.text = text
        self.lines = [json.loads(line) for line in text.splitlines()]
        self.plan, self.end = self.lines[0]["plan"], self.lines[-1].get("end")
        requests = [line for line in self.of("request") if not line.get("warmup")]
        self.requests = sorted(requests, key=lambda line: line["index"])
        self.endings = [line["ended"] for line in self.requests]

    def of(self, kind):
        return [line for line in self.lines if line.get("inference") == kind]

    def times(self, key):
        return sorted(t for tick in self.of("tick") for t, n in tick[key] for _ in range(n))


def words(url, requests, *flags):
    """A later flag takes the place of one of these."""
    usual = {"--rate": 1000, "--arrivals": "even", "--output": 3, "--input": 20, "--lag": "1h"}
    kept = [word for pair in usual.items() if pair[0] not in flags for word in pair]
    service = ["--url", url, "--model", MODEL, "--requests", requests]
    return ["probe", "inference", *service, *kept, *flags]


def probe(sd, server, requests, *flags, status=0, env=None):
    command = words(server.url, requests, "--raw", *flags)
    return Output(sd(*command, status=status, env={**NO_KEY, **(env or {})}).stdout)


@contextlib.contextmanager
def running(sd, *command, **options):
    env = {**os.environ, **SANITIZERS, **NO_KEY}
    command = [sd.executable, *map(str, command)]
    with subprocess.Popen(
        command, cwd=sd.folder, env=env, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    text = process.communicate(timeout=120)[0]
    assert process.returncode == status, text
    return Output(text)


def record(sd, output):
    """The reader's status, and its counts."""
    (run,) = sd.parse(sd.write("run.jsonl", output.text.encode()))
    values = {m["metric"].removeprefix("inference."): m.get("value") for m in run["measurements"]}
    return {**values, "status": run["status"]}


def job(sd, url, kind="replay", section=None, **more):
    section = {"url": url, "model": MODEL, "lag": "1 h", **(section or {})}
    described = json.dumps({"job": kind, "section": section, **more})
    return ["probe", "inference", "--raw", "--job", sd.write("job.json", described)]


def data(**chunk):
    return f"data: {json.dumps(chunk)}\n\n".encode()


def delta(finish=None, **fields):
    return data(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])


STOP = delta("stop")
USAGE = data(choices=[], usage={"prompt_tokens": 7, "completion_tokens": 9, "total_tokens": 16})


def test_four_flags_are_enough(sd):
    with Server() as server:
        flags = ["--url", server.url, "--model", MODEL, "--requests", 2, "--rate", 100]
        run = json.loads(sd("probe", "inference", "--json", *flags, env=NO_KEY).stdout)
    counts = {each["metric"]: each.get("value") for each in run["measurements"]}
    assert counts["inference.offered"] == counts["inference.completed"] == 2
    assert [request.body["max_tokens"] for request in server.requests] == [64, 64]


@pytest.mark.parametrize("api", ["chat", "completions"])
def test_what_is_asked_and_what_is_written(sd, api):
    question = 'Say "é\\\t"?'
    with Server(default=Reply(first=0.02, gap=0.01), answers={question: "It is 42."}) as server:
        flags = ["--api", api, "--answer", f"{question}=42", "--warmup", 2]
        output = probe(sd, server, 6, *flags, "--body", '{"temperature": 0.7, "min_tokens": 2}')
    assert output.end == "done" and output.endings == ["finish"] * 6
    assert (output.plan["requests"], output.plan["span"]) == (6, 5000)
    assert [line["due"] for line in output.requests] == list(range(0, 6000, 1000))
    assert [line["tenant"] for line in output.requests] == list("ababab")
    for line in output.requests:
        assert line["lag"] >= 0 and line["first"] >= 20000 and line["last"] >= 40000
        assert line["chunks"] == line["output_tokens"] == 3
    assert [line["reply"] for line in output.requests if "reply" in line] == ["It is 42."]
    assert (len(output.times("gaps")), len(output.times("blind"))) == (12, 18)

    assert [request.warmup for request in server.requests] == [True] * 2 + [False] * 6
    assert len({request.id for request in server.requests}) == 8
    assert len({request.prompt.split()[0] for request in server.requests}) == 8
    for request in server.requests:
        body, is_known = request.body, question in request.prompt
        assert ("chat" in request.path) == (api == "chat")
        assert "authorization" not in request.headers
        assert body["stream"] and body["stream_options"] == {"include_usage": True}
        asked = body["temperature"], body.get("ignore_eos"), body.get("min_tokens")
        assert asked == ((0, None, None) if is_known else (0.7, True, 2))


def test_a_null_takes_a_field_away_and_each_run_is_new(sd):
    with Server() as server:
        for _ in range(2):
            probe(sd, server, 1, "--body", '{"ignore_eos": null}', "--input", 300000)
    first, second = server.requests
    assert "ignore_eos" not in first.body and len(first.prompt.split()) > 299000
    assert first.id != second.id and first.prompt[:40] != second.prompt[:40]


def test_each_fault_lands_in_its_count(sd):
    faults = [
        (Reply(split=1), "finish"),
        (Reply(done=False, usage=False), "finish"),
        (Reply(status=429), "status"),
        (Reply(status=503), "status"),
        (Reply(status=500), "status"),
        (Reply(fault="hangup"), "broken"),
        (Reply(fault="reset", after=1), "broken"),
        (Reply(fault="cut", after=2), "cut"),
        (Reply(fault="drop", after=2), "cut"),
        (Reply(fault="error", after=1), "error"),
        (Reply(finish="abort"), "error"),
        (Reply(fault="garbled", after=1), "garbled"),
        (Reply(tokens=0), "garbled"),
    ]
    with Server(dict(enumerate(reply for reply, _ in faults))) as server:
        output = probe(sd, server, len(faults))
    assert output.endings == [ending for _, ending in faults]
    assert len(server.requests) == len(faults)
    assert "output_tokens" not in output.requests[1]
    assert output.requests[2]["text"] == "scripted refusal"
    counts = record(sd, output)
    assert [counts[name] for name in ("offered", "completed", "rejected", "failed")] == [
        13,
        2,
        2,
        9,
    ]


def test_a_stall_times_out(sd):
    script = {0: Reply(fault="stall"), 1: Reply(fault="stall", after=2), 2: Reply(first=600)}
    script[3] = Reply(raw=[delta(content="a"), STOP], fault="stall")
    with Server(script) as server:
        output = probe(sd, server, 4, "--timeout", "1s", "--retries", 3)
    assert output.endings == ["timeout"] * 4
    assert all(line["last"] >= 1000000 and "earlier" not in line for line in output.requests)
    assert record(sd, output)["timed_out"] == 4


A, B = delta(content="a"), delta(content="b")
WHOLE = A + B + STOP + USAGE + DONE
CALL = {"index": 0, "function": {"name": None, "arguments": "{"}}
STREAMS = {
    "several in a read": ([WHOLE], "finish", 2),
    "CRLF": ([WHOLE.replace(b"\n", b"\r\n")], "finish", 2),
    "CR": ([WHOLE.replace(b"\n", b"\r")], "finish", 2),
    "BOM": ([b"\xef\xbb\xbf" + WHOLE], "finish", 2),
    "blanks": ([WHOLE.replace(b"data: ", b"data:").replace(b"\n\n", b" \n\n\n")], "finish", 2),
    "comments": ([b": ping\n\nevent: message\nid: 1\nretry: 5\n", WHOLE], "finish", 2),
    "lines": ([WHOLE.replace(b', "delta"', b',\n: c\ndata: "delta"')], "finish", 2),
    "no output": (
        [delta(role="assistant", content=None), delta(content=""), delta(), b"data:\n\n", WHOLE],
        "finish",
        2,
    ),
    "reasoning": (
        [delta(reasoning_content="x"), delta(reasoning="x", reasoning_content="x"), WHOLE],
        "finish",
        4,
    ),
    "tool call": ([delta(tool_calls=[CALL]), delta("tool_calls"), USAGE, DONE], "finish", 1),
    "all in the last": ([A, delta("length", content="b"), USAGE.strip()], "finish", 2),
    "odd values": (
        [
            b'data: {"error": null, "usage": null, "x": [-Infinity, -1.5e-3, {}, [], true], '
            b'"choices": [{"text": "\\ud83d \xf0\x9f", "finish_reason": ""}]}\n\n',
            WHOLE,
        ],
        "finish",
        3,
    ),
    "words that are not fields": ([delta(content='"error": {} [DONE]'), WHOLE], "finish", 3),
    "after the end": ([WHOLE, A, b"data: junk\n\n"], "finish", 2),
    "no finish": ([A, USAGE, DONE], "cut", 1),
    "half an event": ([A, STOP[:30]], "cut", 1),
    "nothing": ([], "cut", 0),
    "only a role": ([delta(role="assistant"), STOP, USAGE, DONE], "garbled", 0),
    "flat error": ([A, data(object="error", message="no room"), STOP, DONE], "error", 1),
    "error field": ([A, b'error: {"code": 400, "message": "no room"}\n\n', DONE], "error", 1),
    "error event": ([A, b"event: error\ndata: no room\n\n", STOP, DONE], "error", 1),
    "error after the finish": ([A, STOP, data(error="no room"), DONE], "error", 1),
    "no stream": ([b'{"choices": [{"text": "a", "finish_reason": "stop"}]}'], "garbled", 0),
    "a page": ([b"<html>\n\nSign in\n</html>\n"], "garbled", 0),
    "no object": ([A, b"data: [1]\n\n", STOP, DONE], "garbled", 1),
    "two objects": ([A, b"data: {} {}\n\n", STOP, DONE], "garbled", 1),
    "a NUL": ([A, b"data: {}\0\n\n", STOP, DONE], "garbled", 1),
    "deep": ([A, b'data: {"x": ' + b"[" * 200 + b"]" * 200 + b"}\n\n", STOP], "garbled", 1),
}


@pytest.mark.parametrize("split", [0, 1, 7])
def test_streams_of_every_shape(sd, split):
    script = [Reply(raw=raw, split=split) for raw, _, _ in STREAMS.values()]
    with Server(dict(enumerate(script))) as server:
        lines = dict(zip(STREAMS, probe(sd, server, len(STREAMS)).requests, strict=True))
    assert {name: (line["ended"], line["chunks"]) for name, line in lines.items()} == {
        name: (ending, chunks) for name, (_, ending, chunks) in STREAMS.items()
    }
    for line in lines.values():
        assert ("first" in line) == (line["chunks"] > 0)
        assert line["ended"] != "error" or line["text"] == "no room"
        assert line["ended"] != "finish" or (line["prompt_tokens"], line["output_tokens"]) == (7, 9)


def test_the_first_token_is_the_first_with_output(sd):
    with Server(default=Reply(raw=[delta(role="assistant", content=""), WHOLE], gap=0.1)) as server:
        assert probe(sd, server, 1).requests[0]["first"] >= 100000


def test_done_ends_a_request_whatever_the_connection_does_then(sd):
    script = {0: Reply(raw=[WHOLE], fault="stall"), 1: Reply(raw=[WHOLE], fault="drop")}
    script[2] = Reply(raw=[A, STOP], fault="drop")
    with Server(script) as server:
        assert probe(sd, server, 3).endings == ["finish", "finish", "broken"]


def test_a_reply_may_hold_only_so_much(sd):
    much = b"x" * (3 << 20)
    script = {0: Reply(raw=[b"data: ", much]), 1: Reply(status=500, raw=[much])}
    script[2] = Reply(raw=[b"data: " + b"x" * 1000 + b"\n"] * 1100)
    script[3] = Reply(raw=[delta(content="x" * 400000)] * 3 + [STOP])
    script[4] = Reply(status=429, retry_after="1" + f"\r\nX-Pad: {'x' * 1000}" * 400)
    with Server(script) as server:
        output = probe(sd, server, 6, "--answer", "q=a")
    assert output.endings == ["garbled", "status", "garbled", "garbled", "status", "finish"]
    assert all(len(line.get("text", "")) <= 300 for line in output.requests)


def test_what_is_tried_again_and_what_is_not(sd):
    well = Reply()
    script = {
        0: [Reply(status=429), Reply(status=502), well],
        1: [Reply(fault="cut", after=1), Reply(fault="hangup"), well],
        2: [Reply(status=503)],
        3: [Reply(status=400), well],
        4: [Reply(fault="error"), well],
        5: [Reply(fault="garbled"), well],
        6: [Reply(status=429, retry_after=1), well],
        7: [Reply(status=429, retry_after=3600), well],
        8: [Reply(status=503, retry_after=formatdate(time.time() + 3600, usegmt=True)), well],
    }
    with Server(script) as server:
        output = probe(sd, server, 9, "--retries", 2, "--backoff", "50ms")
    lines = output.requests
    attempts = [3, 3, 3, 1, 1, 1, 2, 1, 1]
    assert [len(line.get("earlier", [])) + 1 for line in lines] == attempts
    assert Counter(request.index for request in server.requests) == dict(enumerate(attempts))
    assert len({request.id for request in server.requests}) == sum(attempts)
    assert [at for at, ending in enumerate(output.endings) if ending == "finish"] == [0, 1, 6]
    assert lines[1]["earlier"] == [
        {"ended": "cut", "status": 200, "began": True},
        {"ended": "broken"},
    ]
    assert lines[1]["chunks"] == 3 and lines[0]["first"] >= 150000 and lines[6]["first"] >= 1000000
    assert record(sd, output)["retries"] == 7


def test_nothing_listens(sd):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        command = words(f"http://127.0.0.1:{closed.getsockname()[1]}", 2, "--retries", 1)
        output = Output(sd(*command, "--raw", status=0, env=NO_KEY).stdout)
        assert "no request reached" in sd(*command, status=4, env=NO_KEY).stdout
    assert output.endings == ["unreachable"] * 2
    assert output.requests[0]["earlier"] == [{"ended": "unreachable"}]


def test_a_slow_server_does_not_slow_the_client_nor_do_few_files(sd):
    """No request is answered until all 300 have come."""

    def script(request):
        if len(server.requests) == 300:
            for _ in range(300):
                server.free.release()

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 1000))

    with Server(script, slots=0) as server, running(
        sd, *words(server.url, 300, "--raw"), preexec_fn=limit
    ) as process:
        output = finish(process)
    assert output.endings == ["finish"] * 300
    assert output.requests[0]["first"] >= 299000


def test_a_lack_of_files_is_the_clients_own(sd):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    with Server(default=Reply(first=0.5)) as server:
        command = words(server.url, 40, "--raw", "--rate", 1000000, "--retries", 1)
        with running(sd, *command, preexec_fn=limit) as process:
            output = finish(process)
    assert set(output.endings) == {"finish", "local"}
    assert "Too many open files" in output.of("trouble")[0]["text"]
    counts = record(sd, output)
    assert counts["status"] == "incomplete" and not counts.get("failed")


def frozen_while_answered(sd, seconds, *flags):
    """The client is not run from before the first answer until that long after it."""
    with Server(slots=0) as server, running(sd, *words(server.url, *flags, "--raw")) as process:
        server.wait_for(1)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        server.loop.call_soon_threadsafe(server.free.release)
        while not server.counts["length"]:
            time.sleep(0.01)
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)
        return finish(process)


def test_a_client_that_was_not_run_owns_up_to_it(sd):
    output = frozen_while_answered(sd, 0.5, 8, "--rate", 20, "--lag", "100ms")
    assert output.endings == ["finish"] * 8
    assert output.times("blind")[-3] >= 500000
    assert record(sd, output)["status"] == "incomplete"


def test_an_answer_that_lay_unread_is_no_timeout(sd):
    output = frozen_while_answered(sd, 2, 1, "--timeout", "2s", "--lag", "1ms")
    assert output.endings == ["local"]


def test_a_late_client_holds(sd):
    with Server() as server:
        result = sd(*words(server.url, 10, "--lag", "1us"), status=4, env=NO_KEY)
    assert "the client was the bottleneck" in result.stdout


def test_output_that_nobody_reads_holds_up_no_request(sd):
    with Server(default=Reply(status=500, text="x" * 300)) as server, running(
        sd, *words(server.url, 300, "--raw")
    ) as process:
        server.wait_for(300)
        output = finish(process)
    assert len(output.text) > 2 * 65536 and output.end == "done"


def test_a_wrong_answer_aborts(sd):
    with Server(
        {0: Reply(fault="stall"), 1: Reply(text="Lyon")}, answers={"France": "Paris"}
    ) as server:
        flags = ["--answer", "France?=Paris", "--answer-share", "50%", "--rate", 10]
        output = probe(sd, server, 10000, *flags, status=1)
        assert "Lyon" in sd(*words(server.url, 2, *flags), status=1, env=NO_KEY).stdout
    assert output.end == "aborted" and output.endings[:2] == ["stopped", "finish"]
    assert (output.requests[1]["contains"], output.requests[1]["reply"]) == ("Paris", "Lyon")
    assert record(sd, output)["status"] == "failed"


def test_an_answer_is_judged_on_its_content_once_it_has_finished(sd):
    right = [delta(reasoning_content="Lyon?"), delta(content="Pé"), delta(content="😀\n"), STOP]
    script = {0: Reply(raw=right), 1: Reply(text="Lyon no", fault="cut", after=1)}
    flags = ["--answer", "q=pé😀", "--answer-share", "100%"]
    with Server(script) as server:
        output = probe(sd, server, 2, *flags)
    assert [line["reply"] for line in output.requests] == ["Pé😀\n", "Lyon"]
    with Server(default=Reply(raw=[delta(reasoning="pé😀"), delta(content="no"), STOP])) as server:
        output = probe(sd, server, 2, *flags, "--warmup", 3, status=1)
    assert output.end == "aborted" and len(server.requests) == 1


@pytest.mark.parametrize("thought", [{"reasoning_content": "Hm"}, {"content": "<think>Hm"}])
def test_an_answer_that_reasoning_never_got_to_holds(sd, thought):
    ran_out = data(choices=[{"delta": {}, "finish_reason": "length"}])
    with Server(default=Reply(raw=[delta(**thought), ran_out])) as server:
        output = probe(sd, server, 2, "--answer", "q=42")
    run = json.loads(sd("parse", "--json", sd.write("thought.log", output.text)).stdout)
    assert run["status"] == "incomplete" and "raise that answer's `output`" in run["reason"]


def test_a_right_answer_may_look_like_a_part_of_the_key(sd):
    with Server(answers={"Count": "12345678"}) as server:
        env = {"OPENAI_API_KEY": "sk-123456789"}
        output = probe(sd, server, 1, "--answer", "Count=12345678", env=env)
    assert record(sd, output)["status"] == "ok"


def test_a_key_in_a_label_of_the_metrics_is_masked(sd):
    key = "Zp4Rr81nWq6Ye3Hs"
    with Server() as server:
        plain = server.metrics
        server.metrics = lambda: plain().replace("engine=", f'user="{key}",engine=')
        flags = ["--key-variable", "OF_B", "--metrics", server.metrics_url]
        output = probe(sd, server, 1, *flags, env={"OF_B": key})
    assert "[masked" in output.of("server")[0]["text"] and key not in output.text


def test_a_refusal_within_a_stream_is_a_rejection(sd):
    full = data(error={"object": "error", "message": "The queue is full.", "code": 503})
    script = {0: Reply(raw=[full, DONE]), 1: Reply(raw=[delta(content="a"), full, DONE])}
    with Server(script) as server:
        output = probe(sd, server, 2)
    found = [(line["ended"], line["status"]) for line in output.requests]
    assert found == [("status", 503), ("error", 200)]


def test_a_model_s_refusal_fails_and_a_function_call_is_output(sd):
    replies = [
        [delta(content="a", refusal=None), delta(refusal="No."), STOP],
        [delta(function_call={"name": "f"}, refusal=""), delta("function_call")],
    ]
    with Server({i: Reply(raw=[*raw, DONE]) for i, raw in enumerate(replies)}) as server:
        output = probe(sd, server, 2)
    assert output.endings == ["error", "finish"]
    assert output.requests[0]["text"] == "the model refused to answer"


def test_a_chat_s_length_can_go_by_its_newer_name(sd):
    flags = ["--body", '{"max_tokens": null}']
    with Server(default=Reply(tokens=3)) as server:
        probe(sd, server, 1, *flags)
        refused = sd(*words(server.url, 1, *flags, "--api", "completions"), status=2)
    body = server.requests[0].body
    assert body["max_completion_tokens"] == 3 and "max_tokens" not in body
    assert "cannot set `max_tokens`" in refused.stderr


def letters(field, text):
    return [delta(**{field: letter}) for letter in text]


LEAKS = {
    "tokens": lambda text: Reply(raw=letters("content", text), fault="stall"),
    "upper case": lambda text: Reply(raw=letters("content", text.upper())),
    "reasoning": lambda text: Reply(raw=[delta(reasoning=c, reasoning_content=c) for c in text]),
    "a refusal": lambda text: Reply(raw=letters("refusal", text)),
    "an error": lambda text: Reply(status=503, raw=[b"x" * 9000, *(c.encode() for c in text)]),
    "a header": lambda text: Reply(status=429, retry_after=text),
    "after the end": lambda text: Reply(raw=[WHOLE + b"".join(letters("content", text))]),
    "another field": lambda text: Reply(raw=[data(prompt=text), WHOLE]),
}


@pytest.mark.parametrize("how", LEAKS)
def test_a_leak_aborts(sd, how):
    """The first warm-up is told its own marker, which is no leak."""

    def marker():
        return server.requests[0].prompt.split()[2]

    def script(request):
        return Reply(text=marker()) if request.index == 0 else LEAKS[how](f"see {marker()}.")

    with Server(script) as server:
        output = probe(sd, server, 2, "--warmup", 3, "--retries", 1, status=1)
    own, other = output.of("request")
    assert "leak" not in own and output.end == "aborted" and len(server.requests) == 2
    assert other["leak"]["tenant"] == "a" and f"see {marker()}" in other["leak"]["text"].lower()


def test_keys_are_sent_and_never_written(sd):
    common, own = "k3Jd9/Qw8zLm20Xv7Tb5", "Zp4Rr81nWq6Ye3Hs"
    env = {"OPENAI_API_KEY": common + "\n", "OF_B": own}
    echoes = {
        0: Reply(status=500, text="x" * 290 + common),
        1: Reply(raw=[data(error=f"{own[:12]}..., {common}").replace(b"/", b"\\/")]),
        2: Reply(raw=[*letters("content", f"42 {common}"), STOP]),
        3: Reply(finish=own),
        4: Reply(raw=[common.encode()]),
    }
    flags = ["--tenant", "a", "--tenant", "b=OF_B", "--answer", "q=42"]
    with Server(echoes, keys=[common, own]) as server:
        text = probe(sd, server, 5, *flags, env=env).text
    sent = {request.index: request.headers["authorization"] for request in server.requests}
    assert sent == {index: f"Bearer {own if index % 2 else common}" for index in range(5)}
    with Server(keys=[]) as server:
        refused = probe(sd, server, 2, *flags, env=env)
    assert refused.requests[0]["text"] == "Incorrect key provided: [masked]"
    assert all("[masked]" in json.dumps(line) for line in Output(text).requests)
    for key in (common, own):
        assert not any(key[at : at + 8] in text + refused.text for at in range(len(key) - 7))


@needs_openssl
def test_tls_is_verified(sd, tmp_path):
    pair = make_certificate(tmp_path)
    with Server({1: Reply(split=5), 2: Reply(fault="cut", after=1)}, tls=pair) as server:
        untrusted = probe(sd, server, 1)
        assert not server.requests
        trusted = probe(sd, server, 3, "--ca-file", pair[0], "--input", 30000)
        unusable = probe(sd, server, 1, "--ca-file", sd.write("empty.pem", "nothing\n"))
    assert trusted.endings == ["finish", "finish", "cut"]
    assert untrusted.endings == ["unreachable"] and "certificate" in untrusted.requests[0]["text"]
    assert unusable.endings == ["local"]


@pytest.mark.parametrize("tls", [False, pytest.param(True, marks=needs_openssl)])
def test_no_request_is_sent_twice_unseen(sd, tmp_path, tls):
    """libcurl would, when a connection that it kept dies without an answer."""
    pair = make_certificate(tmp_path) if tls else None
    with Server({0: Reply(fault="hangup")}, tls=pair) as server:
        output = probe(sd, server, 1, "--warmup", 1, *(["--ca-file", pair[0]] if tls else []))
    warmup, only = server.requests
    assert (warmup.connection == only.connection) == tls
    assert output.endings == ["broken"]


TRACE = "".join(
    json.dumps({"time": due, "input": 20, "output": output}) + "\n"
    for due, output in [(0, 1), (0.02, 2), (0.08, 3)]
)


def test_a_trace_by_flags_and_by_a_job(sd):
    sd.write("copy.jsonl", TRACE)
    pin = {"file": "elsewhere.jsonl", "sha256": hashlib.sha256(TRACE.encode()).hexdigest()}
    with Server() as server:
        flags = ["--url", server.url, "--model", MODEL, "--trace", "copy.jsonl", "--speed", 2]
        by_flags = Output(sd("probe", "inference", "--raw", *flags, status=0, env=NO_KEY).stdout)
        section = {"trace": {**pin, "speed": 2}, "build": "v1"}
        command = job(
            sd, server.url, "search", section, speed=4, trace="copy.jsonl", clients=["n1"]
        )
        by_job = Output(sd(*command, status=0, env=NO_KEY).stdout)
        sd.write("copy.jsonl", TRACE.replace("0.08", "0.8"))
        assert "not the agreed trace" in sd(*command, status=2).stderr
    assert [line["due"] for line in by_flags.requests] == [0, 10000, 40000]
    assert [(line["due"], line["chunks"]) for line in by_job.requests] == [
        (0, 1),
        (2500, 2),
        (10000, 3),
    ]
    plan = by_job.plan
    assert plan["traffic"] == by_flags.plan["traffic"]
    assert (plan["job"], plan["speed"], plan["clients"], plan["build"]) == (
        "search",
        4,
        ["n1"],
        "v1",
    )


ROUND = {"requests": 3, "rate": "50 requests/s", "arrivals": "even"}
ROUND["mix"] = [{"input": 20, "output": 2}]


def test_a_drill_goes_round_until_it_is_stopped(sd):
    with Server(default=Reply(first=0.3)) as server, running(
        sd, *job(sd, server.url, "drill", ROUND)
    ) as process:
        server.wait_for(8)
        process.terminate()
        output = finish(process)
    (stop,) = output.of("stop")
    count = stop["requests"]
    assert count == len(server.requests) >= 8 and "requests" not in output.plan
    assert [line["due"] for line in output.requests] == [20000 * i for i in range(count)]
    assert stop["span"] == 20000 * (count - 1) <= stop["t"]
    assert output.end == "done" and output.endings == ["finish"] * count
    assert len({request.prompt for request in server.requests}) == count


def test_a_drill_whose_output_is_lost_stops(sd):
    with Server() as server, running(sd, *job(sd, server.url, "drill", ROUND)) as process:
        server.wait_for(1)
        process.stdout.close()
        assert process.wait(120) == 2


def test_a_replay_that_is_stopped_has_no_end(sd):
    with Server(default=Reply(fault="stall")) as server, running(
        sd, *words(server.url, 2, "--raw")
    ) as process:
        server.wait_for(2)
        process.terminate()
        output = finish(process, status=1)
    assert output.endings == ["stopped"] * 2 and output.end is None
    assert record(sd, output)["status"] == "incomplete"


def test_a_job_tells_of_a_missing_key_in_its_output(sd):
    with Server() as server:
        command = job(sd, server.url, section={**ROUND, "key_variable": "OF_NOBODY"})
        output = Output(sd(*command, status=1).stdout)
    assert "OF_NOBODY" in output.of("trouble")[0]["text"] and not server.requests


def test_bad_input_is_named(sd):
    flags = [
        (["--api", "rest"], "shakedown: --api is chat or"),
        (["--rate", "0"], "shakedown: --rate lies"),
        (["--rate", "fast"], "shakedown: --rate: 'fast'"),
        (["--answer-share", "200%"], "shakedown: --answer-share lies"),
        (["--tenant", "a=1"], "shakedown: --tenant: `key_variable`"),
        (["--output", "9..2"], "shakedown: --output is"),
        (["--answer", "no sign"], "PROMPT=TEXT"),
        (["--body", "{"], "--body"),
        (["--trace", "t.jsonl"], "cannot go with --trace"),
        (["--speed", "2"], "--speed goes with --trace"),
        (["--job", "job.json"], "cannot go with --job"),
        (["--ca-file", "absent.pem"], "absent.pem"),
        (["--key-variable", "OF_NOBODY"], "OF_NOBODY"),
        (["--key-variable", "OF_TWO_LINES"], "no header may have"),
    ]
    jobs = [({"job": "soak"}, "`job`"), ({"speed": 0}, "`speed`"), ({"sped": 2}, "'sped'")]
    env = {**NO_KEY, "OF_TWO_LINES": "abc\r\nX-More: 1"}
    with Server() as server:
        for more, cause in flags:
            assert cause in sd(*words(server.url, 1, *more), status=2, env=env).stderr
        for more, cause in jobs:
            assert cause in sd(*job(sd, server.url, section=ROUND, **more), status=2).stderr
        assert "needs --url" in sd("probe", "inference", "--url", server.url, status=2).stderr
    assert not server.connections
    flags = ["--dir", ".", "--size", "1MiB", "--block", "1000"]
    assert "shakedown: --block lies" in sd("probe", "storage", *flags, status=2).stderr
