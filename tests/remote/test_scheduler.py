"""The scheduler stage on real Slurm, and on real Kubernetes with its default scheduler."""

import json
import signal
import subprocess

import pytest

from collective_jobs import nccl
from conftest import EXECUTABLE, ROOT, SANITIZERS, VERDICT_STATUS
from shapes import wait_for

pytest_plugins = ["beds"]
pytestmark = pytest.mark.lengthy

LEAVES = [{"nodes": "n[1-2]", "leaf": "a"}, {"nodes": "n[3-4]", "leaf": "b"}]
PRIORITIES = {"low": {"partition": "low"}, "high": {"partition": "batch"}}
BRISK = {"watch": "1 s", "wait": "100 s"}


def prepare(sd, contract, launcher, env):
    sd.write("c.yaml", json.dumps({"version": 1, **contract}))
    (sd.folder / "tmp").mkdir(exist_ok=True)
    argv = [EXECUTABLE, "run", "scheduler", "--json", "--approve", f"--launcher={launcher}"]
    argv += ["--contract", sd.folder / "c.yaml", "--out", sd.folder / "ev"]
    return argv, {**SANITIZERS, "TMPDIR": str(sd.folder / "tmp"), **(env or {})}


def run(sd, hosts, contract, launcher="slurm", env=None):
    argv, env = prepare(sd, contract, launcher, env)
    result = hosts.run("head", *argv, check=False, env=env, timeout=600)
    assert result.returncode != 2, result.stderr
    verdict = json.loads(result.stdout)
    assert result.returncode == VERDICT_STATUS[verdict["verdict"]]
    assert not list((sd.folder / "tmp").glob("*.jobs"))
    return {gate["id"]: gate for gate in verdict["gates"]}


def states(gates):
    return {name: gate["state"] for name, gate in gates.items()}


def measured(sd, metric, label):
    [log] = sd.folder.glob("ev/scheduler/*/raw/controller.log")
    found = [each for run in sd.parse(log) for each in run["measurements"]]
    return {each["labels"].get(label): each["value"] for each in found if each["metric"] == metric}


@pytest.fixture
def on_slurm(sd, slurm):
    """Makes a contract. Afterwards no job and no file may be left."""
    folder = sd.folder / "shared %j 'folder'"
    folder.mkdir()
    wait_for(lambda: not slurm.jobs())

    def contract(tests, section=None, **settings):
        site = {"folder": str(folder), "gpus": 8, **settings}
        return {
            "cluster": {"nodes": "n[1-4]", "hosts": LEAVES},
            "scheduler": {**BRISK, "tests": tests, "slurm": site, **(section or {})},
        }

    yield contract
    wait_for(lambda: not slurm.jobs())
    assert list(folder.iterdir()) == []


def test_slurm_starts_gangs_whole_and_near_and_resumes_what_it_preempts(sd, slurm, on_slurm):
    tests = ["startup", "gang", "competing", "placement", "priority", "preemption"]
    gates = run(sd, slurm.hosts, on_slurm(tests, **PRIORITIES))
    names = "start gang gang-skew competing deadlock leaves priority preemption"
    assert states(gates) == {f"slurm-{name}": "pass" for name in ["nodes", *names.split()]}, gates
    assert set(measured(sd, "scheduler.start_part", "part")) == {"queue", "prolog", "start"}
    assert measured(sd, "scheduler.qos", "job") == {
        "low": "partition low",
        "high": "partition batch",
    }
    trace = measured(sd, "scheduler.trace", "part")
    steps = ["submitted", "started", "signalled", "saved", "gone", "requeued", "restarted"]
    times = [trace[step] for step in [*steps, "resumed"]]
    assert times == sorted(times)
    assert trace["saved"] <= trace["preemptor-started"] < trace["resumed"]


def test_slurm_told_to_scatter_fails_and_the_collective_runs_on_its_choice(sd, slurm, on_slurm):
    contract = on_slurm(["placement", "bandwidth"], {"min_busbw": "1 B/s"}, options="--spread-job")
    contract["cluster"]["gpus_per_node"] = 2
    # The nodes are one machine, which the probe accepts only if they may share GPUs.
    sweep = {"smallest": "1 KiB", "largest": "1 KiB", "iterations": 2}
    contract["collectives"] = {**sweep, "share_gpus": True}
    where = {"op": "all_reduce", "size": "1 KiB"}
    contract["gates"] = [
        {
            "id": "any",
            "metric": "collective.busbw",
            "stage": "scale",
            "min": "1 B/s",
            "where": where,
        }
    ]
    (sd.folder / "fake").mkdir()
    gates = run(sd, slurm.hosts, contract, env=nccl(sd.folder / "fake"))
    assert states(gates) == {
        "slurm-nodes": "pass",
        "slurm-leaves": "fail",
        "slurm-bandwidth": "pass",
        "any": "not-tested",
    }
    assert measured(sd, "scheduler.placed_on", "nodes") == {2: "n[2-3]"}
    assert gates["slurm-bandwidth"]["worst"]["labels"]["hosts"] == ["n2", "n3"]


def test_jobs_keep_to_the_contracts_nodes_and_fake_gpus_prove_nothing(sd, slurm, on_slurm):
    script = 'echo metric,value,unit,node\necho "site.word,it\'s \\$(x),text,$SHAKEDOWN_NODE"\n'
    contract = on_slurm(["isolation"], {"checks": [{"id": "word", "run": script}]})
    contract["cluster"] = {"nodes": "n[3-4]"}
    contract["gates"] = [{"id": "word", "metric": "site.word", "equals": "it's $(x)"}]
    gates = run(sd, slurm.hosts, contract, env={"SRUN_EXPORT_ENV": "NONE", "SLURM_DEBUG": "1"})
    assert (gates["word"]["state"], gates["slurm-isolation"]["state"]) == ("pass", "not-tested")
    assert "no real /dev/nvidiaN" in gates["slurm-isolation"]["reasons"][0]["reason"]


def test_somebody_elses_job_holds_the_tests_and_is_not_preempted(sd, slurm, on_slurm):
    words = ["--parsable", "--partition=low", "--nodelist=n1", "--output=/dev/null", "--time=5"]
    other = slurm.hosts.run("head", "sbatch", *words, "--wrap=sleep 300").stdout.strip()

    def state():
        return slurm.hosts.run("head", "squeue", "-hj", other, "--format=%T").stdout.strip()

    try:
        wait_for(lambda: state() == "RUNNING")
        gates = run(sd, slurm.hosts, on_slurm(["preemption"], **PRIORITIES))
        assert (state(), slurm.jobs()) == ("RUNNING", [other])
    finally:
        slurm.hosts.run("head", "scancel", other)
    assert states(gates) == {"slurm-nodes": "not-tested", "slurm-preemption": "not-tested"}
    assert f"n1: job {other} is on it" in gates["slurm-preemption"]["reasons"][0]["reason"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_no_job_outlives_the_probe_or_its_next_run(sd, slurm, on_slurm, ending):
    plan = {"scheduler": "slurm", "mechanism": "native", "test": "gang", "nodes": ["n1", "n2"]}
    settings = on_slurm(["gang"])["scheduler"]["slurm"]
    sd.write("plan.json", json.dumps({**plan, "wait": 100, "watch": 100, "settings": settings}))
    env = ["env", f"TMPDIR={sd.folder}", *(f"{key}={text}" for key, text in SANITIZERS.items())]
    probe = [*env, EXECUTABLE, "probe", "scheduler"]
    argv = [*slurm.hosts.on("head"), *probe, "--raw", "--job", sd.folder / "plan.json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any('"job": "gang", "state"' in line for line in process.stdout)
            slurm.hosts.run("head", *probe, "--clean")
            limits = slurm.hosts.run("head", "squeue", "--noheader", "--format=%l").stdout
            assert limits.split() == ["9:00", "9:00"]
        finally:
            process.send_signal(ending)
            process.communicate()
    if ending == signal.SIGKILL:
        assert len(slurm.jobs()) == 2
        slurm.hosts.run("head", *probe, "--clean")
    wait_for(lambda: not slurm.jobs())
    assert not list(sd.folder.glob("*.jobs"))


def test_the_default_scheduler_of_kubernetes_starts_half_a_gang(sd, kubernetes):
    """As an account that has only the example's rights."""
    kubernetes.kubectl("create", "namespace", "shakedown")
    try:
        kubernetes.kubectl("create", "-n", "shakedown", "serviceaccount", "shakedown")
        role = ROOT / "examples" / "kubernetes" / "scheduler-role.yaml"
        kubernetes.kubectl("apply", "-n", "shakedown", "-f", role)
        token = kubernetes.kubectl("create", "-n", "shakedown", "token", "shakedown").strip()
        config = json.loads(kubernetes.kubectl("config", "view", "--output=json"))
        config["users"][0]["user"] = {"token": token}
        env = {**kubernetes.env, "KUBECONFIG": sd.folder / sd.write("config", json.dumps(config))}
        site = {"namespace": "shakedown", "image": kubernetes.image, "gpus": 8}
        section = {**BRISK, "tests": ["gang"], "kubernetes": site}
        contract = {"cluster": {"nodes": "n[1-2]"}, "scheduler": section}
        gang = run(sd, kubernetes.hosts, contract, "kubernetes", env)["kubernetes-gang"]
        assert not kubernetes.kubectl("get", "jobs", "-n", "shakedown", "--output=name")
    finally:
        kubernetes.kubectl("delete", "namespace", "shakedown", "--wait=false")
    assert gang["state"] == "fail", gang
    assert (gang["worst"]["value"], gang["worst"]["labels"]["mechanism"]) == (1, "native")
    [log] = sd.folder.glob("ev/scheduler/*/raw/controller.log")
    before, _, after = log.read_text().partition('"released"')
    assert '"job": "gang", "mark": "start", "node": "n2"' in before
    assert '"job": "gang", "mark": "start", "node": "n1"' in after
    assert '"blind"' not in before
