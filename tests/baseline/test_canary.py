"""`canary` on the fake NVML and CUDA, and the examples that need no cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from conftest import EXECUTABLE, ROOT, SANITIZERS, Shakedown
from fakes import fake
from shapes import wait_for

EXAMPLES = ROOT / "examples" / "canary"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shakedown"
STATUS = {"healthy": 0, "fault": 1, "changed": 4, "not-tested": 4}
CONTRACT = """
    version: 1
    cluster: {nodes: n1}
    gates: [{id: gpus, metric: gpu.count, min: 1}]
"""
# The fake's copies have a clock of their own. Its other rates are those of a busy processor.
ACTIVE = ("--approve", "--duration=10ms", "--ignore=vram.bandwidth", "--ignore=burn.rate")
CHECKS = ["inventory", "memory", "copy", "burn", "inventory-after-load"]


def gpus(**settings):
    return fake("nvml", "cuda", "cublas", **settings)


def take_baseline(sd, root, *probes, **settings):
    """The host is an empty folder, so that nothing on this machine changes it."""
    logs = []
    for args in [("node", f"--root={root}"), *probes]:
        text = sd("probe", *args, "--raw", env=gpus(**settings)).stdout
        logs.append(sd.write(f"{args[0]}.log", text.replace(f'"{socket.gethostname()}"', '"n1"')))
    contract = sd.write("c.yaml", CONTRACT)
    sd("import", "ev", *logs, "--set=node=n1", "--contract", contract, status=0)
    sd("baseline", "ev", "--out=own.jsonl", "--unaccepted", status=0)
    return sd.folder / "own.jsonl"


class Canary:
    def __init__(self, sd, root, baseline):
        self.sd, self.root, self.baseline = sd, root, baseline
        self.starts = sd.folder / "starts"

    def args(self, *options, node="n1"):
        return (
            "canary",
            f"--baseline={self.baseline}",
            f"--node={node}",
            f"--root={self.root}",
            *options,
        )

    def __call__(self, state, *options, node="n1", **settings):
        """The node's outcome, with all its findings as the text `said`."""
        env = gpus(starts=self.starts, **settings)
        result = self.sd(*self.args("--json", *options, node=node), env=env, status=STATUS[state])
        [found] = json.loads(result.stdout)["nodes"]
        assert found["state"] == state, found
        found["said"] = "\n".join("{kind}: {check}: {text}".format(**f) for f in found["findings"])
        return found

    def loads(self):
        return self.starts.stat().st_size if self.starts.exists() else 0

    def edit(self, change):
        """Go on with a baseline whose node's series are changed so, and which has more stages."""
        head, node, *rest = map(json.loads, self.baseline.read_text().splitlines())
        head["source"]["stages"] = ["node", "rdma", "pairs"]
        node["series"] = change(node["series"])
        text = "".join(json.dumps(line) + "\n" for line in [head, node, *rest])
        self.baseline = self.sd.folder / self.sd.write("edited.jsonl", text)


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    return root, take_baseline(Shakedown(tmp_path_factory.mktemp("accepted")), root, ["gpu-copy"])


@pytest.fixture
def canary(sd, accepted):
    return Canary(sd, *accepted)


@pytest.fixture
def promtool():
    path = shutil.which("promtool") or shutil.which(CACHE / "promtool" / "promtool")
    if not path:
        pytest.skip("there is no promtool (scripts/install-deps test)")

    def run(*args, stdin=""):
        result = subprocess.run([path, *args], input=stdin, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def samples(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    pairs = [line.removeprefix("shakedown_canary_").rsplit(" ", 1) for line in lines]
    assert len(dict(pairs)) == len(pairs), "a collector refuses a series that is given twice"
    return {name: float(value) for name, value in pairs}


def test_the_passive_form_loads_nothing_even_beside_a_job(canary):
    assert canary("healthy", "--passive", used_mib=900)["passed"] == ["inventory"]
    assert canary.loads() == 0


def test_a_healthy_node_passes_each_check_once_and_promtool_takes_its_metrics(canary, promtool):
    found = canary("healthy", *ACTIVE, "--prometheus=m.prom")
    assert (found["passed"], found["stale"], canary.loads()) == (CHECKS, [], 3)
    path = canary.sd.folder / "m.prom"
    promtool("check", "metrics", stdin=path.read_text())
    values = samples(path)
    assert values['state{form="active",node="n1",state="healthy"}'] == 1
    copy = 'copy_bytes_per_second{form="active",node="n1",gpu="1",op="host_to_device",source="%s"}'
    assert [values[copy % "measured"], values[copy % "baseline"]] == pytest.approx([5e7, 5e7])


@pytest.mark.parametrize(
    ("settings", "state", "words"),
    [
        ({"gpus": 1}, "fault", "gpu=1: gone"),
        ({"gpus": 0}, "fault", "gpu.count is 0"),
        ({"no_driver": 1}, "fault", "Driver Not Loaded"),
        ({"lost": 1}, "fault", "gpu=1: NVML says: GPU is lost"),
        ({"fallen": 1}, "fault", "gpu.count was 2 and is 1"),
        ({"crash": 1}, "fault", "asked about GPU 1"),
        ({"links_down": 1}, "fault", "gpu=1: gpu.links_active was 18 and is 17"),
        ({"uncorrected": 1}, "fault", "gpu=1: gpu.ecc_uncorrected is 1"),
        ({"reasons": 8}, "fault", "gpu=1: gpu.slowdown is 1"),
        ({"unrepairable": 1}, "fault", "GPU 1 has memory that cannot be repaired"),
        ({"channel_repair": 1}, "fault", "GPU 1 awaits the repair of a memory channel"),
        ({"no_ecc": 1}, "not-tested", "cannot be seen here: gpu.ecc_uncorrected"),
        ({"gpus": 3}, "changed", "gpu=2: new"),
        ({"reasons": 4}, "healthy", ""),  # the power cap
    ],
)
def test_the_inventory_is_held_against_the_baseline(canary, settings, state, words):
    assert words in canary(state, "--passive", **settings)["said"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"driver": 11}, "driver.version was"), ({"first_gpu": 1}, "gpu=1: replaced")],
)
def test_a_change_names_the_stages_that_it_makes_stale(canary, settings, words):
    canary.edit(list)
    found = canary("changed", "--passive", **settings)
    assert words in found["said"] and found["stale"] == ["node", "rdma", "pairs"]
    shown = canary.sd(*canary.args("--passive"), env=gpus(**settings), status=4).stdout
    assert shown.startswith("changed: n1: ") and "shakedown run node rdma pairs " in shown


@pytest.mark.parametrize(
    ("settings", "check", "loads"),
    [
        ({"stuck_bit": 1}, "memory", 1),
        ({"bad_copy": 1}, "copy", 2),
        ({"wrong_product": 1}, "burn", 3),
    ],
)
def test_wrong_data_stops_it_with_no_retest(canary, settings, check, loads):
    found = canary("fault", *ACTIVE, faulty_start=loads, **settings)
    assert found["said"].startswith(f"fault: {check}: ") and "wrong" in found["said"]
    assert (found["passed"], canary.loads()) == (CHECKS[:loads], loads)


def test_a_slow_figure_is_blamed_after_its_retests_and_only_on_its_gpu(canary):
    figures = canary("fault", *ACTIVE, slow_copy=1)["figures"]
    assert {(f["labels"]["gpu"], f["slow"], len(f["readings"])) for f in figures} == {
        (0, False, 3),
        (1, True, 3),
    }


def test_one_slow_reading_is_only_noted(canary):
    found = canary("healthy", *ACTIVE, slow_copy=1, faulty_start=2)
    assert "is 0.025, 0.05, 0.05 GB/s; slow at times" in found["said"]


@pytest.mark.parametrize(
    ("loss", "noise", "state", "words"),
    [
        (0.09, 0.005, "changed", "beyond noise"),
        (0.39, 0.005, "changed", "other work on the host"),
        (0.41, 0.005, "fault", "beyond noise"),
        (0.41, 0.3, "fault", "much slower"),
    ],
)
def test_a_mild_slowdown_is_no_fault_and_noise_hides_no_other(canary, loss, noise, state, words):
    def faster(series):
        for each in series:
            for part in each["parts"] if each["metric"] == "copy.bandwidth" else []:
                part[1:3] = part[1] / (1 - loss), part[1] * noise
        # Another tool's figure, which states no conditions, must not shadow ours.
        vague = {"metric": "copy.bandwidth", "kind": "figure", "unit": "GB/s"}
        return [{**vague, "parts": [[{"gpu": "0"}, 0.01, 0.001, 1]]}, *series]

    canary.edit(faster)
    assert words in canary(state, *ACTIVE, "--only=0", "--retests=0")["said"]


def test_a_slow_copy_beside_other_jobs_blames_nothing(canary):
    found = canary("not-tested", *ACTIVE, "--only=visible", "--retests=0", gpus=1, slow_copy=0)
    assert "another job may share its path" in found["said"]


def test_only_the_chosen_gpus_are_loaded(canary):
    found = canary("healthy", *ACTIVE, "--only=0", stuck_bit=1)
    assert {each["labels"]["gpu"] for each in found["figures"]} == {0}


def test_an_error_that_the_load_brings_out_is_found(canary):
    found = canary("fault", *ACTIVE, "--only=1", uncorrected=1, when=canary.starts)
    assert "fault: inventory-after-load: gpu=1: gpu.ecc_uncorrected" in found["said"]


@pytest.mark.parametrize(
    ("options", "settings", "state", "words"),
    [
        ([], {"used_mib": 900}, "not-tested", "not seen to be idle"),
        (["--only=5"], {}, "not-tested", "there is no GPU 5"),
        (["--only=0", "--flip=1:1"], {}, "not-tested", "no bit is flipped"),
        ([], {"cuda_init": 100}, "not-tested", "CUDA does not start"),
        ([], {"hidden": 1}, "not-tested", "gpu=1: CUDA does not offer it"),
        ([], {"cuda_fault": 1}, "fault", "GPU 1 failed under load"),
        (["--only=1"], {"narrow": 1}, "fault", "was 16 and is 8"),
    ],
)
def test_a_load_that_cannot_do_its_work_is_no_pass(canary, options, settings, state, words):
    assert words in canary(state, *ACTIVE, *options, **settings)["said"]


def test_a_gpu_that_the_load_loses_is_named_as_lost(canary):
    found = canary("fault", *ACTIVE, "--only=1", lost=1, when=canary.starts)
    assert "fault: inventory-after-load: gpu=1: NVML says: GPU is lost" in found["said"]


def test_an_interface_is_missed_beside_its_peers_and_not_in_a_container(sd):
    net = sd.folder / "root/sys/class/net"
    for name in ("eno1", "eno2"):
        (net / name / "device").mkdir(parents=True)
        (net / name / "operstate").write_text("up\n")
    canary = Canary(sd, sd.folder / "root", take_baseline(sd, sd.folder / "root"))
    shutil.rmtree(net / "eno2")
    assert "nic=eno2: it was up, and is gone" in canary("changed", "--passive")["said"]
    (net / "eno1").rename(net / "eth0")
    assert canary("healthy", "--passive")["unseen"] == ["nic.state"]


def test_a_hang_is_a_fault(canary):
    assert "it hung" in canary("fault", "--passive", "--deadline=1s", hang=1)["said"]


def test_a_cancelled_job_blames_nothing(canary):
    """A scheduler signals the probe as well as the canary."""
    env = {**os.environ, **SANITIZERS, **gpus(starts=canary.starts, cuda_hang=1)}
    with subprocess.Popen(
        [EXECUTABLE, *canary.args(*ACTIVE)], env=env, stdout=subprocess.PIPE
    ) as run:
        wait_for(canary.loads)
        family = [run.pid]
        run.send_signal(signal.SIGSTOP)
        try:
            for pid in family:
                with suppress(FileNotFoundError, ProcessLookupError):
                    family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
            for pid in family:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
        finally:
            run.send_signal(signal.SIGCONT)
        assert run.communicate()[0].startswith(b"not-tested: ") and run.returncode == 4


def test_what_the_baseline_lacks_is_not_tested(canary):
    stranger = canary("not-tested", "--passive", node="n2")
    assert "no node of this name" in stranger["said"] and stranger["stale"] == ["node"]
    canary("fault", "--passive", node="n2", uncorrected=1)
    canary("healthy", "--passive", node="N1.example.com")
    found = canary("not-tested", "--approve", "--duration=10ms", "--only=0")
    assert "the baseline has no burn.rate" in found["said"]
    canary.edit(lambda series: [each for each in series if each["metric"] == "copy.bandwidth"])
    for settings in ({"gpus": 1}, {"no_driver": 1}):
        assert "counts no GPUs" in canary("not-tested", "--passive", **settings)["said"]


def test_a_baseline_excuses_only_what_a_waiver_could(canary):
    canary.baseline = take_baseline(canary.sd, canary.root, remap_failed=1, reasons=8)
    said = canary("fault", "--passive", remap_failed=1, reasons=8)["said"]
    assert "fault: inventory: gpu=1: gpu.remap_failed is 1" in said
    assert "note: inventory: gpu=1: gpu.slowdown is 1" in said


@pytest.mark.parametrize("keep", [None, 0, 0.01, 0.5])
def test_an_unreadable_baseline_replaces_the_last_healthy_metrics(canary, keep):
    canary("healthy", "--passive", "--prometheus=m.prom")
    text, canary.baseline = canary.baseline.read_bytes(), "cut.jsonl"
    if keep is not None:
        canary.sd.write("cut.jsonl", text[: int(len(text) * keep)])
    result = canary.sd(*canary.args("--passive", "--prometheus=m.prom"), env=gpus(), status=2)
    assert "cut.jsonl" in result.stderr and not result.stdout
    values = samples(canary.sd.folder / "m.prom")
    assert values['exit_status{form="passive"}'] == 2
    assert not [name for name in values if name.startswith("state")]


def test_metrics_that_cannot_be_written_are_an_error_that_hides_no_fault(canary):
    args = canary.args("--passive", "--prometheus=no/m.prom")
    assert "no/m.prom" in canary.sd(*args, env=gpus(), status=2).stderr
    canary.sd(*args, env=gpus(gpus=1), status=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "needs --approve"),
        (["--passive", "--ignore=burn.wrong"], "no metric that may be ignored"),
        (["--passive", "--flip=0:1"], "does not go with --passive"),
        (["--approve", "--only=first"], "--only takes"),
        (["--approve", "--retests=-1"], "--retests"),
    ],
)
def test_bad_options_are_explained(canary, options, words):
    assert words in canary.sd(*canary.args(*options), env=gpus(), status=2).stderr


def test_the_alerts_tell_of_a_fault_and_of_a_file_that_has_gone_stale(canary, promtool):
    assert "6 rules found" in promtool("check", "rules", EXAMPLES / "alerts.yaml")
    canary("fault", "--passive", "--prometheus=m.prom", gpus=1)
    series = [
        {
            "series": f"shakedown_canary_{name}",
            "values": f"{0 if 'timestamp' in name else value}+0x20",
        }
        for name, value in samples(canary.sd.folder / "m.prom").items()
    ]
    checks = [
        {
            "expr": "count by (alertname) (ALERTS{alertstate='firing'})",
            "eval_time": time,
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for time, names in {"5m": ["CanaryFault"], "20m": ["CanaryFault", "CanaryDead"]}.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    text = json.dumps({"rule_files": [str(EXAMPLES / "alerts.yaml")], "tests": [test]})
    promtool("test", "rules", canary.sd.folder / canary.sd.write("rules.yaml", text))
