#!/usr/bin/env python3
"""The storage stage on three ssh hosts: with our probe, and with the real IOR and mdtest.

Usage: bench/against_ior.py build/shakedown FOLDER_OF_IOR_AND_MDTEST     (as root)

The hosts are network namespaces of this machine, and share a folder of /tmp.
"""

import argparse
import json
import os
import statistics
from pathlib import Path
from typing import Any

from harness import BED, absolute, conclude, measure, ssh_hosts

HOSTS = 3
GATES: list[dict[str, Any]] = [
    {"id": "write", "metric": "storage.write", "min": "1 B/s"},
    {"id": "read", "metric": "storage.gpu_read", "min": "1 B/s"},
    {
        "id": "create",
        "metric": "storage.metadata_rate",
        "where": {"op": "create", "folder": "private"},
        "min": "1 ops/s",
    },
]
MPI = "--mca btl_tcp_if_include 10.77.0.0/24 --mca pml ob1 --mca btl tcp,self"
MPI += " --mca mpi_yield_when_idle 1"


def contract(args: argparse.Namespace, path: Path, is_peer: bool) -> dict[str, Any]:
    sizes = {"size": f"{args.mib} MiB", "block": "1 MiB", "threads": 1}
    storage = {
        "path": str(path),
        "paths": ["write", "read", "metadata"],
        "write": sizes,
        "read": {**sizes, "file": f"{args.mib} MiB", "duration": "0 s"},
        "metadata": {"files": 1000, "threads": 1, **({"engine": "mdtest"} if is_peer else {})},
        **({"engine": "ior"} if is_peer else {}),
    }
    return {
        "version": 1,
        "cluster": {"nodes": f"n[1-{HOSTS}]", "gpus_per_node": 1},
        "stages": ["storage"],
        "site": {"env": {"PATH": f"{args.ior}:{os.environ['PATH']}"}},
        "collectives": {"options": MPI.split()},
        "storage": storage,
        "gates": GATES,
    }


def rates(args: argparse.Namespace, folder: Path, is_peer: bool) -> dict[str, float] | None:
    """By gate; None if one has not passed."""
    (folder / "data").mkdir(parents=True)
    (folder / "c.yaml").write_text(json.dumps(contract(args, folder / "data", is_peer)))
    command = [str(BED), "on", "head", "env", "TMPDIR=/var/tmp", args.shakedown, "run", "--json"]
    command += ["--launcher=ssh", "--contract=c.yaml", "--out=ev", "--approve"]
    gates = {gate["id"]: gate for gate in json.loads(measure(command, folder).output)["gates"]}
    wanted = [gates[gate["id"]] for gate in GATES]
    if unmet := [gate for gate in wanted if gate["state"] != "pass"]:
        print(json.dumps(unmet[0], indent=1))
        return None
    return {gate["id"]: gate["worst"]["value"] for gate in wanted}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown", type=absolute)
    parser.add_argument("ior", type=absolute)
    parser.add_argument("--mib", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with ssh_hosts(HOSTS) as folder:
        turns = [rates(args, folder / str(i), i % 2 == 1) for i in range(2 * args.rounds)]
    passed = [turn for turn in turns if turn]
    for name in passed[0] if passed == turns else []:
        ours, theirs = (statistics.median(turn[name] for turn in passed[i::2]) for i in (0, 1))
        print(f"{name:7} ours {ours:9.4g}  the peer's {theirs:9.4g}  {ours / theirs:.2f}")
    conclude({"every gate passes with either engine": passed == turns})


if __name__ == "__main__":
    main()
