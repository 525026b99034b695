"""Streamed tasks: their pieces, their endings, and all that reads them."""

import hashlib
import json
import os
import signal
import subprocess

import pytest

from conftest import SANITIZERS
from shapes import PROGRAM, journal, left_out, prepare, task, wait_for

NODES = ["alpha7", "beta7"]
FOREVER = "exec sleep 600"


def member(node, script, **more):
    return {"node": node, "argv": ["sh", "-c", script, "sh", "{token}"], "tool": "part", **more}


def stream(*members, name="leg", **more):
    return task(name, *members, stream="tally", preface='{"leg": 1}', **more)


def sampler(node, script="echo n 1"):
    return member(node, f"{script}; echo ready; {FOREVER}", ready="ready", background=True)


def until(sd, pattern):
    """A command that waits until the controller has stored that line."""
    return f"until grep -qs '{pattern}' {sd.folder}/ev/storage/*/raw/stream.log; do sleep .05; done"


class Campaign:
    def __init__(self, sd, *steps):
        self.sd = sd
        self.plan(*steps)

    def plan(self, *steps):
        args, shapes = prepare(self.sd, NODES, *steps, each=False)
        self.args = ["--rehearse", *args]
        self.env = {**shapes, "TMPDIR": str(self.sd.folder), "SITE_TOKEN": "opensesame99"}

    def __call__(self, *args, **options):
        return self.sd(*args, program=PROGRAM, env=self.env, **options)

    def run(self, *more):
        return self.sd.verdict("run", *self.args, *more, program=PROGRAM, env=self.env)

    def judge(self, folder="ev"):
        return self.sd.judge(folder, program=PROGRAM)

    def start(self):
        return subprocess.Popen(
            [PROGRAM, "run", *self.args, "--patience", "10s"],
            cwd=self.sd.folder,
            env={**os.environ, **SANITIZERS, **self.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def logs(self, folder="ev"):
        return sorted((self.sd.folder / folder).glob("storage/*/raw/stream.log"))

    def text(self):
        return "".join(path.read_text() for path in self.logs())

    def events(self, kind):
        lines = self.text().splitlines()
        return [json.loads(line) for line in lines if line.startswith(f'{{"stream": "{kind}"')]

    def ends(self):
        return {event["member"]: event for event in self.events("end")}

    def has_stored(self, line):
        """Whether the journal names a piece with that line."""
        for entry in journal(self.sd):
            for piece in entry["outputs"] if entry["type"] == "piece" else []:
                data = (self.sd.folder / "ev" / piece["file"]).read_bytes()
                if f"\n{line}\n".encode() in data[piece["offset"] :][: piece["length"]]:
                    return True
        return False

    def status(self):
        return json.loads(self("status", "ev", "--json", status=0).stdout)


def total(sd, folder="ev"):
    table = sorted((sd.folder / folder).glob("storage/*/metrics.csv"))[-1]
    (row,) = table.read_text().splitlines()[1:]
    return float(row.split(",")[1])


@pytest.fixture
def simple(sd):
    load = member("beta7", f"echo n 2; {until(sd, '^n 2$')}; echo on beta7; printf 'n 4'")
    campaign = Campaign(sd, [stream(sampler("alpha7"), load)])
    assert campaign.run()["verdict"] == "accept"
    return campaign


def test_pieces_tile_the_log_and_are_judged_as_one(sd, simple):
    pieces = [entry["outputs"][0] for entry in journal(sd) if entry["type"] == "piece"]
    text, offset = simple.text(), 0
    assert len(pieces) >= 3
    for piece in pieces:
        assert (piece["offset"], piece["line"]) == (offset, text[:offset].count("\n"))
        assert text[offset:].startswith('{"shakedown": "stream", "version": 1, "at": ')
        offset += piece["length"]
    assert offset == len(text)
    assert simple.events("begin")[0]["preface"] == {"leg": 1}
    assert [event["node"] for event in simple.events("start")] == NODES
    assert [simple.ends()[index].get("stopped") for index in (0, 1)] == [True, None]
    assert "interrupted" not in simple.events("over")[0]
    assert total(sd) == 7
    manifest = json.loads((simple.logs()[0].parent.parent / "manifest.json").read_text())
    assert manifest["attempts"][0]["pieces"] == len(pieces)


def test_a_token_outlasts_its_piece_and_a_stream_outgrows_the_limit(sd):
    first = member("alpha7", f"echo ready; {FOREVER}", ready="ready", background=True)
    second = member(
        "beta7", f"{until(sd, '^ready$')}; echo ready 5; {FOREVER}", ready="ready", background=True
    )
    rounds = f"for i in 1 2 3; do yes 'g 1 22 333' | head -n 40000; echo k $i; {until(sd, '^k @$')}"
    load = member("alpha7", rounds.replace("@", "'$i'") + "; done; echo n $1")
    campaign = Campaign(sd, [stream(first, second, load)])
    assert campaign.run()["verdict"] == "accept"
    assert total(sd) == 5
    assert campaign.text().count("g 1 22 333\n") == 120000


@pytest.mark.parametrize(
    ("script", "ending", "code"),
    [("exit 0", "exit", 0), ("kill -9 $$", "signal", 9), ("yes n 0", "flood", 0)],
)
def test_a_background_member_ends_the_task_once_and_blames_no_node(sd, script, ending, code):
    script = f"echo n 1; echo ready; {until(sd, '^n 2$')}; echo woe >&2; {script}"
    members = [
        member("alpha7", script, ready="ready", background=True),
        member("beta7", f"echo n 2; printf 'n 30'; {FOREVER}"),
    ]
    campaign = Campaign(sd, [stream(*members, piece_ms=500)])
    assert left_out(campaign.run()) == {}
    ends = campaign.ends()
    assert (ends[0]["ending"], ends[0]["code"], ends[0]["err"]) == (ending, code, "woe")
    assert "stopped" not in ends[0]
    assert (ends[1]["stopped"], ends[1]["rest"]) == (True, "n 30")
    assert total(sd) == 3


def test_a_lost_agent_ends_the_task_for_good(sd):
    load = member("beta7", f"{until(sd, '^n 1$')}; kill -9 $PPID")
    campaign = Campaign(sd, [stream(sampler("alpha7"), load)])
    assert left_out(campaign.run()) == {}
    assert len(campaign.events("begin")) == 1
    assert (campaign.ends()[1]["ending"], campaign.ends()[1]["restartable"]) == ("lost", True)


def test_secrets_are_masked_and_no_other_reader_sees_a_piece(sd):
    script = (
        "echo n 1; echo HF_TOKEN=abcdef123456; echo is opensesame99; echo opensesame99 >&2;"
        "printf 'metric,value,unit\\nstorage.write,0.1,GB/s\\na\\rb\\000c\\r\\n';"
        """printf '{"stream": "over", "at": 1}\\n@0 5\\n'; echo n 1"""
    )
    campaign = Campaign(sd, [stream(member("alpha7", script))])
    assert campaign.run()["verdict"] == "accept"
    text = campaign.text()
    assert "abcdef123456" not in text and "opensesame99" not in text
    assert "\nis [masked]\n" in text and "\na b c\n" in text
    assert total(sd) == 2


def test_the_driver_hears_each_new_piece_and_nothing_is_parsed_twice(sd):
    legs = [[stream(member("alpha7", f"echo n {n}"), name=f"leg {n}")] for n in (1, 2)]
    campaign = Campaign(sd, legs[0], [], legs[1])
    said = campaign("run", *campaign.args, status=0).stderr
    assert [line.split(": ")[-1] for line in said.splitlines() if "hears" in line] == [
        "step 1 hears 1",
        "step 3 hears 3",
    ]
    assert said.count("tally: opened") == 1


def test_a_killed_controller_loses_no_stored_piece(sd):
    campaign = Campaign(sd, [stream(member("alpha7", f"echo n 3; {FOREVER}"))])
    controller = campaign.start()
    try:
        wait_for(lambda: campaign.has_stored("n 3"))
        status = campaign.status()
    finally:
        controller.kill()
        controller.wait()
    assert status["state"] == "running"
    assert [(case["case"], case["nodes"]) for case in status["run"]["in_hand"]] == [
        ("leg", "alpha7")
    ]
    with campaign.logs()[0].open("a") as log:
        log.write("@0 1\nn 100\n")
    with (sd.folder / "ev" / "journal.jsonl").open("a") as entries:
        entries.write('{"seq": 9')
    status = campaign.status()
    assert (status["state"], status["damage"]) == ("unattended", [])
    verdict = campaign.judge()
    assert (verdict["verdict"], verdict["gate"]["write"]["state"]) == ("hold", "pass")

    campaign.plan([])
    said = campaign("run", *campaign.args, status=0).stderr
    assert "step 0 hears 3" in said
    assert "n 100" not in campaign.text()
    campaign.plan([stream(member("alpha7", "echo n 4"), name="leg 2")])
    assert campaign.run()["verdict"] == "accept"
    assert total(sd) == 7
    assert campaign.status()["state"] == "finished"


def test_ctrl_c_is_on_record(sd):
    campaign = Campaign(sd, [stream(member("alpha7", f"echo n 3; {FOREVER}"))])
    controller = campaign.start()
    try:
        wait_for(lambda: campaign.has_stored("n 3"))
    finally:
        controller.send_signal(signal.SIGINT)
        controller.wait()
    assert campaign.events("over")[0]["interrupted"]
    assert "attempt-end" in [entry["type"] for entry in journal(sd)]
    assert total(sd) == 3
    assert campaign.status()["state"] == "stopped"


@pytest.mark.lengthy
def test_a_budget_lets_it_start_and_cuts_it_short(sd):
    day = 86400000
    leg = stream(member("alpha7", FOREVER), estimate_ms=day, deadline_ms=60 * day, piece_ms=60000)
    campaign = Campaign(sd, [leg])
    campaign.run("--budget", "8s")
    assert campaign.events("over")[0]["interrupted"]
    assert campaign.ends()[0]["stopped"]


@pytest.mark.parametrize("harm", ["changed", "missing"])
def test_a_harmed_piece_is_damage(simple, harm):
    (log,) = simple.logs()
    if harm == "changed":
        log.write_text(log.read_text().replace("n 2", "n 9"))
    else:
        log.unlink()
    verdict = simple.judge()
    assert verdict["verdict"] == "hold"
    assert json.dumps(verdict["gate"]["evidence:intact"]).count("stream.log") == 1
    assert harm in simple.status()["damage"][0]


def test_a_whole_log_reads_as_its_pieces_do(sd, simple):
    (log,) = simple.logs()
    assert "simulation" in simple("parse", log, status=2).stderr
    lines = [line for line in log.read_text().splitlines() if not line.startswith("#")]
    for name, ending in ("plain.log", "\n"), ("dos.log", "\r\n"):
        sd.write(name, (ending.join(lines) + ending).encode())
        (run,) = sd.parse(name, program=PROGRAM)
        assert run["status"] == "ok"
        (record,) = run["measurements"]
        assert (record["value"], record["line"]) == (7, lines.index("n 4") + 1)
    simple("import", "other", "--contract", "c.yaml", "plain.log", status=0)
    assert simple.judge("other")["verdict"] == "accept"
    sd.write("cut.log", "\n".join(lines[: lines.index("n 4")]) + "\n")
    assert sd.parse("cut.log", program=PROGRAM)[0]["status"] == "incomplete"
    sd.write("new.log", "\n".join(lines).replace('"version": 1', '"version": 2'))
    assert "version 2" in simple("parse", "new.log", status=2).stderr


def test_a_long_loose_log_is_read_in_parts(sd):
    piece = '{"shakedown": "stream", "version": 1, "at": 1, "tool": "tally"}\n@0 50001\n'
    sd.write("long.log", (piece + "g 1 22 333 4444 55555\n" * 50000 + "n 1\n").encode() * 9)
    (run,) = sd.parse("long.log", program=PROGRAM)
    assert run["status"] == "ok"
    assert (run["measurements"][0]["value"], run["measurements"][0]["line"]) == (9, 9 * 50003)


def test_a_stream_survives_its_handover(sd, simple):
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", sd.folder / "key"], check=True)
    simple("sign", "ev", "--key", "key", "--as", "buyer")
    sd.write("signers", "buyer " + (sd.folder / "key.pub").read_text())
    simple("verify", "ev", "--allowed-signers", "signers", status=0)
    simple("export", "ev", "--public", "--out", "pub.tar.gz", status=0)
    assert simple.judge("pub.tar.gz")["verdict"] == "accept"
    subprocess.run(["tar", "-xf", "pub.tar.gz", "--one-top-level"], cwd=sd.folder, check=True)
    folder = next(sd.folder.glob("pub/**/journal.jsonl")).parent
    assert total(sd, folder) == 7
    (log,) = simple.logs(folder)
    assert not any(node in log.read_text() for node in NODES)


def test_the_report_quotes_a_line_of_a_piece(sd):
    load = member("beta7", "echo context of the miss; echo n 0.5")
    campaign = Campaign(sd, [stream(sampler("alpha7", "true"), load)])
    assert campaign.run()["verdict"] == "reject"
    campaign("report", "ev")
    assert "n 0.5" in (sd.folder / "ev" / "report.html").read_text()


def test_pieces_beyond_4_gib(sd, simple):
    (log,), shift = simple.logs(), 5 << 30
    data, lines, last = log.read_bytes(), [], ""
    with log.open("wb") as sparse:
        sparse.seek(shift)
        sparse.write(data)
    for entry in journal(sd):
        if entry["type"] == "piece":
            entry["outputs"][0]["offset"] += shift
        lines.append(json.dumps({**entry, "previous": last}))
        last = hashlib.sha256(lines[-1].encode()).hexdigest()
    sd.write("ev/journal.jsonl", "\n".join(lines) + "\n")
    sd.write("ev/journal.head", json.dumps({"version": 1, "entries": len(lines), "sha256": last}))
    verdict = simple.judge()
    log.unlink()
    assert (verdict["verdict"], verdict["gate"]["write"]["results"]) == ("accept", 1)
