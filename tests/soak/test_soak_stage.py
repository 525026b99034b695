"""The stage soak, through real agents and our probes, on the fake NVML and NCCL."""

import json
import os
import signal
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from soak_runs import cases, contract, held, hold, is_loaded, is_over, legs, missed

from collective_jobs import nccl
from conftest import EXECUTABLE, SANITIZERS
from shapes import wait_for

BOOT = "/proc/sys/kernel/random/boot_id"


def prepare(sd, nodes="localhost", fakes=None, **soak):
    """The arguments of `run`, and its environment."""
    usual = {"duration": "2 s", "wait": "60 s", "collective": {"size": "1 KiB", "iterations": 2}}
    usual["interval"] = "100 ms"
    args = contract(sd, {"nodes": nodes, "gpus_per_node": 2}, {**usual, **soak})
    (sd.folder / "fake").mkdir(exist_ok=True)
    env = nccl(sd.folder / "fake", gpus=2, call_us=5000, **(fakes or {}))
    return [*args, *([] if nodes == "localhost" else ["--rehearse"])], env


def run(sd, *options, **settings):
    args, env = prepare(sd, **settings)
    return sd.verdict("run", *args, *options, env=env)


@contextmanager
def started(sd, prefix, **settings):
    args, env = prepare(sd, **settings)
    argv = [*prefix, EXECUTABLE, "run", "--json", *args]
    env = {**os.environ, **SANITIZERS, **env}
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def verdict_of(process):
    return json.loads(process.communicate(timeout=120)[0])


def test_a_soak_under_nohup_is_accepted_in_spite_of_a_hangup(sd):
    with started(sd, ["nohup"], fakes=hold(sd)) as controller:
        with held(sd):
            os.killpg(controller.pid, signal.SIGHUP)
        verdict = verdict_of(controller)
    assert verdict["verdict"] == "accept", missed(verdict)
    assert {(leg["load"], leg["gpus"]) for leg in legs(sd)} == {("collective", 2)}
    again = sd.judge("ev")
    assert again["gates"] == verdict["gates"] and again["gate"]["soak-ecc"]["results"] == 2
    sd("export", "--public", "ev", "--out", "public.tar.gz", status=0)
    with tarfile.open(sd.folder / "public.tar.gz") as package:
        texts = [package.extractfile(each).read() for each in package if each.isfile()]
    assert not any(b'"1650000"' in text for text in texts), "the fake GPU's serial"


def test_it_needs_approval_and_a_dry_run_shows_it(sd):
    args, env = prepare(sd)
    args.remove("--approve")
    shown = sd("run", *args, "--dry-run")
    assert "--loop=2200ms" in shown.stdout + shown.stderr
    assert "--approve" in sd("run", *args, env=env, status=4).stderr
    assert legs(sd) == []


def test_cluster_validate_runs_phase_7_once_it_is_approved(sd):
    _, env = prepare(sd, duration="1 s")
    env |= {"SHAKEDOWN_CONTRACT": "c.yaml", "SHAKEDOWN_OUT": "ev"}
    program = EXECUTABLE.parent / "cluster-validate"
    sd("7", env=env, program=program, status=1)
    sd("7", env={**env, "SHAKEDOWN_APPROVE": "yes"}, program=program, status=0)


def test_wrong_data_ends_it_and_only_a_repair_and_a_new_soak_settle_that(sd):
    verdict = run(sd, fakes={"fault": "omit", "fault_call": 0})
    assert "wrong-data:soak" in missed(verdict) and len(legs(sd)) == 1
    sd("note", "ev", "--repair", "--nodes", "localhost", "Replaced a GPU", status=0)
    assert sd.judge("ev")["verdict"] == "reject"
    verdict = run(sd)
    assert verdict["verdict"] == "accept", missed(verdict)
    assert [leg["leg"] for leg in legs(sd)[:2]] == [1, 1]
    assert legs(sd)[0]["soak"] != legs(sd)[1]["soak"]


def test_a_load_that_keeps_failing_is_given_up(sd):
    verdict = run(sd, fakes={"fault": "die", "fault_call": 9}, restarts=1, duration="1 h")
    assert verdict["verdict"] == "reject" and "soak-failures" in missed(verdict)
    assert [leg["leg"] for leg in legs(sd)] == [1, 2]


@pytest.mark.parametrize("is_repaired", [False, True])
def test_an_interrupted_soak_keeps_its_name_until_a_repair(sd, is_repaired):
    with started(sd, [], nodes="n[1-2]", duration="1 h") as controller:
        wait_for(lambda: is_loaded(sd, 1))
        controller.terminate()
        verdict = verdict_of(controller)
    assert verdict["verdict"] == "hold"
    assert "--repair" not in json.dumps(verdict["gates"]), "it would throw the time away"
    if is_repaired:
        sd("note", "ev", "--repair", "Reseated a cable", status=0)
    args, env = prepare(sd, nodes="n[1-2]", duration="1 h")
    env = {**os.environ, **SANITIZERS, **env}
    with subprocess.Popen([EXECUTABLE, "run", *args], env=env) as controller:
        try:
            wait_for(lambda: len(legs(sd)) == 2)
        finally:
            controller.terminate()
    first, second = legs(sd)
    assert (first["soak"] != second["soak"], second["leg"]) == (is_repaired, 2 - is_repaired)


def test_a_reboot_is_named_and_its_logs_are_collected(sd):
    old, new = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "12")
    boot = sd.folder / sd.write("boot", old + "\n")
    masked = ["unshare", "-rm", "sh", "-c", f'mount --bind "$0" {BOOT} && exec "$@"', boot]
    if subprocess.run([*masked, "true"], check=False).returncode:
        pytest.skip("this machine lets no test put another boot id in place")
    with started(sd, masked, fakes=hold(sd)) as controller:
        with held(sd):
            boot.write_text(new + "\n")
            children = Path(f"/proc/{controller.pid}/task/{controller.pid}/children").read_text()
            os.killpg(int(children.split()[0]), signal.SIGKILL)
            wait_for(lambda: is_over(sd))
        verdict = verdict_of(controller)
    assert verdict["verdict"] == "reject" and missed(verdict) == {"soak-reboots": {"localhost"}}
    assert f"aftermath of {old} on localhost" in cases(sd)
