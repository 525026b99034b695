#!/usr/bin/env python3
"""What a round of the rdma stage costs on 64 local agents, beside its tests' own processes.

Usage: bench/rounds.py build/shakedown

A stand-in for perftest meets its peer and reports at once, so all the time is overhead. Needs cc.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from harness import compile_c, measure

REPEATS = 3
CONTRACT = """\
version: 1
site: {{env: {{PATH: "{folder}", STAMPS: "{folder}/stamps"}}}}
cluster:
  nodes: "n[1-{nodes}]"
  rails: 1
  nic: {{devices: mlx5_0}}
  fabric: {{type: infiniband, coverage: all-pairs}}
gates: [{{id: write, metric: rdma.bandwidth, each: pair, min: 1 Gb/s}}]
"""


def time_rounds(executable: Path, nodes: int, folder: Path) -> tuple[float, float]:
    """Seconds a round: on the clock, and of processor time in all processes."""
    shutil.rmtree(folder / "ev", ignore_errors=True)
    (folder / "stamps").unlink(missing_ok=True)
    run = [str(executable), "run", "--json", "--rehearse", "--out", "ev", "--contract", "c.yaml"]
    cost = measure(run, folder)
    if json.loads(cost.output)["verdict"] != "accept":
        raise SystemExit("not every pair was tested")
    starts = sorted(map(float, (folder / "stamps").read_text().split()))[:: nodes // 2]
    return (starts[-1] - starts[0]) / (len(starts) - 1), cost.cpu_seconds / len(starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path)
    parser.add_argument("--nodes", type=int, default=64, help="an even number, from 4")
    args = parser.parse_args()
    executable, nodes = args.executable.resolve(), args.nodes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_c("instant_perftest.c", folder / "ib_write_bw", "-static")
        (folder / "ib_write_lat").symlink_to("ib_write_bw")
        (folder / "c.yaml").write_text(CONTRACT.format(folder=folder, nodes=nodes))
        runs = [time_rounds(executable, nodes, folder) for _ in range(REPEATS)]
    wall, busy = (statistics.median(figures) for figures in zip(*runs, strict=True))
    print(f"{nodes} local agents, {nodes // 2} pairs a round: {1000 * wall:.0f} ms a round")
    print(f"  processor time of each node and round: {1000 * busy / nodes:.1f} ms at most")


if __name__ == "__main__":
    main()
