"""The section `soak`: its gates, and contracts from before it."""

import json

import pytest

TRAIN = {"storage": "/shared", "checkpoint": {"period": "1 min"}}
GPU_GATES = {"soak-ecc", "soak-xid", "soak-throttled", "soak-clock-decline", "soak-ecc-creep"}


def write(sd, soak=None, cluster=None, **more):
    contract = {"version": 1, "cluster": {"nodes": "n[1-2]", **(cluster or {})}, **more}
    return sd.write("c.yaml", json.dumps({**contract, "soak": soak or {"duration": "24 h"}}))


def judge(sd, *rows, **contract):
    table = sd.write("t.csv", "\n".join(["metric,value,unit,node,load", *rows]) + "\n")
    return sd.judge("--contract", write(sd, **contract), table)


def gates(sd, **contract):
    """The soak's gates, as a table that has nothing to say leaves them."""
    verdict = judge(sd, "other,1,,n1,", **contract)
    return {name: gate for name, gate in verdict["gate"].items() if name.startswith("soak-")}


def optional(found):
    return {name for name, gate in found.items() if gate["effect"] == "accept"}


def test_each_load_has_its_own_gates(sd):
    soak = {"duration": "90 min", "load": "both", "bit_error_rate": "1e-12"}
    found = gates(sd, soak=soak, cluster={"profile": "h100-sxm-8x400g-ib"}, train=TRAIN)
    assert not optional(found) and set(found) > GPU_GATES | {"soak-bit-errors"}
    assert "load=collective,train: at least 5400 s; each node" in found["soak-duration"]["rule"]
    assert "load=train:" in found["soak-checkpoints"]["rule"]
    assert "over rdma" in found["soak-transport"]["rule"]
    assert {name for name in found if not found[name]["critical"]} == {
        "soak-gaps",
        "soak-ecc-creep",
    }


def test_the_gates_fit_the_cluster(sd):
    assert "soak-transport" not in gates(sd, cluster={"rails": 1, "fabric": {"type": "tcp"}})
    assert "soak-flaps" not in gates(sd, cluster={"nodes": "n1"})
    assert optional(gates(sd, cluster={"profile": "mi300x"})) == {"soak-xid", "soak-throttled"}
    trains = {"load": "train"}
    assert not GPU_GATES & set(gates(sd, soak=trains, train={**TRAIN, "device": "cpu"}))
    own = {**TRAIN, "command": "./train"}
    managed = gates(sd, soak=trains, train=own, cluster={"profile": "tpu"})
    assert optional(managed) == GPU_GATES and "soak-accelerators" in managed


@pytest.mark.parametrize(
    ("soak", "message"),
    [
        ({"duration": "0 s"}, "`duration` lies between 1 s and 90 d"),
        ({"duration": "1 h", "interval": "10 min"}, "at most a tenth of `duration`"),
        ({"duration": "1 h", "warmup": "40 min"}, "under half of `duration`"),
        ({"load": "storage"}, "not 'storage'"),
        ({"load": "train"}, "needs the section `train`"),
        ({"collective": {"op": "gossip"}}, "not 'gossip'"),
        ({"bit_error_rate": "2"}, "between 0 and 1"),
        ({"planned": [{"what": "x", "nodes": "n9", "from": "0 s", "until": "1 s"}]}, "n9 is not"),
        (
            {"planned": [{"what": "x", "nodes": "n1", "from": "0 s", "until": "1 d"}]},
            "at most half",
        ),
    ],
)
def test_mistakes_are_named(sd, soak, message):
    assert message in sd("explain", write(sd, soak), status=2).stderr


def test_a_table_cannot_pass_but_can_fail(sd):
    rows = [f"soak.duration,24,h,{node},collective" for node in ("n1", "n2")]
    verdict = judge(sd, *rows, "soak.reboots,1,count,n2,collective")
    assert verdict["gate"]["soak-duration"]["state"] == "not-tested"
    assert verdict["gate"]["soak-reboots"]["state"] == "fail"


@pytest.mark.parametrize("how", ["loose", "folder"])
def test_names_that_were_a_sites_own_keep_their_meaning(sd, how):
    own = [
        ("soak.duration", "min: 24 h", "25,h"),
        ("soak.decline", "max: 1%", "-0.3,%"),
        ("soak.deviation", "max: 0.03", "0.01,"),
        ("soak.failed_iterations", "max: 0, retest: 1", "0,"),
        ("soak.busbw", "min: 90%", "95,%"),
        ("soak.gap", "max: 1 s", "0,s"),
        ("soak.xid", "equals: none", "none,"),
        ("soak.xids", "max: 0", "0,"),
        ("soak.reboot", "max: 0", "0,"),
        ("soak.ecc_uncorrected", "max: 0, class: performance", "0,"),
        ("soak.ending", "min: 3", "4,"),
        ("inference.throughput", "min: 10 requests/s", "12,requests/s"),
        ("inference.completion", "min: 0.99", "1,"),
        ("inference.retrie", "max: 2", "1,"),
        ("inference.wrong", "max: 1%", "0.5,%"),
        ("soak.wrong", "max: 5", "3,"),
    ]
    lines = [f"  - {{id: g{i}, metric: {m}, {limit}}}" for i, (m, limit, _) in enumerate(own)]
    contract = sd.write("c.yaml", "\n".join(["version: 1", "gates:", *lines]))
    text = "metric,value,unit\n" + "".join(f"{metric},{value}\n" for metric, _, value in own)
    for name, table, expected in [
        ("good", text, "accept"),
        ("bad", text.replace("-0.3", "5"), "reject"),
    ]:
        paths = ["--contract", contract, sd.write(f"{name}.csv", table)]
        if how == "folder":
            sd("import", name, *paths)
        verdict = sd.judge(*(paths if how == "loose" else [name]))
        missed = [gate["id"] for gate in verdict["gates"] if gate["state"] != "pass"]
        assert (verdict["verdict"], missed) == (expected, ["g1"] * (name == "bad"))
