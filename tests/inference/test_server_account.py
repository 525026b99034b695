"""The server's own account: written looks at each engine's metrics, and the probe's own."""

import json
import signal
import subprocess

import pytest
from inference_lines import lines_of, log_of, lost, request

from conftest import EXECUTABLE
from server import MODEL, Reply, Server

TEN = [request()] * 10  # of 11 tokens each


def vllm(stop, model="m", more=""):
    labels = f'engine="0",finished_reason="stop",model_name="{model}"'
    return f"vllm:request_success_total{{{labels}}} {stop}\n{more}"


def llama(tokens):
    return f"llamacpp:tokens_predicted_total {tokens}\nllamacpp:requests_processing 0\n"


def look(when, page, source="one"):
    fields = page if isinstance(page, dict) else {"text": page}
    return {"inference": "server", "when": when, "t": 0, "source": source, **fields}


def looks(before, after, source="one"):
    return [look("before", before, source), look("after", after, source)]


def log_line(**fields):
    return [{"inference": "server-log", "status": 0, "missing": [], **fields}]


def unreconciled(sd, log):
    """The count and its note, or None and the reason."""
    [run] = map(json.loads, sd("parse", "--json", log).stdout.splitlines())
    [found] = [m for m in run["measurements"] if m["metric"] == "inference.unreconciled"]
    return found["value"], found["labels"].get("note") or found["unavailable"]


def reconcile(sd, account, requests=TEN):
    *lines, end = lines_of(requests)
    return unreconciled(sd, log_of(sd, [*lines, *account, end]))


SGLANG_IDLE = 'sglang:num_running_reqs{model_name="m",tp_rank="0"} 0.0\n'
AGREEING = {
    "vllm": looks(vllm("5.0"), vllm("15.0")),
    "replicas": looks(vllm(0), vllm(4)) + looks(vllm("1.234567e+06"), vllm("1.234573e+06"), "two"),
    "reasons and engines": looks(
        vllm(0),
        vllm(3)
        + vllm(7).replace('"0"', '"1"').replace("stop", "length")
        + vllm(9).replace("stop", "abort"),
    ),
    "another model": looks(vllm(0) + vllm(0, "x"), vllm(10) + vllm(500, "x")),
    "sglang's first count, and an idle replica": looks(
        "", 'sglang:num_requests_total{is_streaming="true",model_name="m"} 10.0'
    )
    + looks(SGLANG_IDLE, SGLANG_IDLE, "two"),
    "underscores": looks("sglang_num_requests_total 1", "sglang_num_requests_total 11"),
    "tensorrt": looks(
        "",
        'trtllm_request_success_total{finished_reason="length",model_name="m"} 10\n'
        'trtllm_request_success_total{finished_reason="cancelled",model_name="m"} 2\n'
        "trtllm_num_requests_completed_total 12\n",
    ),
    "the format's freedoms": looks(
        vllm(5),
        "\ufeff# HELP vllm:request_success_total 7\r\n\r\n"
        ' \tvllm:request_success_total { model_name = "m" , "finished_reason"="stop",'
        'engine="0",empty="", }\t15 1700000000000\r\n'
        'vllm:request_success_total{note="a \\"} 1,\\\\",model_name="x"} 3\n'
        "vllm:request_success_total_more 4\nvllm:num_requests_waiting NaN",
    ),
}


@pytest.mark.parametrize("case", AGREEING)
def test_counts_agree(sd, case):
    assert reconcile(sd, AGREEING[case]) == (0, "the server counted 10 requests, and the client 10")


def test_a_difference_either_way_is_explained(sd):
    count, note = reconcile(sd, looks(vllm(0), vllm(13)))
    assert count == 3 and "other traffic" in note
    count, note = reconcile(sd, looks(vllm(0, "/models/x"), vllm(6, "/models/x")))
    assert count == 4 and "a replica is not in" in note and "'/models/x'" in note


@pytest.mark.parametrize(("counted", "difference"), [(9, 1), (10, 0), (15, 0), (16, 1)])
def test_what_was_given_up_or_retried_gives_a_range(sd, counted, difference):
    earlier = [{"ended": "broken"}, {"ended": "status", "status": 429}]
    doubtful = [lost("timeout"), lost("cut", 200), lost("status", 504), request(finish="abort")]
    never = [lost("status", 429), lost("status", 401), lost("unreachable")]
    warmup = request(warmup=True)
    requests = [*TEN[1:], request(earlier=earlier), *doubtful, *never, warmup]
    count, note = reconcile(sd, looks(vllm(0), vllm(counted)), requests)
    assert count == difference and "the client 10 to 15" in note


def test_llama_cpp_is_held_to_tokens(sd):
    assert reconcile(sd, looks(llama(7), llama(117)))[0] == 0
    count, note = reconcile(sd, looks(llama(7), llama(106)))
    assert count == 11 and "99 output tokens, and the client 110" in note
    assert reconcile(sd, looks(llama(0), llama(122)), [*TEN, lost("timeout")])[0] == 1
    count, why = reconcile(sd, looks(llama(0), llama(110)), [request(output_tokens=None)])
    assert count is None and "no usage report" in why
    both = looks(llama(0), llama(44)) + looks("", vllm(6) + "vllm:generation_tokens_total 66", "2")
    assert reconcile(sd, both)[0] == 0


def test_llama_cpp_rounds_to_six_digits(sd):
    count, note = reconcile(sd, looks(llama("1.23457e+07"), llama("1.23458e+07")))
    assert count == 0 and "100 output tokens (to within 100)" in note
    assert reconcile(sd, looks(llama("1.23457e+06"), llama("1.23460e+06")))[0] == 70


def started(seconds):
    return f"process_start_time_seconds {seconds}\n"


UNAVAILABLE = [
    (looks(vllm(50), vllm(10)), "restarted"),
    (looks(vllm(2), vllm(12).replace("stop", "length")), "restarted"),
    (looks(vllm(0, more=started(100)), vllm(10, more=started(200))), "restarted"),
    (looks({"text": llama(0), "started": "1"}, {"text": llama(110), "started": "2"}), "restarted"),
    ([look("before", vllm(5)), look("during", vllm(1)), look("after", vllm(15))], "restarted"),
    ([look("after", vllm(10))], "one was not read before"),
    (looks(vllm(0), vllm(10)) + [look("before", vllm(0), "two")], "two was not read after"),
    (looks({"error": "refused"}, vllm(10)), "before the traffic: refused"),
    (looks(vllm(0), vllm(10)) + looks(started(1), started(1), "two"), "two has no metric of"),
    (looks(SGLANG_IDLE, SGLANG_IDLE), "count no requests"),
    (looks("", vllm(10, "x") + vllm(0, "y")), "none is 'm'"),
    (looks(vllm(0), vllm(5) + vllm(5)), "comes twice"),
    (looks(vllm(0), vllm("NaN")), "garbled"),
    (looks(vllm(0), "vllm:request_success_total{" + 'engine="0",' * 300 + "} 10"), "garbled"),
    (looks(vllm(0), 'vllm:request_success_total{a="b\\'), "garbled"),
    (looks(vllm(0), vllm(10)) + log_line(status=1, seen=10), "exited with status 1"),
    (looks(vllm(0), {}) + log_line(seen=10), "no text"),
    (log_line(), "no result"),
]


@pytest.mark.parametrize(("account", "reason"), UNAVAILABLE)
def test_without_a_sound_count_there_is_none(sd, account, reason):
    count, why = reconcile(sd, account)
    assert count is None and reason in why


def test_neither_account_makes_up_for_the_other(sd):
    count, note = reconcile(sd, looks(vllm(0), vllm(10)) + log_line(seen=8, missing=[2, 7]))
    assert count == 2 and note.endswith("8 of 10 completed requests; the first that it lacks: 2, 7")
    assert reconcile(sd, looks(vllm(0), vllm(11)) + log_line(seen=10))[0] == 1


def job_of(sd, server, account, job="replay", **keys):
    section = {"url": server.url, "model": MODEL, "requests": 12, "rate": "400 requests/s"}
    section |= {"mix": [{"input": 20, "output": 2}], "lag": "60 s", "server": account, **keys}
    sd.write("job.json", json.dumps({"job": job, "section": section}))
    return ["probe", "inference", "--raw", "--job", "job.json"]


def probe(sd, server, account, env=None, **keys):
    """Its lines about the server, and what they come to."""
    text = sd(*job_of(sd, server, account, **keys), status=0, env=env).stdout
    lines = [json.loads(line) for line in text.splitlines()]
    own = [line for line in lines if line.get("inference", "").startswith("server")]
    return own, unreconciled(sd, sd.write("run.log", text))


class Lagging(Server):
    """Its metrics are those of two looks ago."""

    past = ()

    def metrics(self):
        self.past = [*self.past, super().metrics()][-3:]
        return "python_gc_collections_total 5\n" + self.past[0]


def test_the_probe_waits_for_counters_that_lag(sd):
    with Lagging() as server:
        (before, after), found = probe(sd, server, {"metrics": [server.metrics_url]}, warmup=3)
    assert found == (0, "the server counted 12 requests, and the client 12")
    assert (before["when"], after["when"]) == ("before", "after")
    assert before["t"] < 0 < after["t"]
    assert "python_gc" not in after["text"] and "# TYPE" not in after["text"]


class Watched(Server):
    """Keeps the key of each look at its metrics."""

    def __enter__(self):
        self.shown = set()
        return super().__enter__()

    async def exchange(self, reader, writer, connection):
        read = reader.readuntil

        async def read_head(end):
            head = await read(end)
            if head.startswith(b"GET"):
                self.shown.add(b"\r\nAuthorization: Bearer our-own-key\r\n" in head)
            return head

        reader.readuntil = read_head
        try:
            await super().exchange(reader, writer, connection)
        finally:
            reader.readuntil = read


def test_the_key_goes_only_to_the_service(sd):
    with Watched() as server, Watched() as other:
        sources = [server.metrics_url, other.metrics_url, other.url + "/none"]
        lines, found = probe(sd, server, {"metrics": sources}, {"OPENAI_API_KEY": "our-own-key"})
    assert (server.shown, other.shown) == ({True}, {False})
    assert found[0] is None and "/none was not read before the traffic" in found[1]
    assert "status 404" in found[1] and "our-own-key" not in json.dumps(lines)


def test_the_log_must_have_the_attempt_that_completed(sd):
    busy, unlogged = Reply(status=503), Reply(counted=False)
    script = {2: unlogged, 4: [busy, Reply()], 6: [busy, unlogged], 8: Reply(status=400)}
    with Server(script, log=sd.folder / "served.log") as server:
        account = {"log": "cat served.log served.log"}
        (line,), found = probe(sd, server, account, retries=1, backoff="1 ms", warmup=3)
    assert (line["seen"], line["missing"], found[0]) == (9, [2, 6], 2)


# Without a newline, among NULs, on standard error, and across the reads of a pipe.
SPLIT = "for id in $(grep -o 'shakedown-[^:]*' served.log); do head -c 65530 /dev/zero; "
SPLIT += "printf %.20s $id; sleep 0.01; printf %s $id | cut -c21- | tr -d '\\n'; done >&2"
LATE = "if [ -e again ]; then cat served.log; else touch again; head -1 served.log; fi"


@pytest.mark.parametrize("command", [SPLIT, LATE], ids=["split", "late"])
def test_ids_are_found_however_they_come(sd, command):
    with Server(log=sd.folder / "served.log") as server:
        _, found = probe(sd, server, {"log": command})
    assert found == (0, "the server's log has 12 of 12 completed requests")


@pytest.mark.parametrize(
    ("ending", "reason"), [("exit 3", "exited with status 3"), ("sleep 600", "not end in time")]
)
def test_a_log_command_that_fails_proves_nothing(sd, ending, reason):
    with Server(log=sd.folder / "served.log") as server:
        timeout = "1 s" if "sleep" in ending else "60 s"
        _, (count, why) = probe(sd, server, {"log": f"cat served.log; {ending}"}, timeout=timeout)
    assert count is None and reason in why


def test_a_drill_looks_meanwhile(sd):
    with Server() as server:
        words = job_of(sd, server, {"metrics": [server.metrics_url]}, "drill", rate="20 requests/s")
        with subprocess.Popen([EXECUTABLE, *words], cwd=sd.folder, stdout=subprocess.PIPE) as run:
            lines = []
            for line in run.stdout:
                lines.append(json.loads(line))
                if lines[-1].get("when") == "during":
                    run.send_signal(signal.SIGTERM)
    times = [(line["when"], line["t"]) for line in lines if "when" in line]
    assert [times[at][0] for at in (0, 1, -1)] == ["before", "during", "after"]
    assert times[1][1] >= 2_000_000
    assert run.returncode == 0 and unreconciled(sd, log_of(sd, lines))[0] == 0
