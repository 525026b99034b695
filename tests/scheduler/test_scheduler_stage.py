"""The section `scheduler`, and what the stage submits. The clients here only take notes."""

import json
import os

import pytest

HOSTS = [{"nodes": "n[1-4]", "leaf": "a"}, {"nodes": "n[5-8]", "leaf": "b"}]
CLUSTER = {"nodes": "n[1-8]", "gpus_per_node": 8, "hosts": HOSTS}
SLURM = {"folder": "/shared"}
LANES = {"low": {"qos": "l"}, "high": {"qos": "h"}}
KUBERNETES = {"image": "i"}

KUBECTL = """#!/bin/sh
echo "$*" >>"$NOTES/calls"
case $* in
*current-context*) echo lab ;;
*create*) cat >"$NOTES/job.json"; echo 'Error: no room today' >&2; exit 1 ;;
*all-namespaces*) [ -z "$BLIND" ] || { echo Forbidden >&2; exit 1; }
    printf '{"items": [%s]}' "$OTHER_POD" ;;
*delete*) read -r answer; echo "$answer" >>"$NOTES/answers" ;;
*localqueues*) echo '{"spec": {"clusterQueue": "c"}}' ;;
*clusterqueues*) echo "$QUEUE" ;;
*) echo '{"items": []}' ;;
esac
"""


def contract(sd, section, cluster=CLUSTER):
    return sd.write("c.yaml", json.dumps({"version": 1, "cluster": cluster, "scheduler": section}))


def gates(sd, section, cluster=CLUSTER):
    nothing = sd.write("other.csv", "metric,value,unit\nsite.x,1,count\n")
    verdict = sd.judge("--contract", contract(sd, section, cluster), nothing)
    assert {gate["state"] for gate in verdict["gates"]} == {"not-tested"}
    return verdict["gate"]


def test_each_test_that_the_section_allows_has_gates_that_hold(sd):
    usual = "nodes start gang gang-skew competing deadlock leaves isolation distinct-gpus"
    assert set(gates(sd, {"slurm": SLURM})) == {f"slurm-{name}" for name in usual.split()}
    slurm = {**SLURM, **LANES, "blocks": True, "time_slicing": {"partition": "p"}}
    section = {"slurm": slurm, "kubernetes": {**KUBERNETES, "tests": "gang"}, "min_busbw": "9 GB/s"}
    found = gates(sd, section, {**CLUSTER, "nodes_per_domain": 2})
    more = " domains blocks priority preemption time-slicing bandwidth"
    assert set(found) == {f"slurm-{name}" for name in (usual + more).split()} | {
        "kubernetes-nodes",
        "kubernetes-gang",
        "kubernetes-gang-skew",
    }
    assert found["slurm-isolation"]["class"] == "isolation"
    assert found["slurm-bandwidth"]["stages"] == ["scheduler"]


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"wait": "1 min"}, "needs `slurm`, `kubernetes` or both"),
        ({"slurm": {"partition": "p"}}, "folder"),
        ({"slurm": {"folder": "here"}}, "absolute path"),
        ({"slurm": {**SLURM, "options": ["-w", "n9"]}}, "--name=value"),
        ({"slurm": {**SLURM, "options": "--nodeli=n9"}}, "--nodeli=n9 would change"),
        ({"slurm": {**SLURM, "low": {"qos": "l"}}}, "go together"),
        ({"slurm": {**SLURM, "blocks": True}}, "NVLink domains"),
        ({"slurm": SLURM, "tests": ["preemption"]}, "needs `low`, `high` and `folder`"),
        ({"slurm": SLURM, "tests": ["gangs"]}, "not 'gangs'"),
        ({"slurm": SLURM, "sizes": [8]}, "from 2 to 7"),
        ({"slurm": SLURM, "watch": "0 s"}, "from 1 s"),
        ({"slurm": SLURM, "tests": "gang", "min_busbw": "1 GB/s"}, "test bandwidth"),
        ({"kubernetes": {"namespace": "n"}}, "needs `image`"),
        ({"kubernetes": {**KUBERNETES, "mechanism": "kueue"}}, "needs `queue`"),
        ({"kubernetes": {**KUBERNETES, "queue": "q"}}, "name the `mechanism`"),
        ({"kubernetes": {**KUBERNETES, "gpus": 0}}, "all its GPUs"),
    ],
)
def test_a_mistake_is_named(sd, section, cause):
    assert cause in sd("explain", contract(sd, section), status=2).stderr


def run(sd, section, *flags, **env):
    """The gates, after a run whose only client is the stand-in for kubectl."""
    (sd.folder / sd.write("bin/kubectl", KUBECTL)).chmod(0o755)
    env |= {"PATH": f"{sd.folder}/bin:{os.environ['PATH']}", "NOTES": str(sd.folder)}
    flags = ["--launcher=kubernetes", "--contract", contract(sd, section), "--out=ev", *flags]
    verdict = sd.verdict("run", *flags, env={**env, "TMPDIR": str(sd.folder)})
    assert verdict["verdict"] == "hold"
    assert not list(sd.folder.glob("*.jobs"))
    return verdict["gate"]


def submitted(sd, **settings):
    site = {**KUBERNETES, "low": "l", "high": "h", **settings}
    gate = run(sd, {"tests": "priority", "kubernetes": site}, "--approve", QUEUE="{}")
    assert "no room today" in gate["kubernetes-priority"]["reasons"][0]["reason"]
    job = json.loads((sd.folder / "job.json").read_text())
    tag = job["metadata"]["labels"]["shakedown/scheduler"]
    deletions = [
        line for line in (sd.folder / "calls").read_text().splitlines() if "delete" in line
    ]
    assert deletions and (sd.folder / "answers").read_text() == "y\n" * len(deletions)
    assert all(line.startswith("--context=lab") and f"={tag} " in line for line in deletions)
    return job


def test_a_template_is_kept_but_for_what_the_test_needs(sd):
    term = {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}
    way = "requiredDuringSchedulingIgnoredDuringExecution"
    spec = {
        "nodeName": "elsewhere",
        "hostNetwork": True,
        "affinity": {"nodeAffinity": {way: {"nodeSelectorTerms": [term]}}},
        "containers": [{"args": ["x"], "env": [{"name": "A", "value": "1"}]}],
    }
    job = submitted(sd, template={"spec": spec}, gpu_resource="amd.com/gpu")
    pod = job["spec"]["template"]["spec"]
    [member] = pod["containers"]
    pinned = [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]
    assert pod["affinity"]["nodeAffinity"][way]["nodeSelectorTerms"] == [
        {**term, "matchFields": pinned}
    ]
    assert (pod["hostNetwork"], pod["priorityClassName"], "nodeName" in pod) == (True, "h", False)
    assert (member["env"][0]["value"], "args" in member) == ("1", False)
    assert member["resources"] == {"limits": {"amd.com/gpu": 8}}
    assert job["spec"]["activeDeadlineSeconds"] > pod["activeDeadlineSeconds"] > 0


def test_an_init_container_s_gpus_make_a_node_busy(sd):
    asks = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
    pod = {
        "metadata": {"namespace": "team", "name": "p"},
        "spec": {"nodeName": "n1", "containers": [{}], "initContainers": [asks]},
    }
    section = {"tests": "priority", "kubernetes": {**KUBERNETES, "low": "l", "high": "h"}}
    gate = run(sd, {**section, "watch": "1 s"}, "--approve", OTHER_POD=json.dumps(pod))
    assert "pod team/p has GPUs on it" in gate["kubernetes-priority"]["reasons"][0]["reason"]
    assert not (sd.folder / "job.json").exists()


def test_kueue(sd):
    job = submitted(sd, mechanism="kueue", queue="q")
    labels = job["metadata"]["labels"]
    assert (job["apiVersion"], job["spec"]["suspend"]) == ("batch/v1", True)
    assert labels["kueue.x-k8s.io/queue-name"] == "q"
    assert labels["kueue.x-k8s.io/priority-class"] == "h"


def test_volcano(sd):
    job = submitted(sd, mechanism="volcano", queue="q", job={"spec": {"maxRetry": 5}})
    [task] = job["spec"]["tasks"]
    assert (job["apiVersion"], task["replicas"]) == ("batch.volcano.sh/v1alpha1", 1)
    wanted = {"minAvailable": 1, "queue": "q", "priorityClassName": "h", "maxRetry": 5}
    assert job["spec"].items() >= wanted.items()
    assert task["template"]["metadata"]["labels"] == job["metadata"]["labels"]


def test_kai(sd):
    job = submitted(sd, mechanism="kai", queue="q")
    pod = job["spec"]["template"]
    assert job["metadata"]["annotations"] == {"kai.scheduler/batch-min-member": "1"}
    assert pod["spec"]["schedulerName"] == "kai-scheduler"
    assert pod["metadata"]["labels"]["kai.scheduler/queue"] == "q"


@pytest.mark.parametrize(
    ("flags", "queue"),
    [
        ([], {}),
        (["--approve"], {"status": {"reservingWorkloads": 1}}),
        (["--approve"], {"spec": {"preemption": {"reclaimWithinCohort": "Any"}}}),
    ],
)
def test_no_high_priority_without_approval_or_where_it_could_evict_others(sd, flags, queue):
    site = {**KUBERNETES, "mechanism": "kueue", "queue": "q", "low": "l", "high": "h"}
    section = {"tests": ["priority", "preemption"], "kubernetes": {**site, "folder": "/f"}}
    found = run(sd, section, *flags, QUEUE=json.dumps(queue))
    assert not (sd.folder / "job.json").exists()
    assert ("could evict others" in json.dumps(found["kubernetes-preemption"])) == bool(flags)


def test_where_others_pods_are_hidden_a_low_job_must_first_get_the_node(sd):
    site = {**KUBERNETES, "low": "l", "high": "h"}
    run(sd, {"tests": "priority", "kubernetes": site}, "--approve", BLIND="1")
    pod = json.loads((sd.folder / "job.json").read_text())["spec"]["template"]["spec"]
    assert pod["priorityClassName"] == "l"


def with_slurm(sd, **clients):
    """A section, and stand-ins for the clients."""
    for name, script in {"squeue": ":", "sinfo": "seq -f 'n%g|idle' 8", **clients}.items():
        (sd.folder / sd.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    return {"tests": "startup", "slurm": {"folder": str(sd.folder)}}


def test_a_job_in_a_rare_state_is_cancelled_too(sd):
    states = "EXPEDITING RESV_DEL_HOLD SPECIAL_EXIT RESIZING STOPPED COMPLETED"
    section = with_slurm(
        sd,
        sbatch='for a; do case $a in --job-name=*) echo "${a#*=}" >"$NOTES/name";; esac; done\n'
        "exit 1",
        squeue='[ -e "$NOTES/name" ] && [ ! -e "$NOTES/cancelled" ] || exit 0\n'
        f'for s in {states}; do echo "$s|$(cat "$NOTES/name")|$s||1|q|p|1|1|None"; done',
        scancel='echo "$*" >>"$NOTES/cancelled"',
    )
    run(sd, section)
    assert (sd.folder / "cancelled").read_text().split() == ["--quiet", *states.split()[:-1]]


def test_sbatch_submits_to_the_cluster_that_scancel_reaches(sd):
    section = with_slurm(sd, sbatch='echo "to ${SBATCH_CLUSTERS:-this one}" >&2; exit 1')
    found = run(sd, section, SBATCH_CLUSTERS="another")
    assert "to this one" in found["slurm-start"]["reasons"][0]["reason"]


def test_inside_an_allocation_it_holds(sd):
    found = run(sd, {"tests": "gang", "slurm": SLURM}, SLURM_JOB_ID="7")
    assert "inside Slurm job 7" in found["slurm-gang"]["reasons"][0]["reason"]


def test_doctor_misses_the_clients(sd):
    path = contract(sd, {"kubernetes": {**KUBERNETES, "gpus": 1}}, {"nodes": "localhost"})
    text = sd("doctor", "--contract", path, env={"PATH": "/usr/bin:/bin"}).stdout
    assert ("no kubectl where this command runs" in text) != os.path.exists("/usr/bin/kubectl")


@pytest.mark.parametrize(
    ("plan", "cause"), [(None, "either --job or --clean"), ("{", "--job plan"), ("{}", "no plan")]
)
def test_the_probe_refuses_a_bad_plan(sd, plan, cause):
    flags = ["--job", sd.write("plan", plan)] if plan else []
    assert cause in sd("probe", "scheduler", *flags, status=2).stderr
