"""A real soak on the bed's hosts: PyTorch on their CPUs, whose gradients cross their links.

SHAKEDOWN_SOAK_SECONDS lengthens it. A much shorter one has too few steps to name the link.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from soak_runs import cases, contract, held, hold, is_loaded, is_over, legs, missed

from collective_jobs import nccl
from conftest import EXECUTABLE, ROOT, SANITIZERS
from pytorch import PYTHON, needs_pytorch
from shapes import left_out, wait_for

pytest_plugins = ["beds"]
pytestmark = pytest.mark.lengthy

SECONDS = int(os.environ.get("SHAKEDOWN_SOAK_SECONDS", "20"))
BOOT = "/proc/sys/kernel/random/boot_id"


@pytest.fixture(autouse=True)
def boot(sd, hosts):
    """The file with n2's boot id. Two nodes with the same one are taken for one machine."""
    path = sd.folder / sd.write("boot", "11111111-0000-4000-8000-000000000000\n")
    hosts.run("n2", "mount", "--bind", path, BOOT)
    yield path
    hosts.run("n2", "umount", "--lazy", BOOT)


@contextlib.contextmanager
def controller(hosts, args, env=None):
    argv = [*hosts.on("head"), EXECUTABLE, "run", "--json", *args]
    env = {**os.environ, **SANITIZERS, "TMPDIR": "/var/tmp", **(env or {})}
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def verdict_of(process):
    verdict = json.loads(process.communicate(timeout=3 * SECONDS + 300)[0])
    return {**verdict, "gate": {gate["id"]: gate for gate in verdict["gates"]}}


def kill(hosts, node, word):
    pids = [pid for pid, line in hosts.processes(node).items() if word in line]
    assert pids
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def watched(sd):
    [soak] = json.loads(sd("status", "--json", "ev").stdout)["soaks"]
    return soak["watched_s"]


@needs_pytorch
def test_a_soak_outlives_an_agent_and_its_controller_and_names_a_slowed_link(sd, hosts):
    if not shutil.which("tc"):
        pytest.skip("there is no tc")
    (sd.folder / "shared").mkdir()
    train = {"storage": str(sd.folder / "shared"), "python": PYTHON, "model": "tiny"}
    train |= {"device": "cpu", "tier": "smoke", "checkpoint": {"period": f"{SECONDS / 8} s"}}
    args = contract(
        sd,
        {"nodes": "n[1-2]", "fabric": {"type": "tcp"}},
        {"duration": f"{SECONDS} s", "load": "train", "gaps": "0.1 s", "wait": "2 min"},
        ["soak-deviation", "soak-straggle", "soak-memory-growth", "soak-checkpoint-growth"],
        train=train,
    )
    args += ["--launcher=ssh", "--keep-going"]
    with controller(hosts, args):
        wait_for(lambda: is_loaded(sd, 1), 300)
        kill(hosts, "n2", " agent")
        wait_for(lambda: is_loaded(sd, 2), 300)
    with controller(hosts, args) as resumed:
        wait_for(lambda: is_loaded(sd, 3) and watched(sd) > 0.4 * SECONDS, SECONDS + 300)
        hosts.run("n2", *"tc qdisc add dev eth0 root tbf rate 8mbit burst 32k latency 2s".split())
        try:
            verdict = verdict_of(resumed)
        finally:
            hosts.run("n2", *"tc qdisc del dev eth0 root".split())
    assert len({leg["soak"] for leg in legs(sd)}) == 1
    assert missed(verdict) == {"soak-gaps": {"n1", "n2"}, "soak-decline": {None}}
    assert "n2 eth0" in json.dumps(verdict["gate"]["soak-decline"]["failures"])
    assert verdict["gate"]["soak-duration"]["state"] == "pass"
    assert list((sd.folder / "shared").iterdir()) == []


def collective(sd, nodes, launcher, gpus=1, **soak):
    """The arguments for a short soak on the fake GPUs."""
    (sd.folder / "fake").mkdir()
    usual = {"duration": "2 s", "wait": "60 s", "collective": {"size": "1 KiB", "iterations": 2}}
    site = {"env": nccl(sd.folder / "fake", gpus=gpus, call_us=5000, **hold(sd))}
    cluster = {"nodes": nodes, "gpus_per_node": gpus, "fabric": {"type": "tcp"}}
    return [*contract(sd, cluster, {**usual, **soak}, site=site), f"--launcher={launcher}"]


def test_a_node_that_reboots_rejoins(sd, hosts, boot):
    args = collective(sd, "n[1-2]", "ssh", rejoin="5 min")
    with controller(hosts, [*args, "--patience=4s"]) as process:
        with held(sd):
            hosts.cut("n2")
            try:
                kill(hosts, "n2", "shakedown")
                boot.write_text("22222222-0000-4000-8000-000000000000\n")
                wait_for(lambda: is_over(sd))
            finally:
                hosts.heal("n2")
        verdict = verdict_of(process)
    assert missed(verdict) == {"soak-reboots": {"n2"}} and not left_out(verdict)
    assert [case.split()[-1] for case in set(cases(sd)) if "aftermath" in case] == ["n2"]


def test_a_node_that_slurm_took_away_is_asked_for_again(sd, slurm):
    args = collective(sd, "n[1-2]", "slurm", rejoin="5 min")
    with controller(slurm.hosts, [*args, "--patience=4s"]) as process:
        with held(sd):
            [first] = slurm.jobs()
            try:
                slurm.hosts.run("head", *"scontrol update nodename=n2 state=down reason=x".split())
            finally:
                slurm.resume_all()
            wait_for(lambda: is_over(sd))
        verdict = verdict_of(process)
    assert [leg["hosts"] for leg in legs(sd)][-1] == "n[1-2]" and not left_out(verdict)
    assert verdict["gate"]["soak-duration"]["state"] == "pass" and first not in slurm.jobs()


def test_the_batch_job_goes_on_after_a_requeue(sd, slurm):
    collective(sd, "n[1-2]", "slurm")
    submit = ["sbatch", "--parsable", "--nodelist=n[1-2]", "--nodes=2", f"--chdir={sd.folder}"]
    submit += [ROOT / "examples" / "soak.sbatch", "c.yaml", "ev"]
    env = {**SANITIZERS, "SHAKEDOWN": str(EXECUTABLE), "TMPDIR": "/var/tmp"}
    job = slurm.hosts.run("head", *submit, env=env).stdout.strip()
    try:
        with held(sd):
            slurm.hosts.run("head", "scancel", "--batch", "--signal=USR1", job)
            state = ["squeue", "--noheader", "--format=%T"]
            wait_for(lambda: "PENDING" in slurm.hosts.run("head", *state).stdout)
        time.sleep(1.1)  # Slurm's times are whole seconds, and the new start must be the later.
        slurm.hosts.run("head", "scontrol", "update", f"job={job}", "starttime=now")
        wait_for(lambda: not slurm.jobs(), 300)
    finally:
        slurm.hosts.run("head", "scancel", job, check=False)
    assert len(legs(sd)) > 1 and len({leg["soak"] for leg in legs(sd)}) == 1
    assert sd.judge("ev")["verdict"] == "accept"


def test_a_pod_that_is_deleted_is_replaced(sd, kubernetes):
    job = ROOT / "examples" / "kubernetes" / "soak-job.yaml"
    kubernetes.kubectl("create", "--dry-run=server", "--filename", job)
    mounts = [
        {"name": f"v{i}", "mountPath": str(path)}
        for i, path in enumerate([sd.folder, EXECUTABLE.parent])
    ]
    volumes = [{"name": each["name"], "hostPath": {"path": each["mountPath"]}} for each in mounts]
    container = {"name": "main", "image": kubernetes.image, "volumeMounts": mounts}
    spec = {"containers": [container], "volumes": volumes}
    sd.write("pod.json", json.dumps({"apiVersion": "v1", "kind": "Pod", "spec": spec}))
    args = collective(sd, "n1", "kubernetes", gpus=2, rejoin="5 min")
    args += ["--pod-template", sd.folder / "pod.json"]
    with controller(kubernetes.hosts, args, kubernetes.env) as process:
        with held(sd):
            kubernetes.kubectl("delete", "pod", "--grace-period=1", "--selector=shakedown/campaign")
            wait_for(lambda: is_over(sd))
        verdict = verdict_of(process)
    assert len(legs(sd)) > 1 and not left_out(verdict)
    assert verdict["gate"]["soak-duration"]["state"] == "pass"
