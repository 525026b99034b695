"""What a person's statement can and cannot do."""

import pytest
from evidence_folder import BURN_IN, NODES, STORAGE, Folder, contract, gate_with, writes

ATTESTABLE = contract(gate_with(STORAGE, "attestable: true"))


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ("", "hold"),
        ("pass", "accept"),
        ("open", "hold"),
        ("fail", "reject"),
        ("open pass", "accept"),
        ("pass open", "hold"),
        ("pass fail", "reject"),
        ("fail pass", "reject"),
        ("fail pass repair", "reject"),
        ("fail repair pass", "accept"),
        ("pass repair", "accept"),
    ],
)
def test_prerequisites(sd, steps, verdict):
    ev = Folder(sd, contract(more=BURN_IN))
    ev.run()
    for step in steps.split():
        if step == "repair":
            ev.repair("--nodes", "gpu004")
        else:
            ev.attest("burn-in", "--result", step)
    assert ev.verdict() == verdict


def test_an_attestation_does_not_answer_a_reworded_statement(sd):
    ev = Folder(sd, contract(more=BURN_IN))
    ev.run()
    ev.attest("burn-in")
    ev.amend(contract(more=BURN_IN + "spares: 1\n"))
    assert ev.judge()["gate"]["burn-in"]["state"] == "pass"
    ev.amend(contract(more=BURN_IN.replace("72", "500")))
    assert ev.verdict() == "hold"
    ev.attest("burn-in")
    assert ev.verdict() == "accept"


def test_an_attestation_stands_in_only_for_its_nodes_and_until_a_repair(sd):
    ev = Folder(sd, ATTESTABLE)
    ev.add(writes(nodes=NODES[:2]))
    ev.attest("write", "--nodes", "gpu003")
    assert ev.judge()["gate"]["write"]["missing"] == ["gpu004"]
    ev.attest("write", "--nodes", "gpu004")
    verdict = ev.judge()
    assert (verdict["verdict"], verdict["gate"]["write"]["state"]) == ("conditional", "waived")
    ev.repair("--nodes", "gpu003")
    assert ev.judge()["gate"]["write"]["missing"] == ["gpu003"]


def test_an_attestation_never_overrides_a_measurement(sd):
    ev = Folder(sd, ATTESTABLE)
    ev.add(writes(1))
    ev.attest("write")
    assert ev.verdict() == "reject"
    ev.repair()
    ev.attest("write")
    assert ev.verdict() == "hold"


def test_what_cannot_be_measured_can_be_attested_again_after_a_repair(sd):
    ev = Folder(sd, ATTESTABLE)
    ev.add(writes("N/A"))
    ev.attest("write")
    ev.repair()
    assert ev.verdict() == "hold"
    ev.attest("write")
    assert ev.verdict() == "conditional"


@pytest.mark.parametrize(
    ("shown", "statements", "verdict"),
    [
        (None, [], "hold"),
        (None, [""], "conditional"),
        (None, ["--nodes gpu[001-002]"], "conditional"),
        (None, ["--nodes gpu001"], "hold"),
        (None, ["", "--nodes gpu001 --result open"], "hold"),
        (None, ["", "--nodes gpu003 --result open"], "conditional"),
        (None, ["--result fail"], "reject"),
        ("socket", [""], "reject"),
        ("rdma", [""], "accept"),
    ],
)
def test_attested_transport(sd, shown, statements, verdict):
    ev = Folder(sd)
    ev.run(transport=shown)
    for options in statements:
        ev.attest("allreduce", "--transport", "rdma", *options.split())
    assert ev.verdict() == verdict


def test_attested_transport_does_not_cover_later_runs(sd):
    ev = Folder(sd)
    ev.run(transport=None)
    ev.attest("allreduce", "--transport", "rdma")
    ev.run(transport=None)
    assert ev.verdict() == "hold"


@pytest.mark.parametrize("denied", [("--nodes", "gpu[001-004]"), ()])
def test_a_denial_needs_a_repair_of_every_node_that_it_names(sd, denied):
    ev = Folder(sd, contract(STORAGE))
    ev.add(writes())
    ev.attest("write", "--result", "fail", *denied)
    ev.repair("--nodes", "gpu001")
    ev.add(writes(7))
    assert ev.verdict() == "reject"
    ev.repair("--nodes", "gpu[002-004]")
    assert ev.verdict() == "hold"
    ev.add(writes(8))
    verdict = ev.judge()
    assert verdict["verdict"] == "accept"
    assert verdict["gate"]["write"]["superseded"][0]["origin"] == "attested"


def test_a_denial_needs_a_measurement_after_the_repair(sd):
    ev = Folder(sd)
    ev.run()
    ev.attest("allreduce", "--result", "fail", "--nodes", "gpu003")
    ev.repair("--nodes", "gpu003")
    assert ev.verdict() == "hold"
    ev.run(hosts=NODES[2:])
    assert ev.verdict() == "accept"
