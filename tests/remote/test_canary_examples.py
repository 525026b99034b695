"""The canary's examples, as they are shipped, under real Slurm and Kubernetes."""

import json
import shutil

import pytest

from collective_jobs import nccl
from conftest import EXECUTABLE, ROOT, SANITIZERS
from fakes import fake
from shapes import wait_for

pytest_plugins = ["beds"]

EXAMPLES = ROOT / "examples" / "canary"
PROLOG = """
Prolog=/etc/slurm/canary-prolog.sh
BatchStartTimeout=120
"""
CONTRACT = """
    version: 1
    cluster: {nodes: "n[1-2]"}
    gates:
      - {id: gpus, metric: gpu.count, each: node, min: 2}
      - {id: copy, metric: copy.wrong, each: node, max: 0}
"""
# The fake's rates of memory and products are those of a busy processor.
BRIEF = "--duration=10ms --ignore=vram.bandwidth --ignore=burn.rate"
SETTINGS = """
    SHAKEDOWN={executable}
    BASELINE={folder}/baseline.jsonl
    LOG={folder}/$SLURMD_NODENAME.log
    METRICS={folder}/$SLURMD_NODENAME.prom
    OPTIONS="{options}"
    touch {folder}/asked-$SLURMD_NODENAME
    export TMPDIR=/var/tmp {variables}
    [ "$SLURMD_NODENAME" != n1 ] || export {fault}
"""


class Site:
    """n1 is the bad node, and n2 the good one."""

    def __init__(self, sd, slurm):
        self.sd, self.slurm, self.hosts = sd, slurm, slurm.hosts
        self.etc = self.hosts.folder / "slurm" / "etc"
        self.env = {**SANITIZERS, **fake("nvml", "cuda", "cublas")}

    def head(self, *argv, **options):
        return self.hosts.run("head", *argv, **options).stdout

    def take_baseline(self):
        folder = self.sd.folder
        contract = folder / self.sd.write("c.yaml", CONTRACT)
        options = ["--launcher=slurm", "--approve", "--contract", contract, "--out", folder / "ev"]
        self.head(EXECUTABLE, "run", "node", *options, env=self.env)
        self.sd("baseline", "ev", "--out=baseline.jsonl", status=0)

    def configure(self, fault, executable=EXECUTABLE):
        variables = " ".join(f"{name}={value}" for name, value in self.env.items())
        text = SETTINGS.format(
            executable=executable,
            folder=self.sd.folder,
            variables=variables,
            fault=fault,
            options=BRIEF,
        )
        (self.etc / "canary.conf").write_text(text)

    def reconfigure(self, text):
        """Each slurmd reads the file in its own time, so jobs are run until all have."""

        def has_arrived():
            for mark in self.sd.folder.glob("asked-*"):
                mark.unlink()
            self.head("srun", f"--nodes={len(self.slurm.nodes)}", "true")
            return len(list(self.sd.folder.glob("asked-*"))) == wanted

        wanted = len(self.slurm.nodes) if PROLOG in text else 0
        self.configure("FAKE_GPUS=2", "/bin/true")
        (self.etc / "slurm.conf").write_text(text)
        self.head("scontrol", "reconfigure")
        wait_for(has_arrived)

    def drained(self):
        lines = self.head("sinfo", "--noheader", "--Node", "--states=drain", "--format=%N %E")
        return dict(line.split(" ", 1) for line in lines.splitlines())

    def submit(self, node):
        script = f"touch {self.sd.folder}/ran-$SLURMD_NODENAME"
        options = [f"--nodelist={node}", "--gres=gpu:2", "--output=/dev/null", "--job-name=canary"]
        return self.head("sbatch", "--parsable", *options, "--wrap", script).strip()

    def by_hand(self, script, node):
        env = {"SLURMD_NODENAME": node}
        return self.hosts.run(node, EXAMPLES / script, env=env, check=False)


@pytest.fixture
def site(sd, slurm):
    site = Site(sd, slurm)
    before = (site.etc / "slurm.conf").read_text()
    yield site
    site.head("scancel", "--name=canary")
    wait_for(lambda: not slurm.jobs())
    slurm.resume_all()
    if (site.etc / "slurm.conf").read_text() != before:
        site.reconfigure(before)
    for path in site.etc.glob("canary*"):
        path.unlink()


def test_the_prolog_keeps_a_job_off_a_bad_node_and_the_health_check_drains_one(site, sd):
    site.take_baseline()
    shutil.copy(EXAMPLES / "slurm-prolog.sh", site.etc / "canary-prolog.sh")
    site.reconfigure((site.etc / "slurm.conf").read_text() + PROLOG)
    site.configure("FAKE_WRONG_PRODUCT=1")
    bad, _ = site.submit("n1"), site.submit("n2")
    wait_for((sd.folder / "ran-n2").exists)
    assert list(wait_for(site.drained)) == ["n1"]
    wait_for(lambda: site.head("squeue", "--noheader", "--format=%i %T") == f"{bad} PENDING\n")
    assert not (sd.folder / "ran-n1").exists()
    assert f"job {bad}: fault: n1: burn: GPU 1 gave 1 wrong" in (sd.folder / "n1.log").read_text()
    assert not (sd.folder / "n2.log").exists(), (sd.folder / "n2.log").read_text()

    site.head("scancel", bad)
    site.slurm.resume_all()
    site.configure("FAKE_GPUS=1")
    for node in ("n1", "n2"):
        assert site.by_hand("slurm-health-check.sh", node).returncode == 0
    assert site.drained() == {
        "n1": "canary fault: n1: inventory: gpu=1: gone (gpu.uuid GPU-fake-1)"
    }
    assert 'node="n2",state="healthy"} 1' in (sd.folder / "n2.prom").read_text()


@pytest.mark.lengthy
def test_wrong_data_between_nodes_is_laid_to_them_together(site, sd):
    site.take_baseline()
    command = [EXECUTABLE, "canary", "--json", "--approve", "--launcher=slurm", "--nodes=n[1-2]"]
    command += ["--baseline", sd.folder / "baseline.jsonl", *BRIEF.split()]
    (sd.folder / "fake").mkdir()
    env = nccl(sd.folder / "fake", ("nvml", "cuda", "cublas", "nccl"), fault="omit")
    del env["FAKE_REAL_CLOCK"]
    found = json.loads(site.head(*command, env={**SANITIZERS, **env}, check=False))
    assert [node["state"] for node in found["nodes"]] == ["healthy", "healthy"], found
    assert found["state"] == found["collective"]["state"] == "fault", found
    assert "wrong" in found["summary"], found["summary"]


@pytest.mark.parametrize("executable", [EXECUTABLE, "/bin/false"], ids=["no baseline", "status 1"])
def test_a_canary_that_cannot_run_drains_nothing(site, sd, executable):
    site.configure("FAKE_GPUS=1", executable)
    for script in ("slurm-prolog.sh", "slurm-health-check.sh"):
        assert site.by_hand(script, "n1").returncode == 0
    assert not site.drained() and (sd.folder / "n1.log").exists()


@pytest.mark.parametrize(
    ("name", "kinds"),
    [("init-container.yaml", ["pod"]), ("cronjob.yaml", ["cronjob", "daemonset"])],
)
def test_the_api_server_accepts_the_examples(kubernetes, name, kinds):
    options = ["--dry-run=server", "--validate=strict", "--output=name"]
    created = kubernetes.kubectl("create", *options, "--filename", EXAMPLES / name)
    assert [line.split("/")[0].split(".")[0] for line in created.splitlines()] == kinds


def test_the_init_containers_script_fails_only_on_a_fault(kubernetes, sd):
    options = ["--dry-run=server", "--output=json", "--filename", EXAMPLES / "init-container.yaml"]
    [container] = json.loads(kubernetes.kubectl("create", *options))["spec"]["initContainers"]
    shell, *args = (word.replace("/opt/shakedown", ".") for word in container["command"])
    (sd.folder / "bin").symlink_to(EXECUTABLE.parent)
    env = {**fake("nvml", "cuda", "cublas"), "NODE": "n1"}
    assert "baseline.jsonl" in sd(*args, program=shell, env=env, status=0).stderr
    sd.write("gpus.csv", "metric,value,unit,node\ngpu.count,2,,n1\n")
    sd("import", "ev", "gpus.csv", "--contract", sd.write("c.yaml", CONTRACT), status=0)
    sd("baseline", "ev", "--out=baseline.jsonl", "--unaccepted", status=0)
    result = sd(*args, program=shell, env={**env, "FAKE_STUCK_BIT": "1"}, status=1)
    assert result.stdout.startswith("fault: n1: memory: GPU 1 gave 1 wrong word")
