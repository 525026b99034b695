#!/usr/bin/env python3
"""Hold the inventory of this machine against nvidia-smi, in its values and in its speed.

1. A lone copy's survey against nvidia-smi -q, as this script reads it.
2. The live probe against our own readers of nvidia-smi's reports.
3. The time of `probe node --raw` against that of nvidia-smi -q.

Usage: bench/against_nvidia_smi.py build/shakedown
It needs a GPU, and exits 1 on a difference or if the inventory is the slower.
"""

import csv
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import absolute, conclude

Key = tuple[str, str]  # a metric, and its labels
Value = float | str | None

# Our metric, its path in nvidia-smi's report, and how far a live reading may move between the two.
FIELDS = [
    ("gpu.name", "Product Name", 0),
    ("gpu.uuid", "GPU UUID", 0),
    ("gpu.serial", "Serial Number", 0),
    ("gpu.vbios", "VBIOS Version", 0),
    ("gpu.part_number", "Board Part Number", 0),
    ("gpu.inforom", "Inforom Version/Image Version", 0),
    ("gpu.gsp_firmware", "GSP Firmware Version", 0),
    ("gpu.compute_mode", "Compute Mode", 0),
    ("gpu.virtualization", "GPU Virtualization Mode/Virtualization Mode", 0),
    ("gpu.recovery_action", "GPU Recovery Action", 0),
    ("gpu.fabric_state", "Fabric/State", 0),
    ("gpu.fabric_status", "Fabric/Status", 0),
    ("gpu.ecc_corrected_lifetime", "ECC Errors/Aggregate/.* Correctable", 0),
    ("gpu.ecc_uncorrected_lifetime", "ECC Errors/Aggregate/.* Uncorrectable.*", 0),
    ("gpu.sram_threshold_exceeded", "ECC Errors/Aggregate/SRAM Threshold Exceeded", 0),
    ("gpu.remapped_corrected", "Remapped Rows/Correctable Error", 0),
    ("gpu.remapped_uncorrected", "Remapped Rows/Uncorrectable Error", 0),
    ("gpu.retired_pages", "Retired Pages/.* Bit ECC", 0),
    ("gpu.pcie_replays", "PCI/Replays Since Reset", 5),
    ("gpu.bus_id", "PCI/Bus Id", 0),
    ("gpu.memory", "FB Memory Usage/Total", 1),
    ("gpu.memory_used", "FB Memory Usage/Used", 1),
    ("gpu.bar1", "BAR1 Memory Usage/Total", 0),
    ("gpu.persistence", "Persistence Mode", 0),
    ("gpu.mig", "MIG Mode/Current", 0),
    ("gpu.ecc", "ECC Mode/Current", 0),
    ("gpu.ecc_corrected", "ECC Errors/Volatile/.* Correctable", 0),
    ("gpu.ecc_uncorrected", "ECC Errors/Volatile/.* Uncorrectable.*", 0),
    ("gpu.remap_pending", "Remapped Rows/Pending|Retired Pages/Pending.*", 0),
    ("gpu.remap_failed", "Remapped Rows/Remapping Failure Occurred", 0),
    ("gpu.temperature", "Temperature/GPU Current Temp", 3),
    ("gpu.power", "GPU Power Readings/(Average )?Power Draw", 20),
    ("gpu.power_limit", "GPU Power Readings/Current Power Limit", 0),
    ("gpu.clock_max", "Max Clocks/SM", 0),
    ("gpu.memory_clock_max", "Max Clocks/Memory", 0),
    ("gpu.slowdown", "Clocks Event Reasons/(HW Slowdown|SW Thermal Slowdown)", 0),
    ("gpu.pcie_generation", "PCI/GPU Link Info/PCIe Generation/Current", 0),
    ("gpu.pcie_generation_max", "PCI/GPU Link Info/PCIe Generation/Max", 0),
    ("gpu.pcie_width", "PCI/GPU Link Info/Link Width/Current", 0),
    ("gpu.pcie_width_max", "PCI/GPU Link Info/Link Width/Max", 0),
]
WORDS = {"No": "0", "Yes": "1", "Not Active": "0", "Active": "1"}

REPORTS = [["-q"], ["-q", "-x"], ["nvlink", "-s"], ["nvlink", "-e"], ["topo", "-m"]]
MOVING = {
    "gpu.temperature",
    "gpu.power",
    "gpu.memory_used",
    "gpu.throttle_reasons",
    "gpu.pcie_generation",
    "gpu.pcie_replays",
}
# nvidia-smi rounds these.
ROUNDING = {"gpu.memory": 1.0, "gpu.link_rate": 0.002, "gpu.power_limit": 0.01}
# From Ada on, nvidia-smi prints only a margin for it.
ONLY_LIVE = {"gpu.slowdown_temperature"}
ROUNDS = 9


def output_of(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout


def read_report() -> tuple[dict[str, str], list[dict[str, str]]]:
    """nvidia-smi -q as the system's values and each GPU's, keyed by indentation path."""
    text = output_of("nvidia-smi", "-q")
    system: dict[str, str] = {}
    gpus: list[dict[str, str]] = []
    path: list[str] = []
    for line in filter(str.strip, text.splitlines()):
        key, _, value = (part.strip() for part in line.partition(" : "))
        depth = (len(line) - len(line.lstrip())) // 4
        if line.startswith("GPU "):
            gpus.append({})
        elif depth == 0:
            system[key] = value
        else:
            path = [*path[: depth - 1], key]
            gpus[-1]["/".join(path)] = value
    return system, gpus


def survey(executable: str) -> dict[tuple[str, str], str]:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(executable, folder)
        subprocess.run([copy, "run", "--out", "survey"], cwd=folder, check=False)
        table = next(Path(folder).glob("survey/node/*/metrics.csv")).read_text().splitlines()
    return {(row["metric"], row.get("gpu", "")): row["value"] for row in csv.DictReader(table)}


def agrees(ours: str, theirs: list[str], tolerance: float) -> bool:
    known = [WORDS.get(value, value) for value in theirs if value != "N/A"]
    if not known or ours == "N/A":
        return not known and ours == "N/A"
    if ours.lower().replace("-", " ") == re.sub("[-_]", " ", known[0].lower()) and len(known) == 1:
        return True
    numbers = [re.fullmatch(r"([\d.]+) ?(MiB|C|W|MHz|x)?", value) for value in known]
    if not all(numbers) or not re.fullmatch(r"[\d.]+", ours):
        return False
    return abs(float(ours) - sum(float(number[1]) for number in numbers if number)) <= tolerance


def check_independently(executable: str) -> int:
    """Returns how many values differ, as does the next."""
    ours = survey(executable)
    system, gpus = read_report()
    rows: list[tuple[str, str, list[str], float]] = [
        ("driver.version", "", [system["Driver Version"]], 0),
        ("cuda.version", "", [system["CUDA Version"]], 0),
        ("gpu.count", "", [str(len(gpus))], 0),
    ]
    for index, gpu in enumerate(gpus):
        for metric, pattern, tolerance in FIELDS:
            values = [value for key, value in gpu.items() if re.fullmatch(pattern, key)]
            rows.append((metric, str(index), values, tolerance))
        links = output_of("nvidia-smi", "nvlink", "-s", "-i", str(index))
        if rates := re.findall(r"Link \d+: ([\d.]+) GB/s", links):
            rows.append(("gpu.links_active", str(index), [str(len(rates))], 0))
            rows.append(("gpu.link_rate", str(index), [min(rates, key=float)], 0.002))
    differing = 0
    for metric, where, theirs, slack in rows:
        value = ours.get((metric, where), "absent")
        same = agrees(value, theirs, slack)
        differing += not same
        print(f"{'same' if same else 'DIFFERS':8}{metric:30}{where:3}{value:42}{', '.join(theirs)}")
    print(f"{len(rows) - differing} of {len(rows)} values agree")
    return differing


def parse(executable: str, text: str) -> tuple[list[str], dict[Key, Value]]:
    """Why any run is not ok, and the values of all."""
    argv = [executable, "parse", "--json", "-"]
    result = subprocess.run(argv, input=text, capture_output=True, text=True, check=False)
    runs = [json.loads(line) for line in result.stdout.splitlines()]
    values = {
        (each["metric"], " ".join(f"{key}={value}" for key, value in each["labels"].items())): each[
            "value"
        ]
        for run in runs
        for each in run["measurements"]
    }
    return [run["reason"] for run in runs if run["status"] != "ok"], values


def is_same(metric: str, live: Value, read: Value) -> bool:
    if isinstance(live, int | float) and isinstance(read, int | float):
        return abs(live - read) <= ROUNDING.get(metric, 0)
    return live == read or (metric in ONLY_LIVE and read is None)


def check_readers(executable: str) -> int:
    problems, live = parse(executable, output_of(executable, "probe", "node", "--raw"))
    for words in REPORTS:
        name = " ".join(["nvidia-smi", *words])
        text = output_of("nvidia-smi", *words)
        reasons, read = parse(executable, text)
        shared = sorted(key for key in read.keys() & live.keys() if key[0] not in MOVING)
        differing = [key for key in shared if not is_same(key[0], live[key], read[key])]
        problems += [f"{name}: {reason}" for reason in reasons]
        problems += [
            f"{name}: {' '.join(key)} is {read[key]}, and live {live[key]}" for key in differing
        ]
        # Only nvlink may have nothing to say, on a GPU without links.
        if not read and (words[0] != "nvlink" or re.search(r"Link \d+:", text)):
            problems.append(f"{name}: not recognised")
        valued = sum(read[key] is not None for key in shared)
        print(
            f"{name}: {len(shared) - len(differing)} of {len(shared)} agree ({valued} have a value)"
        )
        if alone := sorted({metric for metric, _ in read.keys() - live.keys()}):
            print(f"    not in the live inventory: {', '.join(alone)}")
    for problem in problems:
        print(f"DIFFERS {problem}")
    return len(problems)


def time_ratio(executable: str) -> float:
    """The two take turns, after a round that warms the driver up."""
    commands = [[executable, "probe", "node", "--raw"], ["nvidia-smi", "-q"]]
    times: list[list[float]] = [[], []]
    for _ in range(1 + ROUNDS):
        for argv, seconds in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - start)
    ours, theirs = (statistics.median(seconds[1:]) for seconds in times)
    print(
        f"probe node --raw takes {ours * 1e3:.0f} ms and nvidia-smi -q {theirs * 1e3:.0f} ms "
        f"(medians of {ROUNDS}): a ratio of {ours / theirs:.2f}"
    )
    return ours / theirs


def main() -> None:
    executable = absolute(sys.argv[1])
    differing = check_independently(executable) + check_readers(executable)
    conclude(
        {
            "all values agree": not differing,
            "no slower than nvidia-smi -q": time_ratio(executable) <= 1,
        }
    )


if __name__ == "__main__":
    main()
