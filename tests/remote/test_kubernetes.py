"""The kubernetes launcher on real pods, as an account that has only the example Role."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import shapes
from conftest import EXECUTABLE, ROOT, SANITIZERS, VERDICT_STATUS, Shakedown

pytest_plugins = ["beds"]

EXAMPLES = ROOT / "examples" / "kubernetes"
NAMESPACE = "acceptance"
NODES = ("n1", "n2", "n3")
TEMPLATE = ("--pod-template", "pod.json")
IMPATIENT = ("--patience", "4s")


def until(condition):
    give_up = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.2)
    return found


def pod(image, gpus=8, **more):
    """A pod whose GPUs are those of the fake NVML."""
    container = {
        "name": "main",
        "image": image,
        "resources": {"limits": {"nvidia.com/gpu": gpus}},
        "env": [{"name": "LD_LIBRARY_PATH", "value": "/nvml"}],
        "volumeMounts": [{"name": "nvml", "mountPath": "/nvml", "readOnly": True}],
    }
    volume = {"name": "nvml", "hostPath": {"path": str(EXECUTABLE.parent / "fake-nvml")}}
    spec = {"containers": [container], "volumes": [volume], **more}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "mine"}, "spec": spec}


@pytest.fixture(scope="module")
def account(kubernetes, tmp_path_factory):
    """A kubeconfig whose current context is the account's, in its namespace."""
    kubernetes.kubectl("create", "namespace", NAMESPACE)
    kubernetes.kubectl("create", "-n", NAMESPACE, "serviceaccount", "shakedown")
    kubernetes.kubectl("apply", "-n", NAMESPACE, "-f", EXAMPLES / "role.yaml")
    kubernetes.kubectl("wait", "-n", NAMESPACE, "--for=create", "serviceaccount/default")
    token = kubernetes.kubectl("create", "-n", NAMESPACE, "token", "shakedown").strip()
    config = json.loads(kubernetes.kubectl("config", "view", "--output=json"))
    context = {"cluster": "testbed", "user": "limited"}
    config["users"] = [{"name": "limited", "user": {"token": token}}]
    config["contexts"] = [
        {"name": "testbed", "context": {**context, "namespace": NAMESPACE}},
        {"name": "my other; $(context)", "context": context},
    ]
    path = tmp_path_factory.mktemp("account") / "kubeconfig"
    path.write_text(json.dumps(config))
    return path


class Campaign:
    """One evidence folder, and the commands on head that fill it."""

    def __init__(self, sd, kubernetes, account):
        self.sd, self.kubernetes, self.hosts = sd, kubernetes, kubernetes.hosts
        self.env = {**kubernetes.env, "KUBECONFIG": str(account), "TMPDIR": "/var/tmp"}
        identity = f"head {os.getuid()} {sd.folder.resolve() / 'ev'}"
        self.tag = "shakedown-" + hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.started = []
        self.template(pod(kubernetes.image))
        self.plan(shapes.on_each(NODES))

    def template(self, manifest):
        self.sd.write("pod.json", json.dumps(manifest))

    def plan(self, *steps, nodes=NODES):
        self.args, env = shapes.prepare(self.sd, nodes, *steps)
        self.env.update(env)
        contract = self.sd.folder / "c.yaml"
        gpus = '{"id": "gpus", "metric": "gpu.count", "each": "node", "min": 2}, '
        contract.write_text(contract.read_text().replace("gates: [", "gates: [" + gpus))

    def start(self, *args):
        argv = [shapes.PROGRAM, "run", "--launcher", "kubernetes", *self.args, *args]
        process = subprocess.Popen(
            [*self.hosts.on("head"), *map(str, argv)],
            cwd=self.sd.folder,
            env={**os.environ, **SANITIZERS, **self.env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def kill(self):
        for process in self.started:
            process.kill()
            process.communicate()

    def run(self, *args, status):
        return self.output(self.start(*args), status)

    def output(self, process, status):
        out, self.said = process.communicate(timeout=200)
        assert process.returncode == status, out + self.said
        return out + self.said

    def finish(self, process):
        out, self.said = process.communicate(timeout=200)
        assert out, self.said
        verdict = json.loads(out)
        assert process.returncode == VERDICT_STATUS[verdict["verdict"]], self.said
        return verdict

    def verdict(self, *args):
        return self.finish(self.start("--json", *args))

    def kubectl(self, *args, **options):
        return self.kubernetes.kubectl("--namespace", NAMESPACE, *args, **options)

    def own_pods(self):
        selector = f"--selector=shakedown/campaign={self.tag}"
        return json.loads(self.kubectl("get", "pods", selector, "--output=json"))["items"]

    def processes(self, text=None):
        """Ours, on head and in pods, by a text in their command lines."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if (text or self.tag).encode() in path.read_bytes():
                    found.append(int(path.parent.name))
        return found

    def expect_nothing_left(self):
        assert not self.own_pods()
        until(lambda: not self.processes())
        assert not [entry for entry in self.hosts.leftovers("head") if self.tag in entry]

    def expect_left_out(self, verdict, **reasons):
        """Exactly these nodes are left out, and the others have their results."""
        found = shapes.left_out(verdict)
        assert set(found) == set(reasons), self.said
        for node in NODES:
            if node in reasons:
                assert reasons[node] in found[node]
            else:
                assert "storage.write" in shapes.raw(self.sd, node)
        assert verdict["verdict"] in ("hold", "reject")


@pytest.fixture
def campaign(sd, kubernetes, account):
    made = Campaign(sd, kubernetes, account)
    yield made
    made.kill()
    made.kubectl("delete", "pods", "--all")


@pytest.fixture
def beside(campaign, kubernetes, account):
    """Makes more campaigns in the same namespace, from pods that claim no GPUs."""
    made = []

    def make(manifest):
        made.append(Campaign(Shakedown(campaign.sd.folder / str(len(made))), kubernetes, account))
        made[-1].template(manifest)
        return made[-1]

    yield make
    for other in made:
        other.kill()


def start_own(campaign, name, node, gpus=0, label="mine"):
    """A pod of the user's. Its first container has no GPUs."""
    manifest = pod(campaign.kubernetes.image, gpus, nodeName=node)
    manifest["metadata"] = {"name": name, "labels": {"app": label}}
    manifest["spec"]["containers"].insert(0, {"name": "side", "image": campaign.kubernetes.image})
    manifest["spec"]["terminationGracePeriodSeconds"] = 0
    campaign.kubectl("create", "-f", "-", stdin=json.dumps(manifest))


def await_own(campaign):
    campaign.kubectl("wait", "--for=condition=Ready", "--timeout=100s", "pods", "--all")


def test_a_campaign_from_a_template(campaign):
    """Nothing in the template gets in the way of the pinning or of our command."""
    either = [
        {"matchExpressions": [{"key": "kubernetes.io/os", "operator": operator}]}
        for operator in ("Exists", "DoesNotExist")
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": either}}
    manifest = pod(campaign.kubernetes.image, 0, nodeName="n1", affinity={"nodeAffinity": required})
    manifest["spec"]["containers"][0].update(
        command=["false"], livenessProbe={"exec": {"command": ["false"]}, "failureThreshold": 1}
    )
    manifest["spec"]["containers"][0]["env"].append(
        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    )
    campaign.template(manifest)
    asks = [{"command": "delete", "options": [{"name": "interactive", "default": "true"}]}]
    kuberc = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", "defaults": asks}
    path = campaign.sd.folder / campaign.sd.write("kuberc", json.dumps(kuberc))
    scripts = {n: f'[ "$NODE $(hostname)" = "{n} {n}" ] && {shapes.RESULT}' for n in NODES}
    campaign.plan(shapes.on_each(NODES, **scripts))
    campaign.env["KUBERC"] = str(path)
    verdict = campaign.verdict(
        *TEMPLATE, "--context", "my other; $(context)", "--namespace", NAMESPACE
    )
    assert verdict["verdict"] == "accept", campaign.said
    campaign.expect_nothing_left()


def test_a_campaign_in_pods_that_already_run(campaign):
    for node in NODES:
        start_own(campaign, f"mine-{node}", node)
    start_own(campaign, "second", "n2", label="also")
    await_own(campaign)
    verdict = campaign.verdict("--pods", "app=mine", "--container", "main")
    assert verdict["verdict"] == "accept", campaign.said
    campaign.expect_nothing_left()
    for node in NODES:
        assert not campaign.kubectl("exec", f"mine-{node}", "-c", "main", "--", "ls", "-A", "/tmp")

    campaign.args = ["--dry-run"]
    said = campaign.run("--pods", "app in (mine, also)", status=0)
    assert "--container=side mine-n1 --" in said
    assert "--container=side mine-n3 --" in said
    assert "n2 would be left out: its pods mine-n2 and second both match" in said
    assert "delete" not in said
    said = campaign.run("--pods", "app=also", "--nodes", "n[1-2]", status=0)
    assert "n1 would be left out: no pod on it matches --pods app=also" in said
    assert "no container gone" in campaign.run("--pods", "app=mine", "--container=gone", status=2)
    assert "no pod on any node matches" in campaign.run("--pods", "app=none", status=2)
    assert len(campaign.kubernetes.pods(NAMESPACE)) == 4


@pytest.mark.lengthy
def test_nodes_that_hang_die_or_flood_are_left_out(campaign, beside):
    """The campaign that ends first must leave the other's pods alone."""
    campaign.plan(shapes.on_each(NODES, n2="kill -STOP $PPID; sleep 1000"))
    neighbour = beside(pod(campaign.kubernetes.image, gpus=0))
    neighbour.plan(shapes.on_each(NODES, n1="kill 1; sleep 1000", n3="yes"))
    hanging = campaign.start("--json", *TEMPLATE, *IMPATIENT)
    verdict = neighbour.verdict(*TEMPLATE)
    neighbour.expect_left_out(verdict, n1="its connection ended", n3="more than its limit")
    neighbour.expect_nothing_left()
    campaign.expect_left_out(campaign.finish(hanging), n2="stopped answering")
    until(lambda: not campaign.own_pods())
    campaign.expect_nothing_left()


def start_and_hold(campaign):
    """Start a campaign, and return in its second step, which lasts until the plan changes."""
    mark = f"{campaign.tag}-holds"
    held = [shapes.task("hold", shapes.member("n1", "sleep 1000; :", mark))]
    campaign.plan(shapes.on_each(NODES), held)
    process = campaign.start("--json", *TEMPLATE)
    until(lambda: campaign.processes(mark) or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    return process


@pytest.mark.lengthy
def test_ctrl_c_in_mid_step_leaves_nothing(campaign):
    process = start_and_hold(campaign)
    process.send_signal(signal.SIGINT)
    campaign.finish(process)
    assert "the same command will go on" in campaign.said
    campaign.expect_nothing_left()


@pytest.mark.lengthy
def test_ctrl_c_while_pods_are_pending_leaves_nothing(campaign):
    campaign.template(pod(campaign.kubernetes.image, gpus=9))
    process = campaign.start("--json", *TEMPLATE, "--patience", "1h")
    until(campaign.own_pods)
    process.send_signal(signal.SIGINT)
    verdict = campaign.finish(process)
    assert verdict["verdict"] == "hold"
    assert not shapes.left_out(verdict)
    campaign.expect_nothing_left()


@pytest.mark.lengthy
def test_the_same_command_resumes_after_a_kill(campaign):
    process = start_and_hold(campaign)
    process.kill()
    process.wait()
    earlier = campaign.own_pods()
    assert len(earlier) == len(NODES)
    assert all(entry["spec"]["activeDeadlineSeconds"] for entry in earlier)
    campaign.plan(shapes.on_each(NODES), [shapes.task("hold", shapes.member("n1"))])
    verdict = campaign.verdict(*TEMPLATE)
    assert verdict["verdict"] == "accept", campaign.said
    assert "replacing 3 earlier pods" in campaign.said
    assert shapes.raw(campaign.sd, "n2").count("storage.write") == 1
    campaign.expect_nothing_left()


@pytest.mark.lengthy
def test_a_pod_without_an_agent_ends_by_itself(campaign):
    said = campaign.run(*TEMPLATE, "--dry-run", "--nodes", "n1", "--patience", "1s", status=0)
    line = next(line for line in said.splitlines() if line.startswith("with the input: "))
    manifest = json.loads(line.removeprefix("with the input: "))["items"][0]
    command = manifest["spec"]["containers"][0]["command"]
    assert "-lt 62 ]" in command[2]
    command[2] = command[2].replace("-lt 62 ]", "-lt 1 ]")
    campaign.kubectl("create", "-f", "-", stdin=json.dumps(manifest))
    phase = ("get", "pods", "--output=jsonpath={.items[0].status.phase}")
    until(lambda: campaign.kubectl(*phase) not in ("Pending", "Running"))
    assert campaign.kubectl(*phase) == "Succeeded"


@pytest.mark.parametrize("name", ["gpu-pod.yaml", "roce-pod.yaml"])
@pytest.mark.lengthy
def test_a_dry_run_of_an_example_changes_nothing_and_is_valid(campaign, name):
    campaign.kubectl("create", "--dry-run=server", "-f", EXAMPLES / name)
    said = campaign.run("--pod-template", EXAMPLES / name, "--dry-run", status=0)
    lines = said.splitlines()
    prefix = f"kubectl --context=testbed --namespace={NAMESPACE} "
    verbs = [line.removeprefix(prefix).split()[0] for line in lines if line.startswith(prefix)]
    assert verbs == ["create", "exec", "exec", "exec", "delete"]
    pods = lines[1].removeprefix("with the input: ")
    created = campaign.kubectl("create", "--dry-run=server", "-f", "-", stdin=pods)
    assert len(created.splitlines()) == len(NODES)
    assert not campaign.kubernetes.pods(NAMESPACE)
    assert not (campaign.sd.folder / "ev").exists()


def test_bad_input_is_explained(campaign):
    text = json.dumps(pod(campaign.kubernetes.image))
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}}
    campaign.sd.write("job.json", json.dumps(job))
    campaign.sd.write("two.json", text + text)
    campaign.sd.write("broken.yaml", "kind: Pod\n  spec: [")
    for args, message in [
        ((), "either --pod-template FILE or --pods SELECTOR"),
        ((*TEMPLATE, "--pods", "a=b"), "either --pod-template FILE or --pods SELECTOR"),
        (("--pods", " "), "would pick every pod"),
        (("--pod-template", "gone.yaml"), "gone.yaml"),
        (("--pod-template", "job.json"), "it is a Job, and must be a Pod"),
        (("--pod-template", "two.json"), "cannot be read as one Pod"),
        (("--pod-template", "broken.yaml"), "cannot be read as one Pod"),
        ((*TEMPLATE, "--container", "gone"), "it has no container gone"),
        ((*TEMPLATE, "--namespace", "default"), "forbidden"),
        ((*TEMPLATE, "--context", "gone"), "gone"),
    ]:
        assert message in campaign.run(*args, status=2)
    assert not campaign.kubernetes.pods(NAMESPACE)


@pytest.mark.lengthy
def test_pods_that_cannot_start_are_explained(campaign, beside):
    """n2's GPUs are taken, n3 is unreachable, and the last name is no node's."""
    odd = "n4;touch$IFS'x'"
    campaign.plan(shapes.on_each(NODES), nodes=[*NODES, odd])
    start_own(campaign, "busy", "n2", gpus=8)
    manifest = pod("localhost/missing:1", gpus=0)
    manifest["spec"]["containers"][0]["imagePullPolicy"] = "Never"
    neighbour = beside(manifest)
    imageless = neighbour.start(*TEMPLATE, *IMPATIENT, "--nodes", "n1")
    manifest = pod(campaign.kubernetes.image, gpus=0)
    manifest["spec"]["volumes"] = [{"name": "nvml", "configMap": {"name": "gone"}}]
    other = beside(manifest)
    unmounted = other.start(*TEMPLATE, "--budget", "20s", "--nodes", "n1")
    # To the cluster this is a cut link, but a kubelet takes long to recover from a real one.
    daemons = campaign.hosts.processes("n3")
    (kubelet,) = (pid for pid, line in daemons.items() if line.startswith("kubelet "))
    os.kill(kubelet, signal.SIGSTOP)
    try:
        verdict = campaign.verdict(*TEMPLATE, *IMPATIENT)
    finally:
        os.kill(kubelet, signal.SIGCONT)
    reasons = {
        "n2": "Insufficient nvidia.com/gpu",
        "n3": "within 8 s: it is scheduled, but the node's kubelet has not reported",
        odd: "Invalid value",
    }
    campaign.expect_left_out(verdict, **reasons)
    assert "stays listed until n3 confirms" in campaign.said
    assert not (campaign.sd.folder / "x").exists()
    assert 'ErrImageNeverPull: Container image "localhost/missing:1"' in neighbour.output(
        imageless, 2
    )
    assert 'configmap "gone" not found' in other.output(unmounted, 2)
    until(lambda: campaign.kubernetes.pods(NAMESPACE) == ["busy"])
    campaign.expect_nothing_left()
