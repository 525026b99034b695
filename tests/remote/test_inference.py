"""The inference stage on clients that real ssh reaches. Each calls a server on its own loopback."""

import contextlib
import hashlib
import json
import subprocess
import sys

import pytest

from conftest import EXECUTABLE, ROOT, SANITIZERS

pytest_plugins = ["beds"]
pytestmark = pytest.mark.lengthy
PORT = "8321"


@contextlib.contextmanager
def serving(sd, hosts, host, answer):
    argv = [*hosts.on(host), sys.executable, ROOT / "tests/inference/server.py", "--port", PORT]
    argv += ["--answer", "France", answer, "--log", sd.folder / f"{host}.requests"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            yield
        finally:
            server.kill()


def test_two_clients_share_a_trace_and_wrong_output_is_rolled_back_on_the_controller(sd, hosts):
    trace = "time,input,output\n" + "".join(f"{at / 100},20,2\n" for at in range(20))
    sd.write("t.csv", trace)
    section = {"url": f"http://127.0.0.1:{PORT}", "model": "scripted", "lag": "60 s"}
    section["trace"] = {"file": "t.csv", "sha256": hashlib.sha256(trace.encode()).hexdigest()}
    section["answers"] = [{"prompt": "The capital of France?", "contains": "Paris"}]
    section["server"] = {"log": f"cat {sd.folder}/*.requests"}
    section |= {"clients": "n[1-2]", "rollback": f"uname -n > {sd.folder}/back"}
    contract = {"version": 1, "cluster": {"nodes": "n[1-4]"}, "inference": section}
    sd.write("c.yaml", json.dumps(contract))
    argv = [EXECUTABLE, "run", "inference", "--launcher=ssh", "--approve"]
    argv += ["--contract", sd.folder / "c.yaml", "--out", sd.folder / "ev"]
    for answer, status in [("Paris", 0), ("Lyon", 1)]:
        with serving(sd, hosts, "n1", answer), serving(sd, hosts, "n2", answer):
            result = hosts.run("head", *argv, check=False, env=SANITIZERS)
        assert result.returncode == status, result.stdout + result.stderr
        assert "running on n[1-2]\n" in result.stderr
        if answer == "Paris":
            logs = [(sd.folder / f"{host}.requests").read_text() for host in ("n1", "n2")]
            assert [log.count("\n") for log in logs] == [10, 10]
    assert (sd.folder / "back").read_text() == "head\n"
    assert sd.judge("ev")["nodes_with_findings"] == []
