#!/usr/bin/env python3
"""Time and memory of judging a fleet against its median, from CSV.

Usage: bench/judge.py build/shakedown [--superbench PYTHON]

PYTHON is an interpreter that has SuperBench installed; it then judges the same figures.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from harness import absolute, conclude, measure

METRICS = 200
SLOW_NODES = (7, 500, 1000)
CONTRACT = """\
version: 1
name: bench
cluster: {{nodes: "gpu[00000-{last:05}]"}}
gates: [{{id: fleet, metric: "site.*", each: node, min: 95%, of: fleet-median}}]
"""
SUPERBENCH_RULES = """\
superbench:
  rules:
    fleet:
      function: variance
      criteria: "lambda x:x<-0.05"
      categories: site
      metrics: ["site/.*"]
"""
SUPERBENCH_CALL = (
    "from superbench.analyzer import DataDiagnosis; "
    "DataDiagnosis().run('raw.jsonl', 'rules.yaml', 'baseline.json', 'out', 'json')"
)


def make_fleet(nodes: int) -> list[list[float]]:
    """Figures within 2% of each metric's level, and one 20% under it on each slow node."""
    rng = random.Random(1)
    fleet = [[(100 + m) * rng.uniform(0.98, 1.02) for m in range(METRICS)] for _ in range(nodes)]
    for node in SLOW_NODES:
        fleet[node][node % METRICS] *= 0.8
    return fleet


def run_ours(executable: Path, fleet: list[list[float]], folder: Path) -> tuple[float, float]:
    (folder / "contract.yaml").write_text(CONTRACT.format(last=len(fleet) - 1))
    with open(folder / "fleet.csv", "w") as table:
        table.write("metric,value,unit,node\n")
        for node, figures in enumerate(fleet):
            table.writelines(
                f"site.m{m},{v:.3f},GB/s,gpu{node:05}\n" for m, v in enumerate(figures)
            )
    command = [str(executable), "judge", "--json", "--contract", "contract.yaml", "fleet.csv"]
    cost = measure(command, folder, repeats=7)
    blamed = sorted(
        entry["labels"]["node"] for entry in json.loads(cost.output)["gates"][0]["failures"]
    )
    if blamed != [f"gpu{node:05}" for node in SLOW_NODES]:
        sys.exit(f"Shakedown blamed {blamed}")
    return cost.seconds, cost.mib


def run_superbench(python: str, fleet: list[list[float]], folder: Path) -> tuple[float, float]:
    """It is handed the medians, which Shakedown works out for itself."""
    names = [f"site/m{m}" for m in range(METRICS)]
    medians = [statistics.median(column) for column in zip(*fleet, strict=True)]
    (folder / "rules.yaml").write_text(SUPERBENCH_RULES)
    (folder / "baseline.json").write_text(json.dumps(dict(zip(names, medians, strict=True))))
    with open(folder / "raw.jsonl", "w") as raw:
        for node, figures in enumerate(fleet):
            print(
                json.dumps({"node": f"gpu{node:05}", **dict(zip(names, figures, strict=True))}),
                file=raw,
            )
    (folder / "out").mkdir()
    cost = measure([python, "-c", SUPERBENCH_CALL], folder)
    summary = (folder / "out" / "diagnosis_summary.json").read_text()
    if not all(f"gpu{node:05}" in summary for node in SLOW_NODES):
        sys.exit("SuperBench did not find the slow nodes")
    return cost.seconds, cost.mib


def show(who: str, nodes: int, seconds: float, mib: float, remark: str = "") -> None:
    print(f"{who:11}{nodes:6} nodes x {METRICS}: {seconds:7.3f} s {mib:6.1f} MiB  {remark}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Judge a fleet against its median.")
    parser.add_argument("executable", type=Path)
    parser.add_argument("--superbench", metavar="PYTHON", type=absolute)
    parser.add_argument("--no-tenfold", action="store_true", help="leave out 10,240 nodes")
    args = parser.parse_args()
    targets = {}
    with tempfile.TemporaryDirectory() as name:
        fleet, folder = make_fleet(1024), Path(name)
        seconds, mib = run_ours(args.executable.resolve(), fleet, folder)
        show("Shakedown", 1024, seconds, mib)
        if args.superbench:
            peer_seconds, peer_mib = run_superbench(args.superbench, fleet, folder)
            ratios = f"{peer_seconds / seconds:.0f} x the time, {peer_mib / mib:.1f} x the memory"
            show("SuperBench", 1024, peer_seconds, peer_mib, ratios)
            targets["faster and smaller than SuperBench"] = (
                seconds < peer_seconds and mib < peer_mib
            )
        if not args.no_tenfold:
            tenfold, mib = run_ours(args.executable.resolve(), make_fleet(10240), folder)
            show("Shakedown", 10240, tenfold, mib, f"{tenfold / seconds:.1f} x the time")
    conclude(targets)


if __name__ == "__main__":
    main()
