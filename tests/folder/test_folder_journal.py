"""The journal: its chain, crashes, the lock, and that bad input leaves it alone."""

import fcntl
import hashlib
import json

import pytest
from evidence_folder import BURN_IN, Folder, contract, reasons, waivers

from logs import nccl_log


def lines(ev):
    return (ev.path / "journal.jsonl").read_bytes().splitlines()


def check_chain(ev):
    previous = ""
    for number, line in enumerate(lines(ev), 1):
        entry = json.loads(line)
        assert (entry["seq"], entry["previous"]) == (number, previous)
        previous = hashlib.sha256(line).hexdigest()
    head = json.loads((ev.path / "journal.head").read_text())
    assert (head["entries"], head["sha256"]) == (len(lines(ev)), previous)


def write_chain(ev, entries, tail=b""):
    previous, text = "", b""
    for entry in entries:
        line = json.dumps({**entry, "previous": previous}).encode()
        previous, text = hashlib.sha256(line).hexdigest(), text + line + b"\n"
    (ev.path / "journal.jsonl").write_bytes(text + tail)
    head = {"version": 1, "entries": len(entries), "sha256": previous}
    (ev.path / "journal.head").write_text(json.dumps(head))


@pytest.fixture
def ev(sd):
    folder = Folder(sd)
    folder.run()
    return folder


def test_entries_chain_and_are_only_appended(ev):
    before = lines(ev)
    ev.note('two\nlines, "quoted" \u00e9')
    ev.run()
    check_chain(ev)
    assert lines(ev)[: len(before)] == before
    outputs = [out for line in lines(ev) for out in json.loads(line).get("outputs", [])]
    hashes = [hashlib.sha256(ev.files()[out["file"]]).hexdigest() for out in outputs]
    assert hashes == [out["sha256"] for out in outputs] and len(hashes) == 2


@pytest.mark.parametrize("field", ["format", "rules"])
def test_a_newer_folder_is_refused(sd, ev, field):
    entries = [json.loads(line) for line in lines(ev)]
    entries[0][field] = 2
    write_chain(ev, entries)
    before = ev.files()
    assert f"{field} 2" in sd("judge", "ev", status=2).stderr
    ev.note("hello", status=2)
    assert ev.files() == before


def test_an_unknown_entry_holds(ev):
    entries = [json.loads(line) for line in lines(ev)]
    write_chain(ev, [*entries, {"seq": len(entries) + 1, "type": "veto"}])
    assert "veto" in reasons(ev.judge(), "evidence:intact")


@pytest.mark.parametrize("tail", [b'{"seq": 7, "prev', b"\0" * 64 + b'"x"}\n'])
def test_a_torn_last_line_loses_nothing(ev, tail):
    before = lines(ev)
    write_to = ev.path / "journal.jsonl"
    write_to.write_bytes(write_to.read_bytes() + tail)
    assert ev.verdict() == "accept"
    ev.note("carry on")
    check_chain(ev)
    assert lines(ev)[:-1] == before


def test_a_whole_entry_off_the_chain_is_damage_and_is_kept(ev):
    ev.note("--finding", "P2", "from another copy")
    entries = [json.loads(line) for line in lines(ev)]
    write_chain(ev, entries, tail=lines(ev)[-1] + b"\n")
    before = ev.files()
    assert ev.verdict() == "hold"
    ev.note("carry on", status=2)
    assert ev.files() == before


def test_an_older_head_hides_nothing(ev):
    head = (ev.path / "journal.head").read_bytes()
    ev.run(100)
    (ev.path / "journal.head").write_bytes(head)
    assert ev.verdict() == "reject"


@pytest.mark.parametrize(("lost", "verdict"), [(1, "reject"), (2, "hold"), (3, "hold")])
def test_an_interrupted_import_is_not_forgotten_by_the_next(ev, lost, verdict):
    slow = nccl_log(100)
    ev.add(slow)
    write_chain(ev, [json.loads(line) for line in lines(ev)[:-lost]], tail=b'{"seq"')
    assert ev.verdict() == verdict
    ev.run()
    assert ev.verdict() == verdict
    ev.add(slow)
    repeated = ev.judge()
    assert repeated["verdict"] == "reject" and "evidence:intact" not in repeated["gate"]


def test_a_second_writer_is_refused(sd, ev):
    before = ev.files()
    with open(ev.path / ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for result in (
            ev.note("hello", status=2),
            ev.add(nccl_log(), status=2),
            ev.attest("allreduce", "--result", "fail", status=2),
        ):
            assert "another shakedown" in result.stderr
        assert ev.verdict() == "accept"
    assert ev.files() == before
    ev.note("hello")


BAD_INPUT = [
    ("import ev in1.log missing.log", "missing.log"),
    ("import ev prose.txt", "no file was recognised"),
    ("import ev in1.log broken.csv", "not a number"),
    ("import ev --stage pears in1.log", "pairs"),
    ("import ev --contract prose.txt in1.log", "prose.txt"),
    ("import ev ev", "evidence folder"),
    ("import new in1.log", "--contract"),
    ("import new --contract pod.yaml prose.txt", "no file was recognised"),
    ("import . --contract pod.yaml in1.log", "not empty"),
    ("note new hello", "not an evidence folder"),
    ("note ev --repair --nodes gpu009 x", "gpu009"),
    ("note ev --repair --nodes= x", "needs a value"),
    ("note ev --repair --stage pears x", "pairs"),
    ("note ev --repair --finding P1 x", "two notes"),
    ("note ev --leave-out x", "--nodes"),
    ("note ev --finding P0 x", "severity"),
    ("note ev --close F1 x", "no open finding"),
    ("note ev --assignee me x", "--finding"),
    ("note ev --file missing.pdf x", "missing.pdf"),
    ("note ev --amend pod.yaml x", "already"),
    ("note ev --waivers other.yaml", "no gate"),
    ("note ev --waivers waivers.yaml --nodes gpu001", "--nodes"),
    ("attest ev --gate burn-on --as me x", "burn-in"),
    ("attest ev --gate burn-in --as= x", "--as"),
    ("attest ev --gate burn-in --as me --result maybe x", "--result"),
    ("attest ev --gate burn-in --as me --nodes gpu001 x", "whole cluster"),
    ("attest ev --gate allreduce --as me x", "must be measured"),
    ("attest ev --gate allreduce --as me --transport socket x", "transport"),
]


def test_bad_input_writes_nothing(sd):
    ev = Folder(sd, contract(more=BURN_IN))
    ev.run()
    sd.write("prose.txt", "greetings")
    sd.write("broken.csv", "metric,value,unit\nstorage.write,fast,GB/s\n")
    sd.write("waivers.yaml", waivers("allreduce"))
    sd.write("other.yaml", waivers("other"))
    before = ev.files(), sorted(sd.folder.iterdir())
    for command, message in BAD_INPUT:
        assert message in sd(*command.split(), status=2).stderr, command
        assert (ev.files(), sorted(sd.folder.iterdir())) == before, command
