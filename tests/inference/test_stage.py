"""The stage `inference`: replays, the abort and its rollback, the search, and what counts."""

import gzip
import hashlib
import json
import os
import re
import signal
import subprocess
import tarfile
import time

import pytest
from inference_lines import lines_of, log_of, lost, request

from conftest import EXECUTABLE, ROOT, SANITIZERS
from server import MODEL, Reply, Server

RUN = ["inference", "--contract", "c.yaml", "--out", "ev"]
QUESTION = {"prompt": "What is the capital of France?", "contains": "Paris"}
REQUESTS = 20
SEARCH = {"from": "100 requests/s", "to": "900 requests/s", "steps": 4}
TAIL = {"id": "tail", "metric": "inference.ttft", "where": {"percentile": 50}, "max": "200 ms"}


def agree(sd, server=None, gates=(), top=None, **keys):
    url = server.url if server else "http://serving.example"
    section = {"url": url, "model": MODEL, "requests": REQUESTS, "rate": "400 requests/s"}
    section |= {"mix": [{"input": 20, "output": 2}], "answers": [QUESTION], "lag": "60 s"}
    section |= {"server": {"metrics": [url + "/metrics"]}} | keys
    section = {key: value for key, value in section.items() if value is not None}
    contract = {"version": 1, "inference": section, "gates": list(gates), **(top or {})}
    sd.write("c.yaml", json.dumps(contract, indent=1))


def run(sd, *more, **options):
    return sd.verdict("run", *RUN, "--approve", *more, **options)


def serving(script=None, **options):
    return Server(script, answers={"capital of France": "Paris"}, **options)


def wrong_from(count):
    """A script whose known answers are wrong once `count` requests have come."""
    seen = []

    def script(asked):
        seen.append(asked)
        return Reply(text="Lyon") if len(seen) > count and "France" in asked.prompt else None

    return script


def journal(sd, kind):
    lines = (sd.folder / "ev/journal.jsonl").read_text().splitlines()
    return [entry for entry in map(json.loads, lines) if entry["type"] == kind]


def cases(sd):
    return [entry["case"] for entry in journal(sd, "attempt-start")]


def reasons(gate):
    return " ".join(reason["reason"] for reason in gate["reasons"])


def finding(verdict):
    (found,) = (each for each in verdict["findings"] if "id" in each)
    return found


def everything_in(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_the_replay_needs_approval_and_no_cluster_and_is_repeated_as_the_gates_ask(sd):
    gate = {"id": "all", "metric": "inference.completion", "min": "100%", "repeats": 2}
    with serving() as server:
        agree(sd, server, [gate])
        said = sd("run", *RUN, status=4).stderr
        assert "no traffic is sent" in said and "--approve" in said and "drained" not in said
        assert not server.connections
        verdict = run(sd)
    assert verdict["verdict"] == "accept" and verdict["gate"]["all"]["results"] == 2
    assert cases(sd) == ["replay 1", "replay 2"] and len(server.requests) == 2 * REQUESTS


def test_a_dry_run_and_a_rehearsal_call_nothing(sd):
    top = {"cluster": {"nodes": "gpu[1-2]"}}
    with serving() as server:
        agree(sd, server, top=top, search=SEARCH, rollback="touch back")
        shown = sd("run", *RUN, "--dry-run", "--launcher", "slurm", status=0).stdout
        said = sd("run", *RUN, "--rehearse", "--approve", status=4).stderr
        agree(sd, server, top=top, clients="gpu[1-2]")
        shared = sd("run", *RUN, "--dry-run", "--launcher", "ssh", status=0).stdout
    assert not server.connections and not (sd.folder / "back").exists()
    assert '"job": "replay"' in shown and '"job": "search", "speed": 0.25' in shown
    assert "up to 3 more runs" in shown and "touch back" in shown and "salloc" not in shown
    assert "a rehearsal must not call the service" in said
    assert re.search(r"on gpu1 .*--serve", shared) and re.search(r"on gpu2 .*position=1", shared)


@pytest.mark.parametrize("clients", [None, "localhost"])
def test_a_zipped_trace_is_found_beside_the_contract(sd, clients):
    rows = [f"{at / 400},20,2\n" for at in range(REQUESTS)]
    packed = gzip.compress("".join(["time,input,output\n", *rows]).encode())
    trace = {"file": "t.gz", "sha256": hashlib.sha256(packed).hexdigest()}
    mix = dict.fromkeys(["requests", "rate", "mix"])
    command = ["inference", "--contract", "site/c.yaml", "--out", "ev", "--approve"]
    with serving() as server:
        top = {"cluster": {"nodes": "localhost,gpu1"}}
        agree(sd, server, top=top, trace=trace, clients=clients, **mix)
        sd.write("site/t.gz", gzip.compress(b"time,input,output\n0,1,1\n"))
        (sd.folder / "c.yaml").rename(sd.folder / "site/c.yaml")
        assert "is not the agreed trace" in sd("run", *command, status=2).stderr
        assert not (sd.folder / "ev").exists()
        sd.write("site/t.gz", packed)
        assert sd.verdict("run", *command)["verdict"] == "accept"
    assert len(server.requests) == REQUESTS


def test_wrong_output_ends_all_and_is_rolled_back_once_and_stands_until_a_repair(sd):
    rollback = 'echo "back at $SITE with $TENANT_A" | tee -a back'
    keys = {"rollback": rollback, "search": SEARCH | {"steps": 2}, "key_variable": "TENANT_A"}
    gate = {"id": "inference-correct", "metric": "inference.wrong", "max": 0, "critical": False}
    top, env = {"site": {"env": {"SITE": "north"}}}, {"TENANT_A": "correct-horse"}
    with serving(wrong_from(0)) as server:
        agree(sd, server, [gate | {"repeats": 2}], top, **keys)
        verdict = run(sd, "--keep-going", env=env)
        assert cases(sd) == ["replay 1"] and verdict["verdict"] == "reject"
        assert "its rollback went well" in finding(verdict)["text"]
        server.script = {}
        assert run(sd, env=env)["gate"]["wrong-data:inference"]["state"] == "fail"
        sd("note", "ev", "--repair", "--stage", "inference", "new weights", status=0, env=env)
        assert run(sd, env=env)["verdict"] == "accept"
    assert (sd.folder / "back").read_text() == "back at north with correct-horse\n"
    kept = everything_in(sd.folder / "ev")
    assert "back at north with [masked]" in kept and "correct-horse" not in kept


@pytest.mark.parametrize(
    ("rollback", "severity", "text"),
    [(None, "P2", "declares no rollback"), ("exit 7", "P1", "ROLLBACK FAILED.*status 7")],
)
def test_a_leak_in_the_search_rejects_and_the_finding_tells_of_the_rollback(
    sd, rollback, severity, text
):
    with serving(lambda _: Reply(leak=len(server.requests) > REQUESTS + 3)) as server:
        agree(sd, server, rollback=rollback, search=SEARCH)
        verdict = run(sd)
    assert cases(sd) == ["replay 1", "search 1"] and verdict["verdict"] == "reject"
    assert verdict["gate"]["inference-isolated"]["state"] == "fail"
    assert verdict["gate"]["inference-completion"]["state"] == "pass"
    assert finding(verdict)["severity"] == severity and re.search(text, finding(verdict)["text"])


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("dies_too", [False, True])
def test_the_same_command_sees_to_the_rollback_of_a_controller_that_died(sd, dies_too):
    rollback = "echo $PPID > p; mv p pid; until [ -e go ]; do sleep 0.02; done; echo ran >> back"
    with serving(wrong_from(0)) as server:
        agree(sd, server, rollback=rollback, search=SEARCH)
        command = [EXECUTABLE, "run", *RUN, "--approve"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=sd.folder, env=os.environ | SANITIZERS, **quiet) as own:
            try:
                wait_for(sd.folder / "pid")
            finally:
                own.kill()
        if dies_too:
            os.killpg(int((sd.folder / "pid").read_text()), signal.SIGKILL)
            assert "nothing is run before its rollback" in sd("run", *RUN, status=2).stderr
        sd.write("go", "")
        verdict = run(sd)
    assert cases(sd) == ["replay 1"] and "went well" in finding(verdict)["text"]
    assert (sd.folder / "back").read_text() == "ran\n"
    assert not list((sd.folder / "ev").glob(".rollback*"))


def test_the_search_tries_the_floor_first_and_its_misses_fail_no_gate(sd):
    """The service turns away the second and fourth runs of the search."""
    floor = {"id": "room", "metric": "inference.max_rate", "min": "300 requests/s"}
    none = {"id": "none", "metric": "inference.rejected", "max": 0}

    def script(_):
        return Reply(status=429) if (len(server.requests) - 1) // REQUESTS in (2, 4) else None

    with serving(script) as server:
        agree(sd, server, [floor, none], search=SEARCH)
        verdict = run(sd)
    room = verdict["gate"]["room"]
    steps = [re.search(r"at (\d+) requests/s (\w+)", note).groups() for note in room["notes"][-4:]]
    assert steps == [("300", "meets"), ("900", "misses"), ("600", "meets"), ("750", "misses")]
    assert verdict["verdict"] == "accept" and room["worst"]["value"] == 600


@pytest.mark.parametrize(("whole_runs", "highest"), [(2, 100), (0, 900)])
def test_the_search_counts_no_rate_at_which_replies_begin_to_be_cut_short(sd, whole_runs, highest):
    def script(asked):
        is_cut = len(server.requests) > whole_runs * REQUESTS and "France" not in asked.prompt
        return Reply(tokens=1) if is_cut else None

    with serving(script) as server:
        agree(sd, server, search=SEARCH | {"steps": 2})
        gates = run(sd)["gate"]
    assert gates["inference-search"]["worst"]["value"] == highest
    assert gates["inference-length"]["state"] == ("pass" if whole_runs else "fail")


def test_an_amendment_is_settled_by_running_again(sd):
    with serving({3: Reply(status=500)}) as server:
        agree(sd, server, search=SEARCH)
        assert run(sd)["verdict"] == "reject"
        server.script = {}
        agree(sd, server, seed=2, search=SEARCH | {"steps": 2})
        sd("note", "ev", "--amend", "c.yaml", "--as", "buyer", "another seed", status=0)
        assert "stale" in reasons(sd.judge("ev")["gate"]["inference-completion"])
        verdict = run(sd)
    assert verdict["verdict"] == "accept"
    assert verdict["gate"]["inference-completion"]["superseded"]


def test_a_client_that_cannot_start_holds_and_doctor_says_why(sd):
    env = {"SHAKEDOWN_LIBCURL": "absent.so"}

    def lacks(**options):
        stages = json.loads(sd("doctor", "--json", "--contract", "c.yaml", **options).stdout)
        (own,) = (stage for stage in stages["stages"] if stage["stage"] == "inference")
        return [each["text"] for each in own["missing"]]

    with serving() as server:
        agree(sd, server, top={"cluster": {"nodes": "localhost"}}, clients="localhost")
        assert lacks() == [] and lacks(env=env) == ["no libcurl"]
        agree(sd, server, search=SEARCH, key_variable="SERVING_KEY")
        assert lacks(env=env) == ["no libcurl", "no key in SERVING_KEY"]
        assert not server.connections
        verdict = run(sd, env=env | {"SERVING_KEY": "k"})
        assert verdict["verdict"] == "hold"
        assert "absent.so" in reasons(verdict["gate"]["inference-completion"])
        sd("note", "ev", "--repair", "libcurl", status=0)
        assert run(sd, env={"SERVING_KEY": "k"})["verdict"] == "accept"


def test_a_public_export_has_the_same_verdict_and_none_of_the_hosts(sd):
    question = {"prompt": "Is wiki.acme.example in the capital of France?", "contains": "Paris"}
    script = {3: Reply(status=502, text="no route to pod7.serving.internal")}
    gate = {"id": "inference-completion", "metric": "inference.completion", "min": "90%"}
    with serving(script) as server:
        agree(sd, server, [gate], answers=[question], rollback="ssh deployer7 go-back")
        assert run(sd)["verdict"] == "accept"
    sd("export", "--public", "ev", "--out", "public.tar.gz", status=0)
    assert sd.judge("public.tar.gz")["verdict"] == "accept"
    with tarfile.open(sd.folder / "public.tar.gz") as archive:
        text = b"".join(archive.extractfile(each).read() for each in archive if each.isfile())
    assert b"no route to" in text and not re.search(b"acme|pod7|deployer7", text)


class Recorded:
    """Judges made-up output of the probe under the contract."""

    def __init__(self, sd, gates=(), **keys):
        self.sd, self.files = sd, []
        agree(sd, gates=gates, **keys)
        self.traffic = re.search(r"traffic=(\w+)", sd("explain", "c.yaml").stdout)[1]

    def add(self, requests=None, **plan):
        requests = requests or [request(first=100 + len(self.files))] * REQUESTS
        lines = lines_of(requests, **{"model": MODEL, "traffic": self.traffic} | plan)
        self.files.append(log_of(self.sd, lines, f"{len(self.files)}.log"))

    def step(self, rate, requests=None, **plan):
        self.add(requests, job="search", every=1000 / rate, **plan)

    def gates(self):
        return self.sd.judge("--contract", "c.yaml", *self.files)["gate"]


@pytest.mark.parametrize(
    ("plan", "why"),
    [
        ({"traffic": "other"}, "other traffic"),
        ({"model": "smaller"}, "another model"),
        ({"url": "http://other.example/v1"}, "another URL"),
        ({"build": "older"}, "another build"),
        ({"speed": 0.5}, "another speed"),
        ({"lag": 61 * 10**6}, "more lag"),
    ],
)
def test_only_the_agreed_traffic_counts(sd, plan, why):
    recorded = Recorded(sd, [TAIL], build="newer")
    recorded.add(**{"build": "newer"} | plan)
    recorded.add([request(first=900)] * REQUESTS, end=None, **{"build": "newer"} | plan)
    assert why in reasons(recorded.gates()["tail"])
    recorded.add(build="newer")
    assert recorded.gates()["tail"]["state"] == "pass"


def test_no_table_benchmark_or_search_stands_in_and_a_search_that_did_not_run_holds(sd):
    recorded = Recorded(sd, [TAIL], search=SEARCH)
    table = "metric,value,unit,percentile\ninference.ttft,5,ms,50\n"
    table += "inference.max_rate,500,requests/s,\n"
    bench = {"backend": "openai", "model_id": MODEL, "num_prompts": 20, "completed": 20}
    bench |= {"duration": 1, "request_rate": 400, "request_throughput": 20, "failed": 0}
    bench |= {"total_input_tokens": 9, "total_output_tokens": 9, "output_throughput": 9}
    bench |= {"mean_ttft_ms": 5, "median_ttft_ms": 5}
    recorded.files += [sd.write("t.csv", table), sd.write("bench.json", json.dumps(bench))]
    assert sd.parse("bench.json")[0]["measurements"]
    assert recorded.gates()["inference-search"]["state"] == "not-tested"
    recorded.step(100)
    gates = recorded.gates()
    assert gates["tail"]["state"] == gates["inference-correct"]["state"] == "not-tested"
    assert "has not come to its end" in reasons(gates["inference-search"])


GOOD = None
OVERLOADED = [request()] * (REQUESTS - 1) + [lost("status", 429)]
LATE = [request(lag=50_000)] * REQUESTS
AT_THE_LIMIT = [request(first=199.5, blind=1000)] * REQUESTS


@pytest.mark.parametrize(
    ("steps", "value", "state"),
    [
        ({100: GOOD, 250: GOOD, 500: OVERLOADED}, 250, "pass"),
        ({100: GOOD, 200: OVERLOADED, 500: GOOD}, 100, "fail"),
        ({100: GOOD, 125: GOOD, 250: AT_THE_LIMIT}, 125, "fail"),
        ({100: OVERLOADED}, 0, "fail"),
        ({100: GOOD, 200: GOOD, 500: OVERLOADED}, 200, "not-tested"),
        ({100: GOOD, 125: GOOD, 250: LATE}, 125, "not-tested"),
        ({100: LATE, 250: GOOD, 500: LATE}, 250, "pass"),
    ],
)
def test_the_highest_rate_follows_from_the_steps(sd, steps, value, state):
    floor = {"id": "room", "metric": "inference.max_rate", "min": "250 requests/s"}
    recorded = Recorded(sd, [TAIL, floor], search=SEARCH | {"steps": 3})
    recorded.add()
    for rate, requests in steps.items():
        recorded.step(rate, requests)
    gates = recorded.gates()
    assert (gates["room"]["worst"]["value"], gates["room"]["state"]) == (value, state)
    assert {gates[name]["state"] for name in ["tail", "inference-search"]} == {"pass"}
    said = "proves nothing either way: the client was the bottleneck"
    assert (said in " ".join(gates["room"]["notes"])) == (LATE in steps.values())


def test_a_tail_with_too_few_samples_proves_no_rate(sd):
    recorded = Recorded(sd, [TAIL | {"where": {"percentile": 99}}], search=SEARCH)
    recorded.step(100)
    assert "proves nothing either way: gate tail" in reasons(recorded.gates()["inference-search"])


def test_the_sections_own_gates_show_no_workload(sd):
    top = {"scope": "production", "cluster": {"nodes": "gpu1"}, "workload": {"kind": "inference"}}
    for gates, state in [([], "not-tested"), ([TAIL], "pass")]:
        recorded = Recorded(sd, gates, top=top, search=SEARCH | {"steps": 2})
        recorded.add()
        recorded.step(100)
        recorded.step(500)
        assert recorded.gates()["scope:workload"]["state"] == state


def test_the_example_can_be_planned(sd):
    example = ROOT / "examples/serving.yaml"
    assert "probe inference" in sd("run", "--contract", example, "--dry-run", status=0).stdout
