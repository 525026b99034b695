#!/usr/bin/env python3
"""Time and memory of planning 4,096 nodes and printing the JSON, on a Release build.

Usage: bench/plan.py build/shakedown

Exits 1 if all pairs take 2 s or more.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import conclude, measure

RAILS = 8
LEAF = 32
LIMIT_S = 2.0


def write_topology(path: Path, nodes: int) -> None:
    with open(path, "w") as table:
        table.write("node,rail,leaf,rack\n")
        for node in range(nodes):
            table.writelines(
                f"gpu{node:04},{rail},leaf{rail}-{node // LEAF},rack{node // 4}\n"
                for rail in range(RAILS)
            )


def run(executable: Path, nodes: int, coverage: str, folder: Path) -> tuple[float, int]:
    """Seconds, and the pairs that were printed."""
    command = [str(executable), "plan", "--json", "--nodes", f"gpu[0000-{nodes - 1}]"]
    command += ["--rails", str(RAILS), "--coverage", coverage, "--topology", "rails.csv"]
    cost = measure(command, folder, repeats=5)
    rounds, pairs = cost.output.count('[["gpu'), cost.output.count('","gpu')
    print(
        f"{coverage:10}{rounds:5} rounds {pairs:8} pairs {len(cost.output) / 1e6:6.1f} MB: "
        f"{cost.seconds:6.3f} s {cost.mib:5.1f} MiB"
    )
    return cost.seconds, pairs


def main() -> None:
    parser = argparse.ArgumentParser(description="Plan the pairs of 4,096 nodes.")
    parser.add_argument("executable", type=Path)
    parser.add_argument("--nodes", type=int, default=4096)
    args = parser.parse_args()
    executable, nodes = args.executable.resolve(), args.nodes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_topology(folder / "rails.csv", nodes)
        run(executable, nodes, "smoke", folder)
        run(executable, nodes, "topology", folder)
        seconds, pairs = run(executable, nodes, "all-pairs", folder)
    if pairs != nodes * (nodes - 1) // 2:
        sys.exit(f"all-pairs printed {pairs} pairs")
    conclude({f"all pairs in under {LIMIT_S:g} s": seconds < LIMIT_S})


if __name__ == "__main__":
    main()
