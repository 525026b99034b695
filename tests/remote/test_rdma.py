"""Real perftest and libibverbs, over Soft-RoCE links of known rates in one emulated guest."""

import hashlib
import json
import os
import signal
import subprocess
import threading

import pytest
from beds import SCRIPTS, skip_unless_possible

from conftest import EXECUTABLE

RATE = 0.008  # Gb/s, of every healthy link
# Up to 8 KiB, perftest counts messages by the hundred.
BANDWIDTH = "--size 16KiB --duration 1s"
PATIENCE_S = 600

CONTRACT = """\
version: 1
name: t
scope: partial
cluster:
  nodes: "n[1-4]"
  rails: 1
  hosts:
    - {nodes: n1, devices: rxe1}
    - {nodes: n2, devices: rxe2}
    - {nodes: n3, devices: rxe3}
    - {nodes: n4, devices: rxe4}
  fabric: {type: roce, duration: 1 s, engine: perftest, coverage: %s}
gates:
  - {id: write, metric: rdma.bandwidth, where: {op: write, size: 16 KiB}, each: port, min: 6 Mb/s}
"""
PAIR = """\
{{ echo $BASHPID >/tmp/server; exec shakedown probe {probe} --serve --device rxe2 {options}; }} | {{
    while read -r word token && [[ $word != ready ]]; do echo "$word $token" >&2; done
    shakedown probe {probe} --raw --connect "$token" --device {device} {options} || true
    kill "$(</tmp/server)" || true
    cat >&2
}}
"""


class Guest:
    def __init__(self, process, folder):
        self.process, self.folder, self.jobs = process, folder, 0
        self.wait_for("@ready")

    def wait_for(self, mark):
        """What follows the mark on the console."""
        watchdog = threading.Timer(PATIENCE_S, self.process.kill)
        watchdog.start()
        console = ""
        try:
            for line in self.process.stdout:
                if mark in line:
                    return line.split(mark)[1]
                console += line
        finally:
            watchdog.cancel()
        raise AssertionError(f"the guest is gone\n{console}")

    def run(self, script, status=0):
        self.jobs += 1
        job = self.folder / f"job{self.jobs}"
        job.write_text(f"set -e\n{script}\n")
        print(job.name, file=self.process.stdin, flush=True)
        ended = int(self.wait_for("@ended"))
        out, err = (job.with_suffix(suffix).read_text() for suffix in (".out", ".err"))
        assert status in (ended, None), out + err
        return out

    def pair(self, sd, options, probe="perftest", device="rxe1"):
        """The run of a client, with its values by metric, against a server on rxe2."""
        script = PAIR.format(probe=probe, device=device, options=f"--gid-index 1 {options}")
        (run,) = sd.parse(sd.write("client.log", self.run(script, None).encode()))
        return run | {each["metric"]: each.get("value") for each in run["measurements"]}

    def stage(self, name, coverage, status):
        (self.folder / "c.yaml").write_text(CONTRACT % coverage)
        words = f"run rdma --launcher ssh --contract c.yaml --json --out {name}"
        return json.loads(self.run(f"shakedown {words}", status))


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    skip_unless_possible("rdma.sh")
    if b"__asan_init" in EXECUTABLE.read_bytes():
        pytest.skip("a sanitized executable is too slow for the emulated guest")
    folder = tmp_path_factory.mktemp("guest")
    # Each node is sent a copy, and hashes it.
    subprocess.run(["strip", "-o", folder / "shakedown", EXECUTABLE], check=True)
    # That takes seconds here, and an agent checks its own hash as well.
    digest = hashlib.sha256((folder / "shakedown").read_bytes()).hexdigest()
    (folder / "sha256sum").write_text(f"#!/bin/sh\necho {digest}\n")
    (folder / "sha256sum").chmod(0o755)
    with subprocess.Popen(
        [SCRIPTS / "rdma.sh", "boot", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            guest = Guest(process, folder)
            guest.run("cp shakedown sha256sum /bed; for i in 1 2 3 4; do guest rate $i 8mbit; done")
            yield guest
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def broken(guest):
    """Runs a command of the guest on one link, which is mended after the test."""
    links = []

    def change(command, link, *words):
        links.append(link)
        guest.run(f"guest {command} {link} {' '.join(words)}")

    yield change
    for link in links:
        guest.run(f"guest rate {link} 8mbit")
    guest.run("! busybox ps | grep -E '[i]b_[a-z]+_(bw|lat)|[s]hakedown'")


@pytest.mark.parametrize("verb", ["read", "send"])
def test_bandwidth_is_the_links(guest, sd, verb):
    run = guest.pair(sd, f"--op {verb} {BANDWIDTH}")
    assert (run["status"], run["facts"]["op"]) == ("ok", verb)
    assert run["rdma.bandwidth"] == pytest.approx(RATE, rel=0.1)


def test_atomic_bandwidth(guest, sd):
    run = guest.pair(sd, "--op atomic --duration 1s")
    assert (run["status"], run["facts"]["op"]) == ("ok", "atomic")
    assert 0 < run["rdma.bandwidth"] < RATE


# The stage begins with the latency of a write.
@pytest.mark.parametrize("verb", ["read", "send", "atomic"])
def test_latency(guest, sd, verb):
    run = guest.pair(sd, f"--latency --op {verb} --wait 2m")
    assert (run["status"], run["facts"]["op"]) == ("ok", verb)
    assert run["rdma.latency"] > 1


def test_rdma_cm_never_tests_another_port_than_it_is_told(guest, sd):
    """In the guest, the route to an address leaves by the link that has it."""
    options = "--latency --op read --rdma-cm --traffic-class 106"
    run = guest.pair(sd, options)
    assert run["status"] == "incomplete" and "does not leave by rxe1" in run["reason"]
    run = guest.pair(sd, options, device="rxe2")
    assert (run["status"], run["facts"]["loopback"]) == ("ok", True)


def test_both_engines_agree_on_a_link_of_known_rate(guest, sd):
    theirs, ours = (guest.pair(sd, BANDWIDTH, probe) for probe in ("perftest", "verbs"))
    assert (theirs["status"], ours["status"]) == ("ok", "ok")
    assert theirs["rdma.bandwidth"] == pytest.approx(RATE, rel=0.1)
    assert ours["rdma.bandwidth"] == pytest.approx(theirs["rdma.bandwidth"], rel=0.1)


def test_a_hang_on_a_dead_link_is_a_failure(guest, sd, broken):
    broken("cut", 2)
    run = guest.pair(sd, "--latency --wait 4s")
    assert run["status"] == "failed" and "the path is dead" in run["reason"]


def test_healthy_links_are_accepted(guest):
    verdict = guest.stage("healthy", "smoke", 0)
    assert (verdict["verdict"], verdict["suspects"]) == ("accept", [])


@pytest.mark.parametrize("fault", [("rate", 3, "4mbit"), ("cut", 4)], ids=["slow", "dead"])
def test_a_faulty_link_is_named(guest, broken, fault):
    broken(*fault)
    verdict = guest.stage(fault[0], "all-pairs", 1)
    (suspect,) = verdict["suspects"]
    assert (suspect["kind"], suspect["node"]) == ("port", f"n{fault[1]}")
    assert suspect["confirmed"]
    assert bool(suspect["evidence"]["dead_paths"]) == (fault[0] == "cut")
