"""Campaigns through real Slurm. Shakedown runs on head."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import SANITIZERS, VERDICT_STATUS
from shapes import PROGRAM, RESULT, journal, left_out, member, on_each, prepare, raw, task, wait_for

pytest_plugins = ["beds"]

NODES = ("n1", "n2", "n3", "n4")
# Says that it runs, then waits for the test's word.
HELD = 'echo $$ >>"$1/began-$SLURMD_NODENAME"; until [ -e "$1/go" ]; do sleep 0.1; done; ' + RESULT


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


class Cluster:
    """The bed as one test uses it."""

    def __init__(self, sd, slurm):
        self.sd, self.slurm, self.hosts = sd, slurm, slurm.hosts
        self.args, self.env = [], {}
        self.processes, self.allocations, self.stopped = [], [], []

    def head(self, *argv):
        return self.hosts.run("head", *argv)

    def allocate(self, *options):
        said = self.head("salloc", "--no-shell", "--no-kill", "--exclusive", *options).stderr
        job = said.split("Granted job allocation ")[1].split()[0]
        self.allocations.append(job)
        return job

    def set_state(self, node, state, reason):
        self.head("scontrol", "update", f"nodename={node}", f"state={state}", f"reason={reason}")

    def plan(self, *steps, nodes=NODES, **more):
        self.args, self.env = prepare(self.sd, nodes, *steps, **more)

    def held(self, nodes=NODES):
        return [task(f"held {node}", member(node, HELD, str(self.sd.folder))) for node in nodes]

    def starts(self, node):
        """The process ids of the node's held tasks so far."""
        path = self.sd.folder / f"began-{node}"
        return list(map(int, path.read_text().split())) if path.exists() else []

    def await_held(self):
        wait_for(lambda: all(map(self.starts, NODES)))

    def go(self):
        (self.sd.folder / "go").touch()

    def stop(self, pid):
        self.stopped.append(pid)
        os.kill(pid, signal.SIGSTOP)

    def wake(self):
        while self.stopped:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.stopped.pop(), signal.SIGCONT)

    def start(self, *options, env=None, prefix=()):
        argv = [*prefix, PROGRAM, "run", "--json", "--launcher=slurm", *self.args, *options]
        with open(self.sd.folder / "out", "w") as out, open(self.sd.folder / "err", "w") as err:
            process = subprocess.Popen(
                [*self.hosts.on("head"), *argv],
                cwd=self.sd.folder,
                env={**os.environ, **SANITIZERS, **self.env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
        self.processes.append(process)
        return process

    def said(self, stream="err"):
        return (self.sd.folder / stream).read_text()

    def verdict(self, process):
        assert process.wait(120) in VERDICT_STATUS.values(), self.said()
        verdict = json.loads(self.said("out"))
        assert process.returncode == VERDICT_STATUS[verdict["verdict"]]
        return verdict

    def run(self, *options, **more):
        return self.verdict(self.start(*options, **more))

    def accepts(self, *options, **more):
        assert self.run(*options, **more)["verdict"] == "accept", self.said()

    def refusal(self, *options, **more):
        assert self.start(*options, **more).wait(120) == 2, self.said()
        return self.said()

    def finished(self):
        return [node for node in NODES if "storage.write" in raw(self.sd, node)]

    def leftovers(self):
        found = [entry for host in ("head", *NODES) for entry in self.hosts.leftovers(host)]
        # Other tests on this machine use /tmp, and the nodes do not.
        found = [entry for entry in found if not entry.startswith("/tmp/")]
        return found + sorted(set(self.slurm.jobs()) - set(self.allocations))

    def assert_clean(self):
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not self.leftovers())
        assert self.leftovers() == []


@pytest.fixture
def cluster(sd, slurm):
    """After each test nothing of ours may remain, and the test's own allocations must."""
    cluster = Cluster(sd, slurm)
    yield cluster
    try:
        print(cluster.said())
        cluster.wake()
        for process in cluster.processes:
            process.kill()
            process.wait()
        cluster.assert_clean()
        assert set(slurm.jobs()) == set(cluster.allocations)
    finally:
        for job in slurm.jobs():
            cluster.head("scancel", job)
        wait_for(lambda: not slurm.jobs())
        slurm.resume_all()


def test_it_makes_an_allocation_of_whole_nodes(cluster, sd):
    look = (
        'echo "$CUDA_VISIBLE_DEVICES $SLURM_CPUS_ON_NODE $MARK" >"$1/$SLURMD_NODENAME"; '
        'scontrol show job "$SLURM_JOB_ID" >"$1/job-$SLURMD_NODENAME"; '
    )
    cluster.plan([task(node, member(node, look + RESULT, str(sd.folder))) for node in NODES])
    cluster.accepts(
        "--partition=low",
        "--account=lab",
        "--budget=10m",
        "--salloc-option=--comment=$(a b);",
        "--srun-option=--export=ALL,MARK=set",
    )
    assert {(sd.folder / node).read_text() for node in NODES} == {"0,1,2,3,4,5,6,7 8 set\n"}
    job = (sd.folder / "job-n1").read_text()
    for fact in ("JobName=shakedown-", "Partition=low", "Account=lab", "TimeLimit=00:11:00"):
        assert fact in job
    assert "Comment=$(a b);" in job


def test_the_nodes_are_given_back_for_a_task_on_the_controller(cluster, sd):
    look = f'hostname >"$1/here"; squeue --noheader --states=running >>"$1/here"; {RESULT}'
    here = [task("here", member("controller", look, str(sd.folder)), here=True)]
    cluster.plan(on_each(NODES), here, on_each(NODES, "again"))
    cluster.accepts()
    assert (sd.folder / "here").read_text() == "head\n"
    assert raw(sd, "n4").count("storage.write") == 2


@pytest.mark.lengthy
def test_it_uses_the_allocation_that_it_is_in_and_leaves_it(cluster, sd):
    job = cluster.allocate("--nodelist=n[1-3]")
    script = f'[ "$SLURM_JOB_ID $CUDA_VISIBLE_DEVICES" = "{job} 0,1" ] && {RESULT}'
    cluster.plan(on_each(NODES, n1=script))
    verdict = cluster.run("--gpus=2", env={"SLURM_JOB_ID": job, "SLURM_LABELIO": "1"})
    assert verdict["verdict"] == "hold"
    assert left_out(verdict) == {"n4": f"it is not in Slurm job {job}, which has n[1-3]"}
    assert cluster.finished() == ["n1", "n2", "n3"]


@pytest.mark.lengthy
def test_an_allocation_gives_the_default_nodes(cluster, sd):
    cluster.args = ["--out", "ev"]
    cluster.run(prefix=["salloc", "--nodelist=n[2-3]", "--ntasks=4", "--cpus-per-task=2"])
    assert sorted(path.stem for path in sd.folder.glob("ev/node/*/raw/*.log")) == ["n2", "n3"]
    assert "asked for no GPUs" in cluster.said()


@pytest.mark.parametrize("asked", ["--gpus=16", "--gpus-per-task=2"])
def test_every_step_has_all_the_gpus_of_a_job_that_asked_otherwise(cluster, sd, asked):
    look = "printenv CUDA_VISIBLE_DEVICES"
    script = f'({look}; srun --overlap -N1 -n1 -w n1 {look}) >"$1/seen"; {RESULT}'
    nodes = ("n1", "n2")
    step = [task("n1", member("n1", script, str(sd.folder))), on_each(nodes)[1]]
    cluster.plan(step, nodes=nodes)
    job = ["salloc", "--nodelist=n[1-2]", "--nodes=2", "--ntasks-per-node=4", asked]
    cluster.accepts(prefix=job, env={"SLURM_DEBUG": "1"})
    assert (sd.folder / "seen").read_text() == "0,1,2,3,4,5,6,7\n" * 2


def test_nodes_out_of_service_are_named_and_the_others_run(cluster):
    cluster.set_state("n2", "drain", "bad | fan")
    cluster.set_state("n3", "down", "no power")
    nodes = (*NODES, "n9")
    cluster.plan(on_each(nodes), nodes=nodes)
    verdict = cluster.run()
    assert verdict["verdict"] == "hold"
    assert left_out(verdict) == {
        "n2": "Slurm has it as drained: bad | fan",
        "n3": "Slurm has it as down: no power",
        "n9": "Slurm has no node of that name in any partition",
    }
    assert cluster.finished() == ["n1", "n4"]


@pytest.mark.lengthy
def test_a_node_that_slurm_has_not_missed_yet_is_the_only_one_left_out(cluster):
    job = cluster.allocate("--nodes=4")
    cluster.plan(on_each(NODES))
    cluster.hosts.cut("n3")
    try:
        verdict = cluster.run("--patience=3s", env={"SLURM_JOB_ID": job})
    finally:
        cluster.hosts.heal("n3")
    assert verdict["verdict"] == "hold"
    assert list(left_out(verdict)) == ["n3"]
    assert cluster.finished() == ["n1", "n2", "n4"]


@pytest.mark.lengthy
def test_a_hang_and_a_flood_are_left_out(cluster):
    step = on_each(NODES, n2="sleep 1000", n3="yes")
    step[1]["deadline_ms"] = 500
    cluster.plan(step, on_each(NODES, "again"))
    verdict = cluster.run()
    assert verdict["verdict"] != "accept"
    assert left_out(verdict) == {
        "n2": "its task 'write n2' passed its deadline",
        "n3": "its task 'write n3' printed more than its limit",
    }
    assert cluster.finished() == ["n1", "n4"]


@pytest.mark.lengthy
def test_the_step_survives_the_death_of_a_node(cluster):
    cluster.plan(cluster.held(), on_each(NODES, "again"))
    process = cluster.start("--patience=3s")
    cluster.await_held()
    cluster.set_state("n1", "down", "died")
    wait_for(lambda: not cluster.hosts.path("n1", f"/proc/{cluster.starts('n1')[0]}").exists())
    cluster.go()
    verdict = cluster.verdict(process)
    assert verdict["verdict"] != "accept"
    assert list(left_out(verdict)) == ["n1"]
    for node in ("n2", "n3", "n4"):
        assert len(cluster.starts(node)) == 1
        assert raw(cluster.sd, node).count("storage.write") == 2
    for folder in cluster.hosts.path("n1", "/var/tmp").glob("shakedown-*"):
        shutil.rmtree(folder)
    # After a job has shrunk, Slurm 22.05 may keep later ones waiting for idle nodes.
    cluster.assert_clean()
    cluster.head("scontrol", "reconfigure")


@pytest.mark.lengthy
def test_a_stopped_slurmstepd_loses_no_running_task(cluster, sd):
    """n2 stops reading, and then more input than Slurm can buffer stalls the whole step."""
    first = member("n1", f'until [ -e "$1/stopped" ]; do sleep 0.1; done; {RESULT}', str(sd.folder))
    second = member("n1", f'touch "$1/go"; {RESULT}', str(sd.folder), files={"f": "x" * 8_000_000})
    pair = [task("first", first, claims=["x"]), task("second", second, claims=["x"])]
    cluster.plan(cluster.held() + pair)
    process = cluster.start("--patience=4s")
    cluster.await_held()
    stepd = parent(parent(cluster.starts("n2")[0]))
    assert cluster.hosts.processes("n2")[stepd].startswith("slurmstepd")
    cluster.stop(stepd)
    (sd.folder / "stopped").touch()
    wait_for(lambda: process.poll() is not None or journal(sd)[-1]["type"] == "command-end")
    cluster.wake()
    verdict = cluster.verdict(process)
    assert verdict["verdict"] == "accept"
    assert [len(cluster.starts(node)) for node in NODES] == [1, 1, 1, 1]


def job(name, nodes, script, *args, **more):
    shape = {"starter": "srun", "nodes": nodes, "per_node": 2, "environment": ["MARK=set"]}
    return task(name, job={**shape, "argv": ["sh", "-c", script, "sh", *args]}, **more)


@pytest.mark.lengthy
def test_a_job_runs_as_a_step_beside_the_agents(cluster, sd):
    script = 'echo "rank $SLURM_PROCID $SLURMD_NODENAME $MARK $CUDA_VISIBLE_DEVICES"'
    cluster.plan(on_each(NODES), [job("ranks", ["n2", "n4"], script)])
    cluster.run()
    output = "".join(path.read_text() for path in sd.folder.glob("ev/storage/*/raw/*"))
    assert "error" not in output
    assert sorted(line for line in output.splitlines() if line.startswith("rank ")) == [
        f"rank {rank} {node} set 0,1,2,3,4,5,6,7"
        for rank, node in enumerate(["n2", "n2", "n4", "n4"])
    ]


@pytest.mark.lengthy
def test_the_ranks_of_a_job_end_at_its_deadline(cluster):
    inside = {"SLURM_JOB_ID": cluster.allocate("--nodes=4")}
    cluster.plan([job("hang", ["n1", "n2"], "sleep 1000; :", "shakedown-rank", deadline_ms=2000)])
    verdict = cluster.run(env=inside)
    assert verdict["verdict"] != "accept"
    assert left_out(verdict) == {}


def test_ctrl_c_stops_everything(cluster):
    cluster.plan(cluster.held())
    process = cluster.start()
    cluster.await_held()
    process.send_signal(signal.SIGINT)
    assert cluster.verdict(process)["verdict"] == "hold"


@pytest.mark.lengthy
def test_ctrl_c_while_the_agents_start_leaves_nothing(cluster, sd):
    inside = {"SLURM_JOB_ID": cluster.allocate("--nodes=4")}
    prolog = sd.folder / sd.write("prolog", f"#!/bin/sh\nset -- {sd.folder}\n{HELD} >/dev/null\n")
    prolog.chmod(0o755)
    cluster.plan(on_each(NODES))
    process = cluster.start(f"--srun-option=--task-prolog={prolog}", env=inside)
    cluster.await_held()
    process.send_signal(signal.SIGINT)
    cluster.go()
    assert cluster.verdict(process)["verdict"] == "hold"


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.lengthy
def test_the_same_command_resumes_after_a_kill(cluster, sd, inside):
    env = {"SLURM_JOB_ID": cluster.allocate("--nodes=4")} if inside else {}
    once = member("n1", f'echo >>"$1/once"; {RESULT}', str(sd.folder))
    cluster.plan([task("once", once)], cluster.held())
    process = cluster.start(env=env)
    cluster.await_held()
    process.kill()
    process.wait()
    if not inside:
        cluster.assert_clean()
    process = cluster.start(env=env)
    wait_for(lambda: all(len(cluster.starts(node)) == 2 for node in NODES))
    cluster.go()
    assert cluster.verdict(process)["verdict"] == "accept"
    assert (sd.folder / "once").read_text() == "\n"


@pytest.mark.lengthy
def test_an_allocation_that_outlived_its_controller_is_cancelled(cluster):
    """As when the login node loses power, and salloc with it."""
    cluster.plan(cluster.held(["n1"]), nodes=["n1"])
    other = cluster.allocate("--nodelist=n4", "--job-name=shakedown-0123456789ab")
    process = cluster.start()
    wait_for(lambda: cluster.starts("n1"))
    (ours,) = set(cluster.slurm.jobs()) - {other}
    name = cluster.head("squeue", "--noheader", f"--jobs={ours}", "--format=%j").stdout.strip()
    process.kill()
    process.wait()
    stale = cluster.allocate("--nodelist=n1", f"--job-name={name}")
    cluster.allocations.remove(stale)
    cluster.go()
    cluster.accepts()
    assert f"cancelling Slurm job {stale}" in cluster.said()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.lengthy
def test_a_waiting_job_is_explained_and_leaves_the_queue_with_us(cluster, how):
    cluster.allocate("--nodelist=n2")
    cluster.plan(on_each(NODES))
    process = cluster.start()
    wait_for(lambda: "other jobs are using its nodes (Resources); giving up at" in cluster.said())
    process.send_signal(how)
    assert process.wait(120) == (4 if how == signal.SIGINT else -how)


@pytest.mark.lengthy
def test_a_node_drained_during_the_wait_is_left_out(cluster):
    cluster.allocate("--nodelist=n2")
    cluster.plan(on_each(NODES))
    process = cluster.start()
    wait_for(lambda: "is waiting" in cluster.said())
    cluster.set_state("n2", "drain", "later")
    assert left_out(cluster.verdict(process)) == {"n2": "Slurm has it as draining: later"}
    assert cluster.finished() == ["n1", "n3", "n4"]


def test_what_cannot_be_had_is_refused_with_the_reason(cluster):
    cluster.plan(on_each(NODES))
    assert "unrecognized option '--nope'" in cluster.refusal("--salloc-option=--nope")
    assert "reservation is invalid" in cluster.refusal("--reservation=nope")
    assert "not in Slurm's partition nope" in cluster.refusal("--partition=nope")
    assert "Slurm offers 8 GPUs on it" in cluster.refusal("--gpus=9")
    assert "--gpus takes the number" in cluster.refusal("--gpus=all")
    assert "cannot use Slurm job 99999" in cluster.refusal(env={"SLURM_JOB_ID": "99999"})
    assert "no allocation within 2 s" in cluster.refusal("--salloc-option=--hold", "--budget=2s")
    cluster.args = []
    assert "needs --nodes" in cluster.refusal()


@pytest.mark.lengthy
def test_a_cancelled_allocation_bars_no_node(cluster):
    cluster.plan(cluster.held())
    process = cluster.start("--patience=4s")
    cluster.await_held()
    cluster.head("scancel", *cluster.head("squeue", "--noheader", "--format=%i").stdout.split())
    verdict = cluster.verdict(process)
    assert (verdict["verdict"], sorted(left_out(verdict))) == ("hold", list(NODES))
    cluster.go()
    cluster.accepts()


def test_a_dry_run_says_the_commands_and_submits_nothing(cluster, sd):
    def submitted():
        return cluster.head("scontrol", "show", "config").stdout.split("NEXT_JOB_ID")[1].split()[1]

    before = submitted()
    cluster.plan(on_each(NODES), nodes=(*NODES, "n9"))
    assert cluster.start("--dry-run").wait(120) == 0
    lines = cluster.said("out").splitlines()
    assert lines[0].startswith("n9 would be left out")
    for line, program in zip(lines[1:3], ("salloc", "srun"), strict=True):
        assert line.startswith(program)
        assert "--nodelist=n[1-4]" in line
    assert submitted() == before
    assert not (sd.folder / "ev").exists()
