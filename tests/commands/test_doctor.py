"""doctor on this machine. tests/remote/test_network.py has it on several."""

import json

import pytest

CONTRACT = """\
version: 1
name: t
scope: partial
cluster: {nodes: localhost}
site: {env: {PATH: "%s"}}
gates:
  - {id: one, metric: %s, same: true}
"""


def doctor(sd, *options, status, env=None):
    temporary = sd.folder / "tmp"
    temporary.mkdir(exist_ok=True)
    env = {"TMPDIR": str(temporary), **(env or {})}
    before = set(sd.folder.rglob("*"))
    result = sd("doctor", "--patience", "30s", *options, status=status, env=env)
    assert set(sd.folder.rglob("*")) == before
    return result.stdout


def test_says_what_this_release_runs(sd):
    text = doctor(sd, status=0)
    assert "\n  node          runs\n" in text
    assert "\n  pairs         blocked  no GPU" in text
    assert "\n  storage       runs" in text
    assert "no verdict on the nodes' health" in text


def test_tools_are_found_on_the_contracts_path_and_never_run(sd):
    for name in ("torchrun", "fio", "ib_write_bw"):
        sd.write(f"bin/{name}", f"#!/bin/sh\n: >{sd.folder}/ran\n")
        (sd.folder / "bin" / name).chmod(0o755)
    contract = sd.write("c.yaml", CONTRACT % (sd.folder / "bin", "cpu.count"))
    report = json.loads(doctor(sd, "--contract", contract, "--json", status=0))
    stages = {stage["stage"]: stage for stage in report["stages"]}
    assert report["ready"]
    assert [check["text"] for check in report["checks"] if check["topic"] == "tools"] == [
        "on the PATH: torchrun",
        "not on the PATH: perftest",
    ]
    assert stages["storage"] == {"stage": "storage", "state": "import", "missing": []}
    assert stages["rdma"]["state"] == "blocked"  # which this contract does not need
    lack = stages["rdma"]["missing"][-1]
    assert (lack["text"], lack["nodes"]) == ("no ib_write_lat", "localhost")
    assert "perftest" in lack["remedy"]


@pytest.mark.parametrize(
    ("metric", "text", "program"),
    [
        ("diag.version", "no dcgmi", "dcgmi"),
        ("copy.*, where: {tool: nvbandwidth}", "no nvbandwidth", "nvbandwidth"),
        ("burn.wrong, where: {tool: gpu-burn}", "no gpu_burn", "gpu-burn"),
    ],
)
def test_a_program_that_a_gate_wants_blocks_the_node_stage(sd, metric, text, program):
    contract = sd.write("c.yaml", CONTRACT % (sd.folder / "bin", metric))
    assert f"node          blocked  {text} " in doctor(sd, "--contract", contract, status=1)
    (sd.folder / sd.write(f"bin/{program}", "#!/bin/sh\n")).chmod(0o755)
    assert "node          runs" in doctor(sd, "--contract", contract, status=0)


@pytest.mark.parametrize(
    ("method", "lacking"),
    [
        ("{}", set()),
        ("{engine: nccl-tests}", {"nccl-tests", "mpirun"}),
        ("{engine: rccl-tests, starter: srun}", {"nccl-tests"}),
        ("{engine: osu, folder: /opt/osu}", {"mpirun"}),
    ],
)
def test_collectives_need_only_the_programs_of_their_engine(sd, method, lacking):
    text = CONTRACT % (sd.folder / "bin", "cpu.count") + f"collectives: {method}\n"
    report = json.loads(doctor(sd, "--contract", sd.write("c.yaml", text), "--json", status=0))
    (scale,) = (stage for stage in report["stages"] if stage["stage"] == "scale")
    assert {lack["topic"] for lack in scale["missing"]} - {"gpus"} == lacking


def test_a_tcp_gate_cannot_be_met_by_one_node(sd):
    contract = sd.write("c.yaml", CONTRACT % ("/bin", "tcp.resolves"))
    assert "blocked  no second node" in doctor(sd, "--contract", contract, status=1)


@pytest.mark.parametrize(
    ("script", "patience", "cause"),
    [
        (
            'while [ "$1" != -- ]; do shift; done; echo "no route to $2" >&2; exit 255',
            "30s",
            "it cannot be reached: no route to NODE",
        ),
        ("exec sleep 600", "100ms", "it does not answer"),
    ],
)
def test_nodes_that_fail_alike_share_a_line(sd, script, patience, cause):
    ssh = sd.folder / sd.write("bin/ssh", f"#!/bin/sh\n{script}\n")
    ssh.chmod(0o755)
    options = ["--launcher", "ssh", "--nodes", "127.0.0.[1-9]", "--patience", patience, "--json"]
    result = sd("doctor", *options, status=1, env={"PATH": f"{ssh.parent}:/usr/bin:/bin"})
    report = json.loads(result.stdout)
    assert report["checks"] == [
        {"topic": "reach", "level": "problem", "nodes": "127.0.0.[1-9]", "text": cause}
    ]
    assert (report["ready"], report["stages"][0]["state"]) == (False, "blocked")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("node", "usage"),
        ("--launcher ssh", "needs --nodes"),
        ("--nodes 127.0.0.[1-2]", "only this machine"),
        ("--contract absent.yaml", "No such file"),
        ("--agent absent", "No such file"),
    ],
)
def test_bad_usage(sd, line, cause):
    result = sd("doctor", *line.split(), status=2)
    assert cause in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("op", "needs_perftest"), [("write", False), ("read", True)])
def test_perftest_is_missed_only_where_our_probe_cannot_stand_in(sd, op, needs_perftest):
    metric = f"rdma.bandwidth, where: {{op: {op}}}"
    contract = sd.write("c.yaml", CONTRACT % (sd.folder, metric))
    report = json.loads(doctor(sd, "--contract", contract, "--json", status=1))
    (rdma,) = (stage for stage in report["stages"] if stage["stage"] == "rdma")
    assert ("no ib_write_bw" in str(rdma["missing"])) == needs_perftest
