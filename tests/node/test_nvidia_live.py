"""The inventory's NVIDIA part, on a fake NVML."""

import json
import os

import pytest

from fakes import fake, nvml
from nvidia_outputs import CLUSTER, imex, link_errors, link_states, outline, values, xml
from runs import findings


def read_inventory(sd, lines):
    """The run, less what the other parts of an inventory make of their absence."""
    [run] = read(sd, "".join(lines))
    assert run["status"] == "ok"
    families = ("gpu.", "imex.", "driver.version", "cuda.version")
    run["measurements"] = [
        each for each in run["measurements"] if each["metric"].startswith(families)
    ]
    return run


def probe(sd, *args, env=None, **settings):
    raw = sd("probe", "node", "--raw", *args, env=env or nvml(**settings), status=0).stdout
    lines = raw.splitlines(keepends=True)
    ours = [line for line in lines[1:] if line.startswith(('{"nvml"', '{"command": "imex"'))]
    return read_inventory(sd, [lines[0], *ours, lines[-1]])


def read(sd, text):
    return sd.parse("-", stdin=text.encode())


# What NVML says, what nvidia-smi says of the same, what GPU 1 then has, and a finding.
FAULTS = [
    ({}, {}, {"vendor": "nvidia", "ecc_corrected_lifetime": 37, "fabric_clique": None}, None),
    (
        {"reasons": 0x8C},
        {
            f"clocks_event_reason_{name}": "Active"
            for name in ["sw_power_cap", "hw_slowdown", "hw_power_brake_slowdown"]
        },
        {"slowdown": 1, "throttle_reasons": "idle,power-cap,hw-slowdown,power-brake"},
        None,
    ),
    ({"remap_pending": 1}, {"remapped_row_pending": "Yes"}, {"remap_pending": 1}, None),
    (
        {"compute_mode": 3},
        {"compute_mode": "Exclusive_Process"},
        {"compute_mode": "exclusive-process"},
        None,
    ),
    (
        {"sram": 1},
        {"sram_threshold_exceeded": "Yes"},
        {"sram_threshold_exceeded": 1},
        "GPU 1 has passed NVIDIA's limit of SRAM errors",
    ),
    (
        {"action": 4},
        {"gpu_recovery_action": "Drain and Reset"},
        {"recovery_action": "drain-and-reset"},
        "GPU 1 needs a recovery action: drain-and-reset",
    ),
    (
        {"fabric_waiting": 1},
        {"state": "In Progress", "status": "N/A"},
        {"fabric_state": "in-progress", "fabric_status": None},
        "GPU 1 has not joined its NVLink fabric: in-progress",
    ),
    (
        {"fabric_status": 999},
        {"status": "Unknown Error"},
        {"fabric_status": "unknown-error"},
        "GPU 1 failed to join its NVLink fabric: unknown-error",
    ),
    (
        {"fabric_health": 0x499},
        {
            "summary": "Unhealthy",
            "bandwidth": "Degraded",
            "route_unhealthy": "True",
            "incorrect_configuration": "No Partition",
        },
        {"fabric_health": "degraded-bandwidth,route-unhealthy,misconfigured"},
        "GPU 1 has a fault in its NVLink fabric: degraded-bandwidth,route-unhealthy,misconfigured",
    ),
]


@pytest.mark.parametrize(("settings", "changes", "expected", "finding"), FAULTS)
def test_nvml_and_both_reports_agree(sd, settings, changes, expected, finding):
    run = probe(sd, **settings)
    live = values(run)
    assert {name: live[f"gpu.{name}", 1] for name in expected} == expected
    assert findings(run) == [finding] * bool(finding)
    shared = {key: value for key, value in live.items() if not key[0].startswith("gpu.link")}
    for form in outline, xml:
        [report] = read(sd, form(**changes))
        assert values(report) == shared
        assert findings(report) == findings(run)


@pytest.mark.parametrize(
    ("settings", "text", "expected", "finding"),
    [
        ({}, link_states() + link_errors(), {("gpu.links_active", 1): 18}, None),
        (
            {"links_down": 1 << 5},
            link_states(fifth="<inactive>"),
            {("gpu.links_active", 1): 17, ("gpu.link_rate", 1): 26.562},
            "GPU 1 has 17 of its NVLinks up, and GPU 0 has 18",
        ),
        ({"link_slow": 1}, link_states(fifth="13.281 GB/s"), {("gpu.link_rate", 1): 13.281}, None),
        (
            {"link_silent": 1},
            link_states(fifth="Unknown Error"),
            {("gpu.links_active", 1): None, ("gpu.link_rate", 1): None},
            None,
        ),
        (
            {"link_errors": 4},
            link_errors(4),
            {("gpu.link_errors", "crc", 1): 4, ("gpu.link_errors", "crc", 0): 0},
            "NVLink 5 of GPU 1 went into recovery 4 times",
        ),
        (
            {"link_errors": 1, "generation": 5},
            link_errors(1, newer=True),
            {("gpu.link_errors", "symbol", 1): 1},
            "NVLink 5 of GPU 1 failed to recover 1 time",
        ),
    ],
    ids=["healthy", "down", "slow", "silent", "errors", "newer-errors"],
)
def test_nvml_and_nvlink_agree(sd, settings, text, expected, finding):
    run, listings = probe(sd, **settings), read(sd, text)
    listed = values(*listings)
    assert expected.items() <= listed.items()
    metrics = {key[0] for key in listed}
    assert {key: value for key, value in values(run).items() if key[0] in metrics} == listed
    assert findings(run) == findings(*listings)
    assert findings(run)[-1:] == [finding] * bool(finding)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {"generation": 2, "remap_pending": 1},
            {"remap_pending": 1, "remap_failed": None, "retired_pages": 4, "links_active": 6},
        ),
        ({"generation": 2}, {"remap_pending": 0, "recovery_action": None, "fabric_status": None}),
        (
            {"generation": 3, "links_down": 3, "action": 1},
            {"links_active": 10, "link_rate": 25, "recovery_action": "reset"},
        ),
        ({"generation": 0}, {"links_active": 0, "link_rate": None, "link_errors": None}),
        ({"generation": 5}, {"link_rate": 53.125, "fabric_health": "healthy"}),
        ({"fabric_summary": 1}, {"fabric_health": "healthy"}),
        ({"generation": 5, "fabric_summary": 3}, {"fabric_health": "unhealthy"}),
        ({"fabric_health": 0x1A9, "fabric_summary": 1}, {"fabric_health": "degraded-bandwidth"}),
        ({"reasons": 0x600}, {"slowdown": 0, "throttle_reasons": "idle,board-limit,reliability"}),
        ({"old_fabric": 1}, {"fabric_status": "success", "fabric_health": None}),
        ({"generation": 5, "links": 36, "links_down": 1 << 35}, {"links_active": 35}),
        ({"links_asleep": 7}, {"links_active": 18, "link_rate": 26.562}),
        ({"links_down": (1 << 18) - 1}, {"links_active": 0, "link_rate": None}),
        ({"action": 42}, {"recovery_action": "code-42"}),
    ],
)
def test_each_generation_answers_in_its_own_way(sd, settings, expected):
    found = values(probe(sd, **settings))
    assert {name: found[f"gpu.{name}", 1] for name in expected} == expected


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("channel_repair", "GPU 1 awaits the repair of a memory channel"),
        ("tpc_repair", "GPU 1 awaits the repair of a TPC"),
        ("unrepairable", "GPU 1 has memory that cannot be repaired"),
    ],
)
def test_repairs_are_asked_about(sd, fault, finding):
    assert findings(probe(sd, **{fault: 1})) == [finding]


def test_a_total_of_all_links_counts_once(sd):
    assert values(probe(sd, generation=3, link_errors=9))["gpu.link_errors", "replay", 1] == 9


def test_what_an_old_driver_lacks_is_unavailable(sd):
    run = probe(sd, env=fake("nvml-old"))
    found = values(run)
    assert (found["gpu.count",], found["gpu.remap_pending", 1], findings(run)) == (2, 0, [])
    for name in ["gsp_firmware", "links_active", "fabric_state", "sram_threshold_exceeded"]:
        assert found[f"gpu.{name}", 1] is None


@pytest.mark.parametrize("fault", ["lost", "fallen"])
def test_a_lost_gpu_is_named_and_not_counted(sd, fault):
    run = probe(sd, **{fault: 1})
    assert (values(run)["gpu.count",], values(run)["gpu.ecc_uncorrected", 1]) == (1, None)
    assert findings(run) == ["GPU 1 does not answer: GPU is lost"]


def test_a_hang_names_its_gpu(sd):
    verdict = sd.verdict("run", "--deadline", "1s", env=nvml(hang_later=1))
    assert verdict["verdict"] == "hold"
    assert "the inventory ends while NVML is asked about GPU 1 at 00000000:19:00.0" in findings(
        verdict
    )


def test_version_1_keeps_its_metrics(sd):
    lines = [
        {"shakedown": "inventory", "version": 1, "host": "gpu001"},
        {"nvml": "count", "number": 2},
        {"nvml": "uuid", "gpu": 0, "text": "GPU-0"},
        {"nvml": "memory_total", "gpu": 0, "number": 3 << 20},
        {"nvml": "clock_events", "gpu": 0, "number": 0x80},
        {"nvml": "uuid", "gpu": 1, "error": "GPU is lost", "code": 15},
        {"end": "inventory"},
    ]
    run = read_inventory(sd, [json.dumps(line) + "\n" for line in lines])
    assert values(run) == {
        ("gpu.uuid", 0): "GPU-0",
        ("gpu.memory", 0): 3,
        ("gpu.slowdown", 0): 1,
        ("gpu.uuid", 1): None,
        ("gpu.count",): 1,
    }
    assert findings(run) == ["GPU 1 does not answer: GPU is lost"]


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        (["sys/bus/pci/devices/0000:18:00.0/vendor"], "it lacks /sys/bus/pci/devices/0000:19:00.0"),
        (["proc/sys/kernel/random/boot_id"], "it has another boot id"),
        (["etc/os-release"], None),
    ],
)
def test_another_machines_root_gets_none_of_these_gpus(sd, files, sign):
    for name in files:
        sd.write(f"root/{name}", "0x10de\n")
    run = probe(sd, "--root", "root")
    assert values(run)["gpu.count",] == (None if sign else 2)
    assert (("gpu.uuid", 0) in values(run)) == (not sign)
    assert [sign in text for text in findings(run)] == [True] * bool(sign)


def with_imex(sd, script, **settings):
    (sd.folder / sd.write("bin/nvidia-imex-ctl", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    return {**nvml(**settings), "PATH": f"{sd.folder}/bin:{os.environ['PATH']}"}


def test_imex_is_asked_only_in_a_rack_and_reads_as_its_file_does(sd):
    script = f'test "$*" = -N && cat {sd.write("imex.txt", imex(cell="!M!"))}'
    run = probe(sd, env=with_imex(sd, script, rack=1))
    [loose] = sd.parse("imex.txt")
    assert values(loose).items() <= values(run).items()
    assert findings(run) == findings(loose) != []
    assert values(run)["gpu.fabric_clique", 0] == f"{CLUSTER}.7"
    assert ("imex.state",) not in values(probe(sd, env=with_imex(sd, script)))
    rooted = probe(sd, "--root", "bin", env=with_imex(sd, script, rack=1))
    assert ("imex.state",) not in values(rooted)


def test_an_imex_that_does_not_answer_is_unavailable(sd):
    run = probe(sd, env=with_imex(sd, "echo no service >&2; exit 1", rack=1))
    [state] = [each for each in run["measurements"] if each["metric"] == "imex.state"]
    assert state["unavailable"] == "nvidia-imex-ctl: it exited with status 1: no service"
