"""The frozen contract, its amendments, waivers and findings."""

import pytest
from evidence_folder import ALLREDUCE, Folder, contract, gate_with, reasons, waivers

from logs import nccl_log

LENIENT = contract().replace("440", "90")
NONCRITICAL = contract(gate_with(ALLREDUCE, "critical: false"))


def test_the_frozen_profile_rules(sd):
    profile = "version: 1\ngates:\n" + gate_with(ALLREDUCE, "each: node")
    sd.write("site.yaml", profile)
    cluster = 'cluster: {profile: site.yaml, nodes: "gpu[001-002]"}\n'
    ev = Folder(sd, "version: 1\nname: pod\nscope: partial\nstages: [pairs]\n" + cluster)
    ev.run(100)
    sd.write("site.yaml", profile.replace("440", "90"))
    assert ev.judge()["gate"]["allreduce"]["failures"][0]["limit"] == 440
    edited = ev.judge("--contract", "pod.yaml")
    assert edited["verdict"] == "hold" and not edited["amendments"][0]["recorded"]
    (sd.folder / "site.yaml").unlink()
    assert ev.verdict() == "reject"


def test_a_recorded_amendment_rules_and_shows(sd):
    ev = Folder(sd)
    ev.run(100)
    ev.amend(LENIENT, reason="a slower fabric was agreed")
    verdict = ev.judge()
    (amendment,) = verdict["amendments"]
    assert verdict["verdict"] == "accept"
    assert (amendment["by"], amendment["reason"]) == ("buyer", "a slower fabric was agreed")
    assert "440" in amendment["changes"][0] and "90" in amendment["changes"][0]
    assert contract().encode() in ev.files().values()


def test_importing_under_another_contract_is_an_amendment(sd):
    ev = Folder(sd)
    ev.run()
    ev.add(nccl_log(), "--contract", "pod.yaml")
    assert ev.judge()["amendments"] == []
    ev.add(nccl_log(), "--contract", sd.write("next.yaml", LENIENT))
    assert [entry["recorded"] for entry in ev.judge()["amendments"]] == [True]


@pytest.mark.parametrize(("busbw", "verdict"), [(100, "reject"), (480, "hold")])
def test_an_unrecorded_edit_changes_no_limit(sd, busbw, verdict):
    ev = Folder(sd)
    ev.run(busbw)
    sd.write("ev/contract.yaml", LENIENT)
    assert ev.verdict() == verdict
    assert ev.verdict("--contract", "ev/contract.yaml") == "hold"
    assert "--amend" in ev.note("hello", status=2).stderr
    ev.note("--amend", "ev/contract.yaml", "agreed")
    assert ev.verdict() == "accept"


def test_waivers_are_stored_expire_and_are_replaced(sd):
    ev = Folder(sd, NONCRITICAL)
    ev.run(100)
    assert ev.verdict() == "hold"
    ev.note("--waivers", sd.write("w.yaml", waivers("allreduce", "2030-01-01")))
    (sd.folder / "w.yaml").unlink()
    verdict = ev.judge("--at", "2030-01-01")
    assert (verdict["verdict"], verdict["gate"]["allreduce"]["state"]) == ("conditional", "waived")
    assert ev.verdict("--at", "2030-01-02") == "hold"
    ev.note("--waivers", sd.write("w.yaml", waivers("allreduce", "2020-01-01")))
    assert ev.verdict("--at", "2030-01-01") == "hold"


def test_a_waiver_does_not_cover_a_denied_transport(sd):
    ev = Folder(sd, NONCRITICAL + waivers("allreduce"))
    ev.run()
    ev.attest("allreduce", "--transport", "rdma", "--result", "fail")
    assert ev.judge()["gate"]["allreduce"]["state"] == "fail"


def test_an_open_p1_holds_until_it_is_closed(sd):
    ev = Folder(sd)
    ev.run()
    ev.note("--finding", "P2", "a label is loose")
    assert ev.verdict() == "accept"
    ev.note("--finding", "P1", "--assignee", "provider", "a breaker trips")
    ev.note("--close", "F1", "glued")
    ev.repair()
    ev.run()
    verdict = ev.judge()
    assert verdict["verdict"] == "hold" and "F2" in reasons(verdict, "findings:open")
    assert [(each["id"], each["assignee"]) for each in verdict["findings"]] == [("F2", "provider")]
    ev.note("--close", "F2", "rewired")
    assert ev.verdict() == "accept"


def test_a_purchase_needs_both_parties_and_a_witness(sd):
    gate = ALLREDUCE.replace("pairs", "scale")
    support = "support: {escalation: by telephone, evidence_period: 90 days}\n"
    ev = Folder(sd, contract(gate, more=support).replace("partial", "purchase"))
    ev.add(nccl_log(), "--set", "party=supplier")
    ev.add(nccl_log(), "--set", "party=buyer")
    verdict = ev.judge()
    assert "party=buyer" in reasons(verdict, "allreduce")
    assert verdict["gate"]["supplier-witnessed"]["state"] == "not-tested"
    ev.add(nccl_log(470, pid=1), "--set", "party=buyer")
    ev.attest("supplier-witnessed")
    gates = ev.judge()["gate"]
    assert gates["allreduce"]["state"] == gates["supplier-witnessed"]["state"] == "pass"
