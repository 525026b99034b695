"""Which transport a training job's NCCL used: what the probe keeps, and what follows from it."""

import json

import pytest
from test_train_probe import run, shell

from training_jobs import Job

INFO = "n:7:7 [0] NCCL INFO "
IB, TCP, NVLINK, PLUGIN = (
    f"{INFO}Channel 00/0 : 0[0] -> 1[0] via {path}"
    for path in ("NET/IB/0/GDRDMA", "NET/Socket/0", "P2P/CUMEM", "NET/Novel/0")
)
USING_SOCKETS = INFO + "Using network Socket"
WARNING = "n:7:7 [0] init.cc:1 NCCL WARN oh"
LINES = [INFO + "Bootstrap: Using eth0", *[IB, NVLINK] * 50, TCP, WARNING]
SCRIPT = 'echo "asked $NCCL_DEBUG"; cat lines >&2'


@pytest.mark.parametrize(
    ("program", "debug", "asked", "logged"),
    [
        ("python", "WARN", "INFO", [WARNING]),
        ("python", "info", "info", LINES),
        ("command", "WARN", "WARN", LINES),
    ],
)
def test_the_probe_keeps_one_line_of_each_kind(tmp_path, program, debug, asked, logged):
    (tmp_path / "lines").write_text("\n".join(LINES) + "\n")
    job = run(tmp_path, hosts=["a"], env={"NCCL_DEBUG": debug}, **{program: shell(SCRIPT)})
    assert job.all("nccl", "text") == [IB, NVLINK, TCP]
    assert sorted(job.all("log", "text")) == sorted([f"asked {asked}", *logged])


def job(*lives):
    """Each life has the lines of each of its nodes."""
    made = Job(len(lives[0]), per_node=2)
    for life in lives:
        made.launch(nodes=len(life))
        for node, lines in enumerate(life):
            for text in lines:
                made.say("nccl", rank=2 * node, text=text)
        made.steps(5).finish()
    return made.text()


@pytest.mark.parametrize(
    ("lives", "transport"),
    [
        ([[[IB, NVLINK], [IB]]], "rdma"),
        ([[[IB], [IB]], [[NVLINK]]], "rdma"),
        ([[[IB], [IB, TCP]]], "socket"),
        ([[[IB], [IB]], [[TCP], []]], "socket"),
        ([[[USING_SOCKETS, NVLINK]]], "local"),
        ([[[IB], []]], None),
        ([[[IB], [NVLINK]]], None),
        ([[[IB], [PLUGIN]]], None),
        ([[[IB], [IB]], [[], []]], None),
    ],
)
def test_every_node_of_every_launch_must_show_it(sd, lives, transport):
    [read] = sd.parse(sd.write("job.log", job(*lives)))
    assert read["facts"].get("transport") == transport


@pytest.mark.parametrize(
    ("line", "fabric", "state", "is_found"),
    [
        (IB, "infiniband", "pass", False),
        (TCP, "infiniband", "fail", True),
        (TCP, "tcp", "fail", False),
        (PLUGIN, "infiniband", "not-tested", False),
    ],
)
def test_a_gate_can_ask_for_rdma_and_sockets_are_a_finding(sd, line, fabric, state, is_found):
    gate = {"id": "any", "metric": "train.steps", "min": 1}
    terms = {"version": 1, "cluster": {"nodes": "n[1-2]", "fabric": {"type": fabric}}}
    terms["gates"] = [gate, gate | {"id": "rdma", "transport": "rdma"}]
    contract = sd.write("c.yaml", json.dumps(terms))
    verdict = sd.judge("--contract", contract, sd.write("job.log", job([[line], [line]])))
    assert (verdict["gate"]["any"]["state"], verdict["gate"]["rdma"]["state"]) == ("pass", state)
    found = [each["severity"] for each in verdict["findings"] if "TCP sockets" in each["text"]]
    assert found == ["P2"] * is_found
