#!/usr/bin/env python3
"""Survey this machine with a lone copy of the executable, and hold each GPU against nvidia-smi -q.

Usage: bench/against_nvidia_smi.py build/shakedown      (needs a GPU; exits 1 on a difference)
"""

import csv
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Our metric, its path in nvidia-smi's report, and how far a live reading may move between the two.
FIELDS = [
    ("gpu.name", "Product Name", 0),
    ("gpu.uuid", "GPU UUID", 0),
    ("gpu.serial", "Serial Number", 0),
    ("gpu.vbios", "VBIOS Version", 0),
    ("gpu.bus_id", "PCI/Bus Id", 0),
    ("gpu.memory", "FB Memory Usage/Total", 1),
    ("gpu.memory_used", "FB Memory Usage/Used", 1),
    ("gpu.bar1", "BAR1 Memory Usage/Total", 0),
    ("gpu.persistence", "Persistence Mode", 0),
    ("gpu.mig", "MIG Mode/Current", 0),
    ("gpu.ecc", "ECC Mode/Current", 0),
    ("gpu.ecc_corrected", "ECC Errors/Volatile/.* Correctable", 0),
    ("gpu.ecc_uncorrected", "ECC Errors/Volatile/.* Uncorrectable.*", 0),
    ("gpu.remap_pending", "Remapped Rows/Pending", 0),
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


def read_report() -> tuple[dict[str, str], list[dict[str, str]]]:
    """nvidia-smi -q as the system's values and each GPU's, keyed by indentation path."""
    text = subprocess.run(["nvidia-smi", "-q"], capture_output=True, text=True, check=True).stdout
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
        return bool(theirs) and not known and ours == "N/A"
    if ours.lower() == known[0].lower() and len(known) == 1:
        return True
    numbers = [re.fullmatch(r"([\d.]+) ?(MiB|C|W|MHz|x)?", value) for value in known]
    if not all(numbers) or not re.fullmatch(r"[\d.]+", ours):
        return False
    return abs(float(ours) - sum(float(number[1]) for number in numbers if number)) <= tolerance


def main() -> int:
    ours = survey(sys.argv[1])
    system, gpus = read_report()
    rows = [
        ("driver.version", "", [system["Driver Version"]], 0),
        ("cuda.version", "", [system["CUDA Version"]], 0),
        ("gpu.count", "", [str(len(gpus))], 0),
    ]
    for index, gpu in enumerate(gpus):
        for metric, pattern, tolerance in FIELDS:
            values = [value for key, value in gpu.items() if re.fullmatch(pattern, key)]
            rows.append((metric, str(index), values, tolerance))
    differing = 0
    for metric, where, theirs, tolerance in rows:
        value = ours.get((metric, where), "absent")
        same = agrees(value, theirs, tolerance)
        differing += not same
        print(f"{'same' if same else 'DIFFERS':8}{metric:26}{where:3}{value:42}{', '.join(theirs)}")
    print(f"{len(rows) - differing} of {len(rows)} values agree")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
