"""The section `contention`, its plan, and the stage with local agents on the fake NCCL."""

import json
import subprocess
from itertools import takewhile

import pytest

from collective_jobs import nccl
from shapes import journal, member, prepare, task
from storage_jobs import section


def contract(sd, nodes, contention, **more):
    terms = {"version": 1, "cluster": {"nodes": nodes, "gpus_per_node": 2}}
    terms |= {"storage": section(sd.folder / "fs", "write", "read"), "contention": contention}
    terms |= more
    return sd.write("c.yaml", json.dumps({k: v for k, v in terms.items() if v is not None}))


def run(sd, nodes, loads, *flags, **fake):
    (sd.folder / "fake").mkdir()
    collectives = {"largest": "1 KiB", "warmup": 0, "iterations": 5}
    contention = {"loads": loads, "duration": "10 ms", "idle": "50%"}
    options = ["--contract", contract(sd, nodes, contention, collectives=collectives), *flags]
    env = nccl(sd.folder / "fake", call_us=3000, **fake)
    return sd.verdict(
        "run", "contention", "--out=ev", "--keep-going", "--rehearse", *options, env=env
    )


def cases(sd):
    return [entry["case"] for entry in journal(sd) if entry["type"] == "attempt-start"]


@pytest.mark.parametrize(
    ("contention", "more", "words"),
    [
        ({}, {"storage": None}, "needs the section `storage`"),
        ({"loads": ["disk"]}, {}, "a load is checkpoint, loader, both, compute or all"),
        ({"loads": []}, {}, "an empty list"),
        ({"ops": "barrier"}, {}, "not 'barrier'"),
        ({"idle": "60%"}, {}, "between 0% and 50%"),
        ({"duration": "2 h"}, {}, "between 10 ms and 1 h"),
    ],
)
def test_a_bad_section_is_refused(sd, contention, more, words):
    assert words in sd("explain", contract(sd, "a", contention, **more), status=2).stderr


@pytest.mark.parametrize(
    ("engine", "words"),
    [("shakedown", "--sweep=all_reduce:4294967296:28"), ("nccl-tests", " -n 559 ")],
)
def test_the_plan_fills_the_time_with_either_engine(sd, engine, words):
    file = contract(sd, "a,b", {}, collectives={"engine": engine})
    result = sd("run", "contention", "--contract", file, "--dry-run", "--rehearse", status=0)
    steps = (result.stdout + result.stderr).split("stage contention, step ")[1:]
    assert [step.count("probe storage --raw") for step in steps] == [0, 0, 2, 2, 2, 2, 0]
    assert [words in step for step in steps] == [False, True, False, True, False, True, True]


@pytest.mark.parametrize(("engine", "lacks"), [("shakedown", False), ("nccl-tests", True)])
def test_doctor_asks_for_the_engine_alone(sd, engine, lacks):
    site = {"env": {"PATH": str(sd.folder)}}
    file = contract(sd, "localhost", {}, collectives={"engine": engine}, site=site)
    report = json.loads(sd("doctor", "--contract", file, "--json").stdout)
    [stage] = [each for each in report["stages"] if each["stage"] == "contention"]
    missing = json.dumps(stage["missing"])
    assert ("all_reduce_perf" in missing, "mpirun" in missing) == (lacks, lacks)
    assert "fio" not in missing


def test_both_loads_run_on_each_node_around_the_collective(sd):
    (sd.folder / "fs").mkdir()
    verdict = run(sd, "a,b", ["both"], "--approve")
    assert [case.split(": ")[0] for case in cases(sd)] == [
        "all_reduce, trial",
        "all_reduce, before",
        "load both, alone",
        "all_reduce, with load both",
        "all_reduce, after",
    ]
    assert list((sd.folder / "fs").iterdir()) == []
    ends = [entry for entry in journal(sd) if entry["type"] == "attempt-end"]
    loads, rows = [], []
    for output in ends[3]["outputs"]:
        if "file" not in output:
            continue
        data = (sd.folder / "ev" / output["file"]).read_bytes()[output["offset"] :]
        text = data[: output["length"]].splitlines()
        lines = [json.loads(line) for line in text if line.startswith(b"{")]
        loads += [line for line in lines if line.get("step") == "load" and "work" in line]
        rows += [line for line in lines if "from_us" in line]
    assert len(loads) == 4
    for load in loads:
        assert load["t"] < rows[0]["from_us"] / 1e6 < rows[-1]["until_us"] / 1e6
        assert load["t"] + load["seconds"] > rows[-1]["until_us"] / 1e6
    # So short a run has no room for a busy machine's clocks; and its folder may be in memory.
    gate = verdict["gate"]["contention-both-tested"]
    assert gate["state"] == "pass" or "does not count: the" in gate["reasons"][0]["reason"]


def test_gpu_burn_runs_from_before_the_collective_until_after_it(sd):
    libraries = ("nvml", "cuda", "cublas", "nccl")
    verdict = run(sd, "a", ["compute"], "--approve", libraries=libraries, memory_mib=2, gpus=2)
    assert cases(sd)[2:4] == ["load compute, alone: a", "all_reduce, with load compute: a"]
    assert verdict["gate"]["contention-compute-tested"]["state"] == "pass"


def test_a_load_that_cannot_begin_holds_with_its_reason(sd):
    verdict = run(sd, "a", ["checkpoint"], "--approve")
    gate = verdict["gate"]["contention-checkpoint-tested"]
    assert (verdict["verdict"], verdict["nodes_with_findings"]) == ("hold", [])
    assert "the test cannot begin" in gate["reasons"][0]["reason"]


def test_a_collective_that_breaks_alone_gets_no_load(sd):
    verdict = run(sd, "a", ["loader"], "--approve", fault="die")
    assert cases(sd) == ["all_reduce, trial: a"]
    assert any("trial" in each["text"] for each in verdict["findings"] if each["severity"] == "P1")


def test_nothing_runs_without_approval(sd):
    assert (run(sd, "a", ["loader"])["verdict"], cases(sd)) == ("hold", [])


def test_background_leaders_start_together_and_all_are_awaited(sd):
    """Each is ready only once the other has started, and the first is the later one."""
    wait = 'until [ -e "$1/%s" ]; do sleep 0.02; done; '
    first = wait % "second" + ': >"$1/first"; echo ready; exec sleep 100'
    second = ': >"$1/second"; echo ready; exec sleep 100'
    result = '[ -e "$1/first" ] && printf "metric,value,unit\\nstorage.write,2,GB/s\\n"'
    leader = {"ready": "ready", "background": True, "tool": "traffic"}
    members = [member("a", script, str(sd.folder), **leader) for script in (first, second)]
    step = [task("t", *members, member("a", result, str(sd.folder)))]
    options, env = prepare(sd, ["a"], step)
    program = sd.executable.parent / "shakedown-shapes"
    verdict = sd.verdict("run", "--rehearse", *options, env=env, program=program)
    assert verdict["gate"]["write"]["state"] == "pass"


def test_the_traffic_probe_reads_ports_and_interfaces(sd):
    counters = {
        "infiniband/mlx5_0/ports/1/counters": ("port_xmit_data", "port_rcv_data"),
        "infiniband/efa0/ports/1/hw_counters": ("tx_bytes", "rx_bytes"),
        "net/eth0/statistics": ("tx_bytes", "rx_bytes"),
        "net/lo/statistics": ("tx_bytes", "rx_bytes"),
    }
    for folder, (sent, received) in counters.items():
        sd.write(f"sys/class/{folder}/{sent}", "100\n")
        sd.write(f"sys/class/{folder}/{received}", "1\n")
    command = [sd.executable, "probe", "traffic", "--raw", f"--root={sd.folder}", "--duration=1h"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as probe:
        head = probe.stdout.readline() + probe.stdout.readline()
        sd.write("sys/class/net/eth0/statistics/rx_bytes", "51\n")
        probe.terminate()
        log = head + probe.communicate()[0]
    assert json.loads(log.splitlines()[1])["bytes"] == {"efa0:1": 101, "mlx5_0:1": 404, "eth0": 101}
    assert json.loads(log.splitlines()[-2])["bytes"]["eth0"] == 151
    [watch] = sd.parse(sd.write("traffic.log", log))
    assert "contention.watched" in {each["metric"] for each in watch["measurements"]}


def test_a_load_ends_by_itself_at_wrong_data(sd):
    command = [sd.executable, "probe", "storage", "--raw", f"--dir={sd.folder}", "--load=read"]
    with subprocess.Popen([*command, "--size=64KiB"], stdout=subprocess.PIPE, bufsize=0) as probe:
        try:
            log = b"".join(takewhile(lambda line: line != b"ready\n", probe.stdout))
            [file] = [path for path in sd.folder.rglob("*") if path.stat().st_size == 64 << 10]
            with file.open("r+b") as data:
                data.write(bytes(64 << 10))
            log += probe.communicate(timeout=90)[0]
        finally:
            probe.kill()
    [load] = sd.parse(sd.write("load.log", log))
    assert (load["status"], "wrong data" in load["reason"]) == ("failed", True)
