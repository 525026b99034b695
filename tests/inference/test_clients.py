"""Several clients that share one trace: a leader and its members, on loopback."""

import hashlib
import json
import os
import signal
import subprocess
import time

import pytest

from conftest import EXECUTABLE, SANITIZERS
from server import MODEL, Reply, Server

NAMES = ["gpu001", "gpu002", "gpu003"]
SLOW = {"requests": 6000, "rate": "20 requests/s"}  # it ends only when it is stopped


class Team:
    def __init__(self, sd):
        self.sd, self.processes, self.members = sd, [], {}

    def start(self, *words, cwd, env=None):
        process = subprocess.Popen(
            [EXECUTABLE, "probe", "inference", "--raw", *map(str, words)],
            cwd=cwd,
            env={**os.environ, **SANITIZERS, **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.processes.append(process)
        return process

    def lead(self, service, *words, job="replay", **keys):
        section = {"url": service.url, "model": MODEL, "requests": 30, "rate": "400 requests/s"}
        section |= {"mix": [{"input": 20, "output": 2}], "lag": "60 s"} | keys
        section = {key: value for key, value in section.items() if value is not None}
        self.sd.write("job.json", json.dumps({"job": job, "section": section, "clients": NAMES}))
        words = ["--serve", "--bind", "127.0.0.1", "--job", "job.json", *words]
        self.leader = self.start(*words, cwd=self.sd.folder)
        self.first = self.leader.stdout.readline()
        ready, self.token = self.leader.stdout.readline().split()
        assert ready == "ready"

    def join(self, *positions, env=None):
        """Members see none of the leader's files."""
        elsewhere = self.sd.folder / "elsewhere"
        elsewhere.mkdir(exist_ok=True)
        for position in positions:
            words = ["--connect", self.token, "--position", position]
            self.members[position] = self.start(*words, cwd=elsewhere, env=env)

    def end(self):
        """The leader's output, as the reader takes it."""
        text = self.first + self.leader.stdout.read()
        self.leader.wait(60)
        self.lines = [json.loads(line) for line in text.splitlines()]
        [self.run] = map(
            json.loads, self.sd("parse", "--json", "-", stdin=text.encode()).stdout.splitlines()
        )
        return self.run["status"]

    def said(self, kind, key):
        return [line.get(key) for line in self.lines if line.get("inference") == kind]

    def value(self, name):
        metric = f"inference.{name}"
        return next(m["value"] for m in self.run["measurements"] if m["metric"] == metric)

    def statuses(self):
        return [member.wait(60) for member in self.members.values()]


@pytest.fixture
def team(sd):
    team = Team(sd)
    yield team
    for process in team.processes:
        process.kill()
        process.communicate()


def test_members_share_the_traffic_of_one_run(team, sd):
    with Server(log=sd.folder / "served.log") as server:
        account = {"metrics": [server.metrics_url], "log": "cat served.log"}
        team.lead(server, warmup=2, server=account)
        team.join(2, 0, 1)
        assert team.end() == "ok"
    assert team.leader.returncode == 0 and team.statuses() == [0, 0, 0]
    sent = [line for line in team.lines if "ended" in line and not line.get("warmup")]
    assert sorted((line["index"], line["client"]) for line in sent) == [
        (index, index % 3) for index in range(30)
    ]
    assert (team.value("completed"), team.value("unreconciled")) == (30, 0)
    assert [asked.warmup for asked in server.requests] == [True] * 2 + [False] * 30
    assert len({asked.id.split("-")[1] for asked in server.requests}) == 1
    assert set(team.said("tick", "client")) == {0, 1, 2}


def test_the_leader_hands_on_the_trace_and_the_start(team, sd):
    rows = [{"time": at / 10, "prompt": f"Grüße {at}", "output": 2} for at in range(4)]
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    trace = {"file": sd.write("trace.jsonl", text), "sha256": hashlib.sha256(text).hexdigest()}
    came = {}
    with Server(lambda asked: came.update({asked.index: time.time()})) as server:
        team.lead(server, trace=trace, requests=None, rate=None, mix=None)
        team.join(0, 1, 2)
        assert team.end() == "ok"
    assert all(f"Grüße {asked.index}" in asked.prompt for asked in server.requests)
    [epoch] = team.said("start", "epoch")
    # A member's guess at the leader's clock may be early by half its best round trip.
    assert all(came[at] > epoch / 1e6 + at / 10 - 0.09 for at in range(4))


@pytest.mark.parametrize("warmup", [0, 9])
def test_a_wrong_reply_stops_them_all(team, warmup):
    def script(asked):
        return Reply(leak=True) if asked.index >= 4 else Reply(fault=None if warmup else "stall")

    with Server(script) as server:
        team.lead(server, warmup=warmup, **SLOW)
        team.join(0, 1, 2)
        assert team.end() == "failed"
    assert team.lines[-1] == {"end": "aborted"} and team.statuses() == [0, 0, 0]
    assert team.said("trouble", "text") == []
    assert len(team.said("request", "index")) >= len(server.requests)
    assert (
        team.said("start", "epoch") == [] if warmup else "stopped" in team.said("request", "ended")
    )


def test_without_a_member_nothing_is_sent(team):
    with Server() as server:
        team.lead(server, "--wait", "1s")
        team.join(0, 2)
        assert team.end() == "incomplete"
    assert "gpu002: it did not join within 1 s" in team.said("trouble", "text")
    assert server.requests == []


def test_a_member_that_cannot_send_says_why(team):
    with Server() as server:
        team.lead(server, key_variable="SERVING_KEY")
        team.join(0, 1, env={"SERVING_KEY": "our-own-key"})
        team.join(2)
        assert team.end() == "incomplete"
    [trouble] = team.said("trouble", "text")
    assert trouble.startswith("gpu003: the variable SERVING_KEY")
    assert server.requests == [] and team.statuses() == [0, 0, 0]


def test_a_lost_member_holds_the_run(team):
    with Server() as server:
        team.lead(server, **SLOW)
        team.join(0, 1, 2)
        server.wait_for(4)
        team.members[1].kill()
        assert team.end() == "incomplete"
    assert team.said("trouble", "client") == [1] and "gpu002" in team.run["reason"]
    assert team.statuses() == [0, -signal.SIGKILL, 0]


@pytest.mark.lengthy
def test_a_silent_member_is_lost(team):
    with Server() as server:
        team.lead(server, "--wait", "6s", **SLOW)
        team.join(0, 1, 2)
        server.wait_for(4)
        team.members[2].send_signal(signal.SIGSTOP)
        assert team.end() == "incomplete"
    assert "gpu003: it fell silent" in team.said("trouble", "text")


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, 1)])
def test_members_end_with_their_leader(team, how, status):
    with Server() as server:
        team.lead(server, **SLOW)
        team.join(0, 1, 2)
        server.wait_for(4)
        team.leader.send_signal(how)
        assert team.statuses() == [status] * 3
    assert team.end() == "incomplete"


def test_a_drill_stops_all_at_one_request(team):
    with Server() as server:
        team.lead(server, job="drill", requests=5, rate="20 requests/s")
        team.join(0, 1, 2)
        server.wait_for(7)
        team.leader.terminate()
        assert team.end() == "ok"
    [offered] = team.said("stop", "requests")
    assert sorted(team.said("request", "index")) == list(range(offered))
    assert len(server.requests) == offered > 7


def test_a_position_beyond_the_clients_is_refused(team):
    with Server() as server:
        team.lead(server)
        team.join(3)
        assert "no such position" in team.members[3].stdout.read()
        team.join(0, 1, 2)
        assert team.end() == "ok"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--connect 1,2,3", "go together"),
        ("--connect 1,2,3 --position 0", "--connect takes"),
        ("--connect 1,2,3 --position 0 --job j", "the leader has the job"),
        ("--serve", "--serve goes with --job"),
        ("--job j --bind 127.0.0.1", "go with --serve"),
    ],
)
def test_a_command_line_that_makes_no_sense(sd, words, complaint):
    assert complaint in sd("probe", "inference", *words.split(), status=2).stderr
