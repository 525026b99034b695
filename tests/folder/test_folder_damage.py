"""Damage to any one file never improves a verdict to accept or conditional."""

import random
import re

import pytest
from evidence_folder import ALLREDUCE, BURN_IN, Folder, contract, gate_with, waivers

from conftest import VERDICT_STATUS

NONCRITICAL = contract(gate_with(ALLREDUCE, "critical: false"))


def waive(ev, expires):
    ev.note("--waivers", ev.sd.write("w.yaml", waivers("allreduce", expires)))


def withdraw_waiver(ev):
    ev.run(100)
    waive(ev, "2099-01-01")
    waive(ev, "2020-01-01")


def deny(ev):
    ev.attest("burn-in", "--file", ev.sd.write("burn-in.txt", "72 hours"))
    ev.attest("burn-in", "--result", "fail")


def attest_transport(ev):
    ev.run(transport=None)
    ev.attest("allreduce", "--transport", "rdma")


# Each begins with a passing run, so a shorter journal would be accepted.
STORIES = {
    "slow-run": (contract(), lambda ev: ev.run(439), "reject"),
    "wrong-data": (contract(), lambda ev: (ev.run(wrong=1), ev.repair()), "reject"),
    "denied": (contract(more=BURN_IN), deny, "reject"),
    "tightened": (contract(), lambda ev: ev.amend(contract().replace("440", "490")), "reject"),
    "repair": (contract(), lambda ev: ev.repair("--nodes", "gpu002"), "hold"),
    "finding": (contract(), lambda ev: ev.note("--finding", "P1", "it trips"), "hold"),
    "waiver-withdrawn": (NONCRITICAL, withdraw_waiver, "hold"),
    "waived": (NONCRITICAL, lambda ev: (ev.run(439), waive(ev, "2099-01-01")), "conditional"),
    "attested": (contract(), attest_transport, "conditional"),
}


def replace(data, at, byte):
    return data[:at] + bytes([byte]) + data[at + 1 :]


def damages(name, data, rng):
    """Pairs of a description and the file's new content; None deletes it."""
    yield "deleted", None
    if not data:
        return
    ends = [match.end() for match in re.finditer(b"\n", data)]
    digits = [match.start() for match in re.finditer(rb"\d", data)]
    cuts = [0, rng.randrange(len(data))]
    if name == "journal.jsonl":
        cuts += [*ends[:-1], len(data) - 1]
    for at in cuts:
        yield f"cut at {at}", data[:at]
    for _ in range(6 if name == "journal.jsonl" else 1):
        at = rng.randrange(len(data))
        yield f"bit flipped at {at}", replace(data, at, data[at] ^ 1 << rng.randrange(8))
        at = rng.choice(digits)
        other = rng.choice([digit for digit in b"0123456789" if digit != data[at]])
        yield f"digit changed at {at}", replace(data, at, other)
    if name == "journal.jsonl":
        last = data[ends[-2] :]
        yield "last entry edited", data[: ends[-2]] + last.replace(b'"time"', b'"tame"')
    if name == "journal.head":
        for count in (0, 6):
            yield f"{count} entries", re.sub(rb'"entries": \d+', b'"entries": %d' % count, data)


@pytest.mark.parametrize("story", STORIES)
def test_damage_never_improves_a_verdict(sd, story):
    terms, tell, verdict = STORIES[story]
    ev = Folder(sd, terms)
    ev.run()
    tell(ev)
    assert ev.verdict() == verdict
    allowed = {VERDICT_STATUS[verdict], VERDICT_STATUS["reject"], VERDICT_STATUS["hold"], 2}
    rng = random.Random(story)
    for name, data in ev.files().items():
        path = ev.path / name
        for what, damaged in damages(name, data, rng):
            if damaged is None:
                path.unlink()
            else:
                path.write_bytes(damaged)
            assert sd("judge", "ev").returncode in allowed, f"{name}: {what}"
        path.write_bytes(data)
    assert ev.verdict() == verdict
