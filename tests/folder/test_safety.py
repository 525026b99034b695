"""The section `safety`: who vouches for the loads, and which stages may run."""

import json

import pytest

SAFETY = {
    "owner": "operations",
    "power_and_cooling": "rated for 40 kW a rack",
    "monitoring": "the facility's dashboard",
    "abort": "inlet air above 32 C",
    "cordon": "the shift lead",
}
RUN = ["run", "--approve", "--keep-going", "--contract=c.yaml", "--out=ev"]


def agree(sd, safety):
    gates = [{"id": "cpus", "metric": "cpu.count", "each": "node", "min": 1}]
    terms = {"version": 1, "cluster": {"nodes": "localhost"}, "gates": gates, "safety": safety}
    return sd.write("c.yaml", json.dumps(terms))


def test_it_holds_until_it_is_attested_as_it_is_worded(sd):
    agree(sd, SAFETY | {"stages": [1]})
    gates = sd.verdict(*RUN)["gate"]
    assert (gates["cpus"]["state"], gates["safety"]["state"]) == ("pass", "not-tested")
    assert gates["safety"]["class"] == "safety"
    sd("attest", "ev", "--gate=safety", "--as=operations", "Checked", status=0)
    assert sd.judge("ev")["verdict"] == "accept"

    sd("note", "ev", "--amend", agree(sd, SAFETY | {"stages": ["rdma"]}), "In use", status=0)
    verdict = sd.judge("ev")
    assert verdict["verdict"] == "accept"
    assert "not approved to run" in " ".join(verdict["amendments"][0]["changes"])
    agree(sd, SAFETY | {"stages": [1, 2]})
    assert "omits node, which this contract would let run" in sd(*RUN, status=2).stderr
    assert sd.judge("ev")["amendments"] == verdict["amendments"]
    sd("note", "ev", "--amend", agree(sd, SAFETY | {"abort": "never"}), "Laxer", status=0)
    assert sd.judge("ev")["gate"]["safety"]["state"] == "not-tested"


@pytest.mark.parametrize("more", [[], ["--dry-run"]])
def test_no_flag_runs_a_stage_that_is_not_approved(sd, more):
    agree(sd, SAFETY | {"stages": ["rdma"]})
    result = sd(*RUN, *more, status=0 if more else 4)
    said = result.stdout + result.stderr
    assert "stage node is not run: the contract's safety.stages omits it" in said
    assert "probe node" not in said and not (sd.folder / "ev/node").exists()


@pytest.mark.parametrize(
    ("safety", "cause"),
    [
        ({key: SAFETY[key] for key in SAFETY if key != "abort"}, "abort"),
        (SAFETY | {"stages": ["nodes"]}, "nodes"),
        ("yes", "safety"),
    ],
)
def test_mistakes_are_named(sd, safety, cause):
    assert cause in sd("explain", agree(sd, safety), status=2).stderr


@pytest.mark.parametrize(("stages", "state"), [(["node"], "runs"), (["storage"], "blocked")])
def test_doctor_knows_which_stages_may_run(sd, stages, state):
    file = agree(sd, SAFETY | {"stages": stages})
    result = sd(
        "doctor", "--contract", file, "--patience=30s", "--json", status=int(state != "runs")
    )
    report = json.loads(result.stdout)
    [node] = [each for each in report["stages"] if each["stage"] == "node"]
    assert node["state"] == state
    assert [each["topic"] for each in node["missing"]] == ["safety"] * (state == "blocked")
    assert [each["level"] for each in report["checks"] if each["topic"] == "safety"] == ["warning"]
