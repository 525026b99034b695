"""The TCP probe and its reader. Every socket here is on a loopback address."""

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
import threading

import pytest

from conftest import EXECUTABLE, SANITIZERS

SECRET = "0123456789abcdef" * 2 + "fedcba9876543210" * 2
CAPTURE = """\
{"shakedown": "tcp", "version": 1, "time": "T", "side": "client", "host": "a", "peer": "b"}
{"resolved": ["192.0.2.2"], "announced": ["192.0.2.2", "2001:db8::2"]}
{"connected": "192.0.2.2", "loopback": false}
{"round_trips": 1000, "median_us": 42.0}
{"received_bytes": 2500000000, "elapsed_us": 2000000}
{"end": "tcp"}
"""
CONTRACT = """\
version: 1
name: t
scope: partial
cluster: {nodes: "%s"}
gates:
  - {id: path, metric: %s, each: node, min: %s}
"""


class Server:
    def __init__(self, process):
        self.process = process
        self.first = process.stdout.readline()
        word, self.token = process.stdout.readline().split()
        assert word == "ready"
        port, self.secret, *self.addresses = self.token.split(",")
        self.port = int(port)

    def call(self):
        return socket.create_connection((self.addresses[0], self.port), timeout=60)

    def end(self):
        # Not communicate(), which would skip what readline() has read ahead.
        return self.process.wait(timeout=60), json.loads(self.process.stdout.read())


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(*options, bind="127.0.0.1"):
            argv = [EXECUTABLE, "probe", "tcp", "--serve", "--bind", bind, *options]
            env = {**os.environ, **SANITIZERS}
            process = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env=env)
            stack.enter_context(process)
            stack.callback(process.kill)
            return Server(process)

        yield start


def measure(sd, token, *options, peer="localhost", status=0):
    words = ["--connect", token, "--peer", peer, "--duration", "20ms", "--json", *options]
    return json.loads(sd("probe", "tcp", *words, status=status).stdout)


def values(run):
    return {each["metric"]: each["value"] for each in run["measurements"]}


@contextlib.contextmanager
def mock_server(behave):
    """Yields a token. `behave` gets the connection once the client has sent its half."""

    def work():
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            connection.recv(32, socket.MSG_WAITALL)
            behave(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        thread = threading.Thread(target=work)
        thread.start()
        yield f"{listener.getsockname()[1]},{SECRET},127.0.0.1"
        thread.join()


def until_the_stream(connection):
    connection.sendall(SECRET[32:].encode())
    while connection.recv(1) == b"p":
        connection.sendall(b"p")
    connection.recv(8, socket.MSG_WAITALL)
    connection.sendall(b"s")


def drain(connection):
    while connection.recv(1 << 20):
        pass


def test_measures_once_and_then_ends(sd, serve):
    server = serve()
    assert server.addresses == ["127.0.0.1"]
    run = measure(sd, server.token)
    found = values(run)
    assert (run["status"], run["facts"]["peer"]) == ("ok", "localhost")
    assert run["facts"]["loopback"] is True
    assert found["tcp.bandwidth"] > 0
    assert found["tcp.latency"] > 0
    assert (found["tcp.resolves"], found["tcp.address"]) == (1, "127.0.0.1")
    assert server.end() == (0, {"end": "tcp"})
    assert serve().secret != server.secret


def test_ipv6(sd, serve):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    found = values(measure(sd, serve(bind="0:0::1").token, peer="::1"))
    assert (found["tcp.resolves"], found["tcp.address"]) == (1, "::1")


def test_a_name_that_leads_elsewhere_and_a_dead_first_address(sd, serve):
    server = serve(bind="127.0.0.3")
    found = values(measure(sd, f"{server.port},{server.secret},127.0.0.2,127.0.0.3"))
    assert (found["tcp.resolves"], found["tcp.resolution"]) == (0, "elsewhere")
    assert found["tcp.address"] == "127.0.0.3"


def test_another_address_does_not_stand_in_for_the_named_one(sd, serve):
    server = serve(bind="127.0.0.3")
    run = measure(sd, server.token + ",127.0.0.2", peer="127.0.0.2", status=1)
    assert run["status"] == "failed"
    assert "tcp.bandwidth" not in values(run)


def test_strangers_get_nothing_and_keep_nobody_out(sd, serve):
    server = serve()
    wrong = measure(sd, f"{server.port},{SECRET},127.0.0.1", status=1)
    assert wrong["status"] == "failed"
    assert "secret is not accepted" in wrong["reason"]
    with contextlib.ExitStack() as stack:
        callers = [stack.enter_context(server.call()) for _ in range(100)]
        callers[-1].sendall(server.secret[:31].encode())
        callers[-2].sendall(server.secret[:31].encode() + b"x")
        assert measure(sd, server.token)["status"] == "ok"
        for caller in callers:
            with contextlib.suppress(ConnectionResetError):
                assert caller.recv(1) == b""
    assert server.end()[0] == 0


def test_a_server_gives_up_when_nobody_comes(serve):
    assert serve("--wait", "10ms").end() == (1, {"error": "no client came with the secret"})


def test_a_server_whose_client_leaves_fails(serve):
    server = serve()
    with server.call() as caller:
        caller.sendall(server.secret[:32].encode() + b"s" + struct.pack(">Q", 600000))
        caller.settimeout(None)
        assert caller.recv(33, socket.MSG_WAITALL) == server.secret[32:].encode() + b"s"
        caller.sendall(b"x" * 1000)
    assert server.end()[0] == 1


def test_the_rate_is_the_receivers(sd):
    def behave(connection):
        until_the_stream(connection)
        connection.recv(1)
        connection.sendall(struct.pack(">QQ", 125_000_000, 2_000_000))
        drain(connection)

    with mock_server(behave) as token:
        assert values(measure(sd, token))["tcp.bandwidth"] == 0.5


@pytest.mark.parametrize(
    ("behave", "wait", "reason"),
    [
        (lambda connection: connection.sendall(b"0" * 32), "1m", "does not know the secret"),
        (until_the_stream, "1m", "transfer failed"),
        (drain, "200ms", "fell silent"),
    ],
)
def test_a_bad_server_fails_the_test(sd, behave, wait, reason):
    with mock_server(behave) as token:
        run = measure(sd, token, "--wait", wait, peer="127.0.0.1", status=1)
    assert run["status"] == "failed"
    assert reason in run["reason"]
    assert "tcp.bandwidth" not in values(run)


def test_reader(sd):
    (run,) = sd.parse(sd.write("a.log", CAPTURE))
    assert (run["status"], run["facts"]["node"], run["facts"]["peer"]) == ("ok", "a", "b")
    assert values(run) == {
        "tcp.resolves": 1,
        "tcp.resolution": "peer",
        "tcp.address": "192.0.2.2",
        "tcp.latency": 42,
        "tcp.bandwidth": 10,
    }
    newer = sd.write("b.log", CAPTURE.replace('"version": 1', '"version": 2'))
    assert "version 1" in sd("parse", newer, status=2).stderr


def test_a_damaged_capture_is_never_ok(sd):
    lines = CAPTURE.splitlines(keepends=True)
    damaged = [CAPTURE[:end] for end in range(len(lines[0]), len(CAPTURE) - 1, 7)]
    damaged += ["".join(lines[:at] + lines[at + 1 :]) for at in range(1, len(lines))]
    damaged += [CAPTURE.replace(old, "0") for old in ("2500000000", "2000000", "42.0")]
    runs = sd.parse(*(sd.write(f"{i}.log", text) for i, text in enumerate(damaged)))
    assert [run["status"] for run in runs] == ["incomplete"] * len(damaged)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("", "", "accept"),
        ("2500000000", "2499999999", "reject"),
        ('{"end": "tcp"}', '{"error": "reset"}', "reject"),
        ('{"end": "tcp"}', "", "hold"),
        ("false", "true", "hold"),
    ],
)
def test_gates(sd, old, new, verdict):
    contract = sd.write("c.yaml", CONTRACT % ("a,b", "tcp.bandwidth", "10 Gb/s"))
    log = sd.write("a.log", CAPTURE.replace(old, new))
    assert sd.judge("--contract", contract, log)["verdict"] == verdict


def test_a_server_alone_neither_passes_nor_fails_a_gate(sd, serve):
    contract = sd.write("c.yaml", CONTRACT % ("a,b", "tcp.bandwidth", "10 Gb/s"))
    first = serve().first
    for last in ('{"end": "tcp"}', '{"error": "no client came with the secret"}'):
        log = sd.write("b.log", f"{first}{last}\n")
        assert sd.judge("--contract", contract, log)["verdict"] == "hold"


@pytest.mark.parametrize(
    ("nodes", "metric", "tests"),
    [
        ("a", "tcp.resolves", []),
        ("a,b", "gpu.count", []),
        ("a,b", "tcp.resolves", ["a to b", "b to a"]),
        ("d,b,a,c", "tcp.resolves", ["a to b", "c to d", "b to c", "d to a"]),
    ],
)
def test_the_ring_is_planned_only_for_a_gate(sd, nodes, metric, tests):
    contract = sd.write("c.yaml", CONTRACT % (nodes, metric, 1))
    plan = sd("run", "--dry-run", "--launcher", "ssh", "--contract", contract, status=0).stdout
    clients = re.findall(r"on (\w+): .*--peer=(\w+)", plan)
    assert [" to ".join(pair) for pair in clients] == tests
    assert plan.count("--serve") == len(tests)
    rehearsal = sd("run", "--dry-run", "--rehearse", "--contract", contract, status=0).stdout
    assert "probe node" in rehearsal
    assert "--peer" not in rehearsal


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tcp", "either --serve or --connect"),
        ("node --serve", "goes with the probe tcp"),
        ("tcp --root /", "goes with the probe node"),
        ("tcp --serve --bind localhost", "IPv4 or IPv6"),
        ("tcp --connect x", "needs --peer"),
        ("tcp --peer localhost --connect 1,abc,127.0.0.1", "after `ready`"),
        (f"tcp --peer localhost --connect 65536,{SECRET},127.0.0.1", "after `ready`"),
        (f"tcp --peer localhost --connect 1,{SECRET},localhost", "no address"),
    ],
)
def test_bad_usage(sd, line, cause):
    assert cause in sd("probe", *line.split(), status=2).stderr
