#!/usr/bin/env python3
"""What it costs to reach nodes: over real sshd beside pdsh, and with 1,024 local agents.

Usage: bench/launch.py build-test [--pdsh PATH]     (as root; a build with SHAKEDOWN_TESTS=ON)

Needs GNU time. The ssh hosts are network namespaces of this machine.
"""

import argparse
import json
import resource
import shutil
import statistics
import tempfile
from pathlib import Path

from harness import BED, Cost, absolute, conclude, measure, ssh_hosts

LATER_STEPS = 20
CONTRACT = """\
version: 1
cluster: {{nodes: "{nodes}"}}
gates: [{{id: write, metric: storage.write, each: node, min: 1 GB/s}}]
"""


def timed(command: list[str], folder: Path) -> Cost:
    shutil.rmtree(folder / "ev", ignore_errors=True)
    return measure(command, folder)


def check_survey(output: str, nodes: int) -> None:
    kernel = next(gate for gate in json.loads(output)["gates"] if gate["id"] == "same-kernel")
    if kernel["results"] != nodes:
        raise SystemExit(f"only {kernel['results']} of {nodes} nodes answered")


def write_steps(folder: Path, hosts: int, count: int) -> None:
    """In each step, every node starts a program and has its output stored as evidence."""
    argv = ["printf", "metric,value,unit\\nstorage.write,2,GB/s\\n"]
    members = [{"node": f"n{i + 1}", "argv": argv, "tool": "csv"} for i in range(hosts)]
    steps = [[{"name": f"step {step}", "members": members}] for step in range(count)]
    (folder / "steps.json").write_text(json.dumps(steps))


def over_ssh(args: argparse.Namespace, folder: Path) -> dict[str, bool]:
    build, nodes = args.build, f"n[1-{args.hosts}]"
    head = [str(BED), "on", "head", "env", "TMPDIR=/var/tmp", f"SHAPES={folder}/steps.json"]
    run = ["run", "--json", "--launcher", "ssh", "--out", "ev"]
    (folder / "c.yaml").write_text(CONTRACT.format(nodes=nodes))

    def steps(count: int) -> float:
        write_steps(folder, args.hosts, count)
        command = [*head, str(build / "shakedown-shapes"), *run, "--contract", "c.yaml"]
        cost = timed(command, folder)
        if json.loads(cost.output)["verdict"] != "accept":
            raise SystemExit("not every node ran its steps")
        return cost.seconds

    peers, surveys, later = [], [], []
    for _ in range(args.repeats):
        if args.pdsh:
            pdsh = [*head, args.pdsh, "-S", "-R", "ssh", "-w", nodes, "true"]
            peers.append(timed(pdsh, folder).seconds)
        cost = timed([*head, str(build / "shakedown"), *run, "--nodes", nodes], folder)
        check_survey(cost.output, args.hosts)
        surveys.append(cost.seconds)
        later.append((steps(1 + LATER_STEPS) - steps(1)) / LATER_STEPS)
    survey, step = statistics.median(surveys), statistics.median(later)
    print(f"{args.hosts} ssh hosts")
    print(f"  connect, copy and inventory  {survey:6.3f} s")
    print(f"  each later step              {step:6.3f} s")
    if not peers:
        return {}
    peer = statistics.median(peers)
    ratios = (
        f"the first is {survey / peer:.2f} times that, and a step {peer / step:.1f} times faster"
    )
    print(f"  pdsh true                    {peer:6.3f} s  {ratios}")
    return {
        "the first step takes at most 2.5 times pdsh's time": survey <= 2.5 * peer,
        "a later step is 20 times faster than pdsh": 20 * step <= peer,
    }


def local_agents(build: Path, count: int, folder: Path) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    run = [str(build / "shakedown"), "run", "--json", "--rehearse", "--out", "ev"]
    cost = timed([*run, "--nodes", f"n[1-{count}]", "--patience", "2m"], folder)
    check_survey(cost.output, count)
    print(f"{count} local agents, 1024 open files: {cost.seconds:.1f} s, {cost.mib:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    parser.add_argument("--pdsh", type=absolute)
    for option, usual in [("hosts", 64), ("agents", 1024), ("repeats", 5)]:
        parser.add_argument(f"--{option}", type=int, default=usual)
    args = parser.parse_args()
    with ssh_hosts(args.hosts) as folder:
        targets = over_ssh(args, folder)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        local_agents(args.build, args.agents, Path(name))
    conclude(targets)


if __name__ == "__main__":
    main()
