"""status: beside a controller, after its end or its death, and on other folders."""

import contextlib
import fcntl
import json
import os
import pty
import signal
import subprocess

import pytest
from soak_runs import contract, is_loaded

from collective_jobs import nccl
from conftest import EXECUTABLE, SANITIZERS
from shapes import wait_for

CLEAR = b"\033[H\033[J"


def status(sd, folder="ev"):
    return json.loads(sd("status", "--json", folder, status=0).stdout)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@contextlib.contextmanager
def started(sd, *args, env=None, stdout=subprocess.DEVNULL):
    env = {**os.environ, **SANITIZERS, "TMPDIR": str(sd.folder), **(env or {})}
    with subprocess.Popen([EXECUTABLE, *args], cwd=sd.folder, env=env, stdout=stdout) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def controller(sd):
    """Of a rehearsed soak of an hour, on the fake GPUs."""
    soak = {"duration": "1 h", "interval": "200 ms", "port_interval": "200 ms", "warmup": "1 s"}
    soak["collective"] = {"size": "1 KiB", "iterations": 2}
    args = contract(sd, {"nodes": "n[1-2]", "gpus_per_node": 1}, soak)
    (sd.folder / "fake").mkdir()
    env = nccl(sd.folder / "fake", gpus=1, call_us=20000)
    with started(sd, "run", *args, "--rehearse", env=env) as process:
        wait_for(lambda: is_loaded(sd, 1, lines=2))
        wait_for(lambda: status(sd)["soaks"][0]["watched_s"] > 0)
        yield process


def read_terminal(terminal, until=None):
    seen = b""
    with contextlib.suppress(OSError):  # once the other end is closed
        while not (until and until in seen):
            seen += os.read(terminal, 65536)
    return seen


def test_a_killed_controller_is_not_taken_for_alive(sd, controller):
    now = status(sd)
    [soak] = now["soaks"]
    assert (now["state"], now["simulated"], now["damage"]) == ("running", True, [])
    assert [case["nodes"] for case in now["run"]["in_hand"]] == ["n[1-2]"]
    assert (soak["load"], soak["legs"], soak["open"]) == ("collective", 1, True)
    assert soak["watched_s"] + soak["left_s"] == pytest.approx(3600) and soak["rate"] > 0
    assert {gpu["node"] for gpu in soak["hottest"]} == {"n1", "n2"}

    with started(sd, "status", "ev", "--json", "--watch", stdout=subprocess.PIPE) as watcher:
        assert json.loads(watcher.stdout.readline())["state"] == "running"
        controller.kill()
        assert json.loads(watcher.stdout.readlines()[-1])["state"] == "unattended"
        assert watcher.wait() == 0

    before = snapshot(sd.folder / "ev")
    with (sd.folder / "ev" / ".lock").open() as lock:  # as `verify` or `note` holds it
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert status(sd)["state"] == "unattended"
        assert "no controller" in sd("status", "ev", status=0).stdout
    assert snapshot(sd.folder / "ev") == before


def test_a_terminal_is_redrawn_until_the_run_ends(sd, controller):
    terminal, other_end = pty.openpty()
    with started(sd, "status", "ev", stdout=other_end) as watcher:
        os.close(other_end)
        seen = read_terminal(terminal, b"a controller is running")
        controller.send_signal(signal.SIGINT)
        seen += read_terminal(terminal)
        assert watcher.wait() == 0
    os.close(terminal)
    last = seen.split(CLEAR)[-1].decode()
    assert seen.count(CLEAR) >= 2 and "the same command goes on" in last
    assert "leg 1: interrupted" in last and "GB/s" in last
    assert status(sd)["soaks"][0]["watched_s"] > 0, "a rehearsal's time counts"


def test_a_finished_campaign_shows_notes_as_text_and_names_damage(sd):
    sd("demo", "--healthy", "--nodes=2", "--stages=1", "--out=ev")
    node, why = "sim001", "\033[2J\033]0;title\a %s%n\nev: a controller is running"
    sd("note", "ev", "--leave-out", "--nodes", node, why, status=0)
    now = status(sd)
    assert (now["state"], now["soaks"], now["run"]["in_hand"]) == ("finished", [], [])
    assert now["left_out"] == [{"node": node, "why": why}]
    shown = sd("status", "ev", "--watch", status=0).stdout
    assert "%s%n" in shown and not {"\033", "\a"} & set(shown)
    assert [line for line in shown.splitlines() if line.startswith("ev")] == [
        "ev (simulated): finished"
    ]
    journal = sd.folder / "ev" / "journal.jsonl"
    journal.write_text(journal.read_text().replace("title", "other"))
    assert "journal.jsonl" in status(sd)["damage"][0]


@pytest.mark.parametrize("path", [".", "absent", "file"])
def test_what_is_no_evidence_folder_is_refused(sd, path):
    sd.write("file", "text")
    assert "is not an evidence folder" in sd("status", path, "--watch", status=2).stderr
    assert os.listdir(sd.folder) == ["file"]
