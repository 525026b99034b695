"""The stage and the replica drill against llama.cpp's server, with a small real model."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from drill_site import unmet, value, wait_for
from serving_site import replica_drill, serving_contract

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shakedown"
SERVER, MODEL = CACHE / "llama/bin/llama-server", CACHE / "smollm2/model.gguf"
KEY = "a-key-for-this-test-only"
KEYED = {"LLAMA_API_KEY": KEY}
AMPLE = "100 s"
# The marker before a question is new in each run. These answers do not hang on it.
QUESTIONS = {
    "chat": {"prompt": "What is the capital of France?", "contains": "Paris", "output": 12},
    "completions": {"prompt": "The United States of", "contains": "America", "output": 1},
}
GATES = {
    name: {"id": name, "metric": f"inference.{name}", "where": {"percentile": 50}, "max": AMPLE}
    for name in ("ttft", "itl", "latency")
}

pytestmark = [
    pytest.mark.lengthy,
    pytest.mark.skipif(
        not (SERVER.exists() and MODEL.exists()),
        reason="no llama.cpp, or no model for it: run scripts/install-deps serve",
    ),
]


class Llama:
    """The server, with the commands that a drill kills and restores it by."""

    def __init__(self, folder):
        # Bound and not listening, it keeps the port ours while the server is gone.
        self.keeper = socket.socket()
        self.keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.keeper.bind(("127.0.0.1", 0))
        port = self.keeper.getsockname()[1]
        self.url, self.pid_file = f"http://127.0.0.1:{port}", folder / "server.pid"
        self.log = folder / "server.log"
        serve, pid_file, log = (
            shlex.join(map(str, words))
            for words in ([SERVER, "--model", MODEL], [self.pid_file], [self.log])
        )
        # With a slot for each request, a busy machine makes batches and not a queue.
        self.start = (
            f"{serve} --alias smollm2 --port {port} --metrics --threads 1 --parallel 16 "
            f"--ctx-size 4096 --cache-ram 0 --fit off >{log} 2>&1 & echo $! >{pid_file}"
        )
        self.kill = f"kill -KILL $(cat {pid_file}) && rm {pid_file} {log}"
        self.is_up = f"grep -q 'server is listening' {log}"

    def stop(self):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(self.pid_file.read_text()), signal.SIGKILL)
        self.keeper.close()

    def tokens(self):
        """By its own metrics."""
        request = urllib.request.Request(
            self.url + "/metrics", headers={"Authorization": f"Bearer {KEY}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            lines = reply.read().decode().splitlines()
        return int(dict(line.split()[:2] for line in lines)["llamacpp:tokens_predicted_total"])

    def contract(self, api, *drills, **keys):
        section = {
            "model": "smollm2",
            "api": api,
            "key_variable": "LLAMA_API_KEY",
            "requests": 6,
            "rate": "4 requests/s",
            "mix": [{"input": "32..40", "output": "3..5"}],
            "answers": [QUESTIONS[api]],
            "answer_share": "30%",
            "timeout": AMPLE,
            "lag": AMPLE,
            "server": {"metrics": self.url + "/metrics"},
        }
        text = serving_contract(*drills, url=self.url, section=section | keys, gates=GATES.values())
        return {key: part for key, part in json.loads(text).items() if drills or key != "drills"}


@pytest.fixture
def llama(tmp_path):
    server = Llama(tmp_path)
    try:
        subprocess.run(server.start, shell=True, env=os.environ | KEYED, check=True)
        wait_for(lambda: server.log.exists() and "server is listening" in server.log.read_text())
        yield server
    finally:
        server.stop()


def run(sd, stage, contract, env=KEYED):
    name = sd.write("c.yaml", json.dumps(contract))
    return sd.verdict("run", stage, "--contract", name, "--out=ev", "--approve", env=env)


def requests(sd):
    (raw,) = sd.folder.glob("ev/inference/*/raw/*.log")
    lines = [json.loads(line) for line in raw.read_text().splitlines() if line.startswith("{")]
    return [line for line in lines if line.get("inference") == "request"]


@pytest.mark.parametrize("api", QUESTIONS)
def test_the_traffic_is_accepted_and_agrees_with_the_servers_count(sd, llama, api):
    verdict = run(sd, "inference", llama.contract(api))
    assert unmet(verdict) == {} and verdict["verdict"] == "accept"
    assert value(verdict, "inference-completion") == value(verdict, "inference-length") == 100
    assert value(verdict, "inference-reconciled") == 0
    assert sum(request["output_tokens"] for request in requests(sd)) == llama.tokens() > 12
    replies = [request["reply"] for request in requests(sd) if "reply" in request]
    assert len(replies) == value(verdict, "inference-answers") > 0
    assert all(QUESTIONS[api]["contains"] in reply for reply in replies)
    files = [path for path in (sd.folder / "ev").rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


def test_a_wrong_key_holds(sd, llama):
    verdict = run(sd, "inference", llama.contract("chat"), env={"LLAMA_API_KEY": "another-key"})
    assert verdict["verdict"] == "hold"
    assert {request["status"] for request in requests(sd)} == {401} and llama.tokens() == 0


def test_another_answer_than_the_known_one_rejects_and_rolls_back(sd, llama):
    question = QUESTIONS["completions"] | {"contains": "Mexico"}
    keys = {"answers": [question], "answer_share": "100%", "rollback": "touch rolled-back"}
    verdict = run(sd, "inference", llama.contract("completions", **keys))
    assert unmet(verdict)["inference-correct"] == "fail"
    assert (sd.folder / "rolled-back").exists()


def test_it_is_killed_and_restarted_under_traffic(sd, llama):
    first = llama.pid_file.read_text()
    loss = replica_drill(
        inject=llama.kill,
        rollback=llama.start,
        proof=llama.is_up,
        steady="4 s",
        service={"completion": "100%", "within": AMPLE},
    )
    keys = {"rate": "1 requests/s", "mix": [{"input": 16, "output": 5}], "retries": 10}
    contract = llama.contract("completions", loss, **keys) | {"gates": [GATES["itl"]]}
    verdict = run(sd, "drills", contract)
    assert [gate for gate in unmet(verdict) if gate.startswith("d.")] == []
    assert value(verdict, "d.fault") == 2  # by the requests, and by its metrics
    assert value(verdict, "d.retries") > 0 and value(verdict, "d.replicas") == 1
    assert llama.pid_file.read_text() != first and llama.tokens() > 0
