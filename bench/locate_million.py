#!/usr/bin/env python3
"""Time and memory of locating three faults in a million measurements, from CSV.

Usage: bench/locate_million.py build/shakedown
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
from pathlib import Path

from harness import absolute, measure

RAILS, PER_LEAF = 8, 16
FAULTS = {("port", "gpu007", None, 3), ("uplink", None, "leaf5-r1", None), ("rail", None, None, 6)}


def rate(a: int, b: int, rail: int) -> float:
    if rail == 3 and 7 in (a, b):
        return 195
    if rail == 1 and (a // PER_LEAF == 5) != (b // PER_LEAF == 5):
        return 280
    return 320 if rail == 6 else 390


def write_files(folder: Path, nodes: int) -> None:
    rng = random.Random(1)
    with open(folder / "leaves.csv", "w") as table:
        table.write("node,rail,leaf\n")
        table.writelines(
            f"gpu{node:03},{rail},leaf{node // PER_LEAF}-r{rail}\n"
            for node, rail in itertools.product(range(nodes), range(RAILS))
        )
    with open(folder / "pairs.csv", "w") as table:
        table.write("metric,value,unit,node,rail,peer,peer_rail\n")
        table.writelines(
            f"rdma.bandwidth,{rate(a, b, rail) * rng.gauss(1, 0.015):.2f},Gb/s,"
            f"gpu{a:03},{rail},gpu{b:03},{rail}\n"
            for a, b in itertools.combinations(range(nodes), 2)
            for rail in range(RAILS)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Locate faults in a million measurements.")
    parser.add_argument("executable", type=absolute)
    parser.add_argument("--nodes", type=int, default=512, help="96 or more")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), args.nodes)
        command = [args.executable, "locate", "--json", "--topology", "leaves.csv", "pairs.csv"]
        cost = measure(command, Path(name), repeats=5)
    result = json.loads(cost.output)
    named = {tuple(map(each.get, ("kind", "node", "leaf", "rail"))) for each in result["suspects"]}
    if named != FAULTS:
        sys.exit(f"Shakedown named {named}")
    print(f"{result['measurements']} measurements: {cost.seconds:.2f} s, {cost.mib:.0f} MiB")


if __name__ == "__main__":
    main()
