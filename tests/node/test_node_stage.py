"""What the node stage runs, and when: the site's checks, and loads on fake GPUs."""

import json
import socket

import pytest

from fakes import fake

HOST = socket.gethostname()
HEADER = "echo metric,value,unit"
LOADS = """
    - {id: wrong, metric: burn.wrong, where: {datatype: [bf16, fp8]}, each: gpu, max: 0}
    - {id: long, metric: burn.duration, each: gpu, min: 300 ms}
    - {id: cool, metric: burn.temperature, each: gpu, max: 85 C}
    - {id: memory, metric: vram.duration, each: gpu, min: 10 ms}
    - {id: peers, metric: copy.bandwidth, where: {op: peer_write}, each: gpu, min: 1 B/s}
    - {id: ecc, metric: gpu.ecc_uncorrected, each: gpu, max: 0}
"""


def contract(sd, gates, site=""):
    top = f"version: 1\nname: one\ncluster: {{nodes: {HOST}, gpus_per_node: 2}}\n"
    return "--contract", sd.write("c.yaml", f"{top}{site}\ngates:{gates}".encode()), "--out", "e"


def gpus(**settings):
    return fake("nvml", "cuda", "cublas", **settings)


def cases(sd):
    entries = map(json.loads, (sd.folder / "e/journal.jsonl").read_text().splitlines())
    return [each["case"].removesuffix(f" {HOST}") for each in entries if "case" in each]


def test_the_gates_say_which_loads_run_and_how(sd):
    shown = sd("run", *contract(sd, LOADS), "--dry-run", status=0).stdout
    commands = [line.partition("probe ")[2] for line in shown.splitlines() if " probe " in line]
    assert commands == [
        "node --raw",
        "gpu-memory --raw --duration=10ms --abort-temperature=85",
        "gpu-copy --raw --abort-temperature=85",
        "gpu-burn --raw --datatype=bf16 --duration=300ms --abort-temperature=85",
        "gpu-burn --raw --datatype=fp8 --duration=300ms --abort-temperature=85",
        "node --raw",
    ]


def test_loads_wait_for_approval_and_the_inventory_follows_them(sd):
    args = contract(sd, LOADS)
    first = sd("run", *args, env=gpus(), status=4)
    assert first.stderr.count("--approve") == 1 and cases(sd) == ["inventory"]
    assert "shakedown run node --approve" in first.stdout
    assert sd.verdict("run", *args, "--approve", env=gpus())["verdict"] == "accept"
    loads = ["gpu-memory", "gpu-copy", "gpu-burn bf16", "gpu-burn fp8"]
    assert cases(sd) == ["inventory", *loads, "inventory after load"]
    assert sd.judge("e")["verdict"] == "accept"


def test_an_error_that_appears_after_the_first_inventory_rejects(sd):
    args = contract(sd, LOADS)
    sd("run", *args, env=gpus(), status=4)
    verdict = sd.verdict("run", *args, "--approve", env=gpus(uncorrected=2))
    assert [each["labels"]["gpu"] for each in verdict["gate"]["ecc"]["failures"]] == [1]


def test_a_busy_node_is_not_loaded(sd):
    verdict = sd.verdict("run", *contract(sd, LOADS), "--approve", env=gpus(used_mib=900))
    assert (verdict["verdict"], cases(sd)) == ("hold", ["inventory"])


def test_wrong_data_rejects_with_no_gate_on_it_and_bars_the_node(sd):
    gates = "\n  - {id: long, metric: burn.duration, min: 100 ms}"
    result = sd("run", "--json", *contract(sd, gates), "--approve", env=gpus(wrong_product=1))
    gate = {each["id"]: each for each in json.loads(result.stdout)["gates"]}["wrong-data:burn"]
    assert [each["labels"]["gpu"] for each in gate["failures"]] == [1]
    assert result.returncode == 1 and f"{HOST} is left out" in result.stderr
    assert result.stderr.count(f"scontrol update state=drain nodename={HOST} ") == 1


def test_a_survey_loads_the_gpus_only_with_approval(sd):
    assert "gpu-burn" not in sd("run", "--dry-run", status=0).stdout
    shown = sd("run", "--dry-run", "--approve", status=0).stdout
    assert "gpu-burn --raw --datatype=bf16 --duration=15000ms" in shown


def check(sd, script, more=""):
    site = f"site: {{env: {{FLOOR: 7}}, checks: [{{id: fans, run: {json.dumps(script)}{more}}}]}}"
    return contract(sd, "\n  - {id: g, metric: site.fans, each: node, min: 7}", site)


@pytest.mark.parametrize(
    ("script", "decision", "words"),
    [
        (f"{HEADER}; echo site.fans,$FLOOR,", "accept", ""),
        (f"echo a warning >&2; {HEADER}; printf site.fans,8,", "accept", ""),
        (f"#!/usr/bin/env bash\n[[ $BASH ]] && {HEADER}; echo site.fans,8,", "accept", ""),
        (f"{HEADER}; echo site.fans,6,", "reject", ""),
        (f"{HEADER}; echo site.fans,8,; echo no BMC >&2; exit 3", "reject", "status 3: no BMC"),
        ("no-such-program", "hold", "no-such-program"),
        ("true", "hold", "it printed no result"),
        (HEADER, "hold", ""),
        ("echo all is well", "hold", ""),
    ],
)
def test_a_sites_check_prints_the_measurement_csv(sd, script, decision, words):
    verdict = sd.verdict("run", *check(sd, script), env=gpus())
    assert verdict["verdict"] == decision and words in json.dumps(verdict)


def test_a_check_is_shown_before_it_runs_and_may_need_approval(sd):
    args = check(sd, f"{HEADER}\necho site.fans,8,", ", stress: true, deadline: 5 min")
    assert "check: echo site.fans,8," in sd("run", *args, "--dry-run", status=0).stdout
    sd("run", *args, env=gpus(), status=4)
    sd("run", *args, "--approve", env=gpus(), status=0)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (", deadline: 0 s", "from 1 s"),
        (", when: always", "when"),
        ("}, {id: fans, run: x", "twice"),
    ],
)
def test_a_bad_check_is_refused(sd, more, message):
    assert message in sd("run", *check(sd, "true", more), status=2).stderr


@pytest.mark.parametrize(
    ("files", "version"),
    [
        (["usr/lib/x86_64-linux-gnu/libnccl.so.2.27.3"], "2.27.3"),
        (["usr/local/lib/python3.12/dist-packages/nvidia/nccl/lib/libnccl.so.2"], "2.26.2"),
        (["usr/lib64/libnccl.so.2"], None),
        (["etc/nothing"], None),
    ],
)
def test_the_version_of_nccl_is_read_from_its_name_or_its_wheel(sd, files, version):
    sd.write("root/usr/local/lib/python3.12/dist-packages/nvidia_nccl_cu12-2.26.2.dist-info/M", "")
    path = sd.folder / sd.write(f"root/{files[0]}", "")
    if path.name != "libnccl.so.2" and "nccl" in path.name:
        path.with_name("libnccl.so.2").symlink_to(path.name)
    run = json.loads(sd("probe", "node", "--json", "--root", "root").stdout)
    found = [each["value"] for each in run["measurements"] if each["metric"] == "nccl.version"]
    assert found == [version]


@pytest.mark.parametrize("fault", [{"wrong_product": 1}, {"bad_copy": 0}, {"cuda_fault": 1}])
@pytest.mark.lengthy
def test_a_fault_under_load_stands_until_a_repair_and_a_clean_rerun(sd, fault):
    args = (*contract(sd, LOADS), "--approve")
    sd("run", *args, env=gpus(**fault), status=1)
    sd("note", "e", "--repair", "--nodes", HOST, "Replaced the GPU", status=0)
    assert sd.judge("e")["verdict"] in ("hold", "reject")
    sd("run", *args, env=gpus(), status=0)


@pytest.mark.parametrize("gap", [{"dead_kernels": 1}, {"hidden": 1}, {"cuda_init": 802}])
@pytest.mark.lengthy
def test_a_rerun_fills_a_gap_only_after_the_repair_that_the_verdict_asks_for(sd, gap):
    args = (*contract(sd, LOADS), "--approve")
    sd("run", *args, env=gpus(**gap), status=4)
    advice = sd.verdict("run", *args, env=gpus())["gate"]["wrong"]["next"]
    steps = f"--repair --nodes {HOST} REMEDY; shakedown run node --approve"
    assert advice == f"shakedown note e {steps}"
    assert f"shakedown note DIR {steps} --out DIR" in (sd.folder / "e/report.html").read_text()
    sd("note", "e", "--repair", "--nodes", HOST, "Mended", status=0)
    sd("run", *args, env=gpus(), status=0)


@pytest.mark.parametrize(
    ("before", "after", "rise", "decision"),
    [(40, 40, 0, "accept"), (40, 45, 5, "reject"), (40, 3, 3, "reject")],
)
def test_a_counter_is_judged_by_its_growth(sd, before, after, rise, decision):
    script = f'{HEADER}; echo "site.errors,$ERRORS,"'
    site = f"site: {{checks: [{{id: errors, run: {json.dumps(script)}}}]}}"
    args = contract(sd, "\n  - {id: g, metric: site.errors, growth: true, max: 2}", site)
    assert "two looks" in sd("run", *args, env={"ERRORS": str(before)}, status=4).stdout
    verdict = sd.verdict("run", *args, env={"ERRORS": str(after)})
    assert (verdict["gate"]["g"]["worst"]["value"], verdict["verdict"]) == (rise, decision)


def test_a_failed_row_holds_even_if_no_gate_takes_it(sd):
    script = "echo metric,value,unit,status; echo site.fans,8,,ok; echo site.pump,1,,failed"
    verdict = sd.verdict("run", *check(sd, script), env=gpus())
    assert (verdict["verdict"], verdict["gate"]["g"]["state"]) == ("hold", "pass")
    assert "reports a failure" in verdict["findings"][-1]["text"]


@pytest.mark.parametrize(
    ("fault", "gate"),
    [({"fabric_waiting": 1}, "fabric-joined"), ({"fabric_health": 0x55}, "fabric-health")],
)
def test_a_survey_rejects_a_faulty_nvlink_fabric(sd, fault, gate):
    assert sd.verdict("run", env=gpus(**fault))["gate"][gate]["state"] == "fail"


def test_sudo_prints_its_commands_before_any_runs(sd):
    shown = sd("run", "--sudo", "--dry-run", status=0).stdout
    assert "sudo -n lspci -D -vvv" in shown and "probe node --raw --sudo" in shown
    assert "sudo" not in sd("run", "--dry-run", status=0).stdout


def test_the_inventory_shows_the_users_own_limit_on_open_files(sd):
    args = contract(sd, "\n  - {id: files, metric: host.open_files, equals: 1000}")
    script = 'ulimit -Sn 1000; exec "$0" "$@"'
    sd("-c", script, sd.executable, "run", *args, program="sh", env=gpus(), status=0)
