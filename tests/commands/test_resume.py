"""A killed controller and a full disk lose no finished result."""

import json
import os
import random
import subprocess
import time

import pytest

from conftest import SANITIZERS
from shapes import PROGRAM, RESULT, journal, on_each, prepare

NODES = ["a", "b", "c", "d"]
SLOW = RESULT.replace(",2,", ",0.5,")
STEPS = [on_each(NODES, f"step{i}", **({"c": SLOW} if i == 2 else {})) for i in range(5)]


def outcome(verdict):
    """A verdict without the paths and times that differ between runs."""
    return [verdict["verdict"]] + [
        (gate["id"], gate["state"], gate["results"], gate["missing"], len(gate["reasons"]))
        + tuple((entry["labels"]["node"], entry["repeats"]) for entry in gate["failures"])
        for gate in verdict["gates"]
    ]


def finished_cases(entries):
    names = {entry["seq"]: entry["case"] for entry in entries if entry["type"] == "attempt-start"}
    return [names[entry["attempt"]] for entry in entries if entry["type"] == "attempt-end"]


class Campaign:
    def __init__(self, sd):
        args, shapes = prepare(sd, NODES, *STEPS)
        self.sd = sd
        self.args = ["run", "--rehearse", *args[:-1]]
        self.env = {**shapes, "TMPDIR": str(sd.folder)}
        self.unbroken = outcome(self.finish("unbroken"))
        assert self.unbroken[0] == "reject"

    def finish(self, folder):
        return self.sd.verdict(*self.args, folder, program=PROGRAM, env=self.env)

    def check_resumed(self, folder):
        before = finished_cases(journal(self.sd, folder))
        assert outcome(self.finish(folder)) == self.unbroken
        after = finished_cases(journal(self.sd, folder))
        assert after[: len(before)] == before
        assert sorted(after) == sorted(task["name"] for step in STEPS for task in step)


@pytest.mark.lengthy
def test_kill_at_fifty_seeded_moments(sd):
    campaign = Campaign(sd)
    size = (sd.folder / "unbroken" / "journal.jsonl").stat().st_size
    rng = random.Random(1)
    interrupted = 0
    for moment in range(50):
        # A moment is a length of the journal, and a little time after it.
        folder, length, delay_s = f"ev{moment}", rng.randrange(size), rng.random() * 0.003
        path = sd.folder / folder / "journal.jsonl"
        controller = subprocess.Popen(
            [PROGRAM, *campaign.args, folder, "--patience", "10s"],
            cwd=sd.folder,
            env={**os.environ, **SANITIZERS, **campaign.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while (
            moment
            and controller.poll() is None
            and not (path.exists() and path.stat().st_size > length)
        ):
            time.sleep(0.0002)
        time.sleep(delay_s)
        controller.kill()
        controller.wait()
        if [entry["type"] for entry in journal(sd, folder)][-1:] == ["command-end"]:
            assert outcome(sd.judge(folder)) == campaign.unbroken
            continue
        interrupted += 1
        campaign.check_resumed(folder)
    assert interrupted


@pytest.mark.lengthy
def test_a_full_disk(sd):
    """On a real file system that fills at a different point each time, in a mount of our own."""
    campaign = Campaign(sd)
    (sd.folder / "disk").mkdir()
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("making a mount namespace needs root")
    script = """
        mount -t tmpfs -o size="$1"k tmpfs disk || exit 9
        folder=$2; shift 2
        "$@" disk/ev; status=$?
        cp -a disk/ev "$folder"; exit $status
    """
    stopped_midway = 0
    for kib in range(8, 100, 8):
        result = subprocess.run(
            [
                "unshare",
                "--mount",
                "sh",
                "-c",
                script,
                "sh",
                str(kib),
                f"ev{kib}",
                PROGRAM,
                *campaign.args[:-1],
                "--json",
                "--out",
            ],
            cwd=sd.folder,
            env={**os.environ, **SANITIZERS, **campaign.env},
            capture_output=True,
            text=True,
        )
        if result.returncode != 2:
            assert outcome(json.loads(result.stdout)) == campaign.unbroken
            continue
        assert "No space left on device" in result.stderr
        assert result.stdout == ""
        entries = journal(sd, f"ev{kib}")
        stopped_midway += 0 < len(finished_cases(entries)) < 20
        if entries[-1:] and entries[-1]["type"] == "command-end":
            continue
        campaign.check_resumed(f"ev{kib}")
    assert stopped_midway
    assert not list(sd.folder.glob("shakedown-*"))


def test_a_draft_that_a_crash_left_is_no_stray_log(sd):
    campaign = Campaign(sd)
    (table,) = sd.folder.glob("unbroken/*/*/metrics.csv")
    table.rename(table.with_name("metrics.csv.partial"))
    assert outcome(sd.judge("unbroken")) == campaign.unbroken


def test_a_journal_that_is_edited_during_a_run_is_noticed_by_that_run(sd):
    path = sd.folder / "ev/journal.jsonl"
    edit = f'at=$(grep -bo \'"time": "2\' {path} | sed -n "4s/:.*//p"); '
    edit += f"printf 1 | dd of={path} bs=1 seek=$((at + 9)) conv=notrunc status=none; "
    args, env = prepare(sd, ["a"], on_each(["a"], "first"), on_each(["a"], a=edit + RESULT))
    result = sd("run", "--rehearse", *args, program=PROGRAM, env=env, status=4)
    assert "the chain of hashes breaks at line 5" in " ".join(result.stdout.split())
