#!/usr/bin/env python3
"""What it costs to reach nodes: over real sshd beside pdsh, and with 1,024 local agents.

Usage: bench/launch.py build-test     (as root; a build with SHAKEDOWN_TESTS=ON)

Needs pdsh and GNU time. The ssh hosts are network namespaces of this machine.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BED = Path(__file__).resolve().parent.parent / "tests/remote/bed/hosts.sh"
HOSTS = 64
LOCAL_AGENTS = 1024
LATER_STEPS = 20
REPEATS = 5
CONTRACT = """\
version: 1
cluster: {{nodes: "{nodes}"}}
gates: [{{id: write, metric: storage.write, each: node, min: 1 GB/s}}]
"""


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    shutil.rmtree(folder / "ev", ignore_errors=True)
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return time.perf_counter() - start, result.stdout


def check_survey(output: str, nodes: int) -> None:
    kernel = next(gate for gate in json.loads(output)["gates"] if gate["id"] == "same-kernel")
    if kernel["results"] != nodes:
        raise SystemExit(f"only {kernel['results']} of {nodes} nodes answered")


def write_steps(folder: Path, count: int) -> None:
    """In each step, every node starts a program and has its output stored as evidence."""
    argv = ["printf", "metric,value,unit\\nstorage.write,2,GB/s\\n"]
    members = [{"node": f"n{i + 1}", "argv": argv, "tool": "csv"} for i in range(HOSTS)]
    steps = [[{"name": f"step {step}", "members": members}] for step in range(count)]
    (folder / "steps.json").write_text(json.dumps(steps))


def over_ssh(build: Path, folder: Path) -> None:
    nodes = f"n[1-{HOSTS}]"
    head = [str(BED), "on", "head", "env", "TMPDIR=/var/tmp", f"SHAPES={folder}/steps.json"]
    run = ["run", "--json", "--launcher", "ssh", "--out", "ev"]
    (folder / "c.yaml").write_text(CONTRACT.format(nodes=nodes))

    def steps(count: int) -> float:
        write_steps(folder, count)
        command = [*head, str(build / "shakedown-shapes"), *run, "--contract", "c.yaml"]
        seconds, output = timed(command, folder)
        if json.loads(output)["verdict"] != "accept":
            raise SystemExit("not every node ran its steps")
        return seconds

    peers, surveys, later = [], [], []
    for _ in range(REPEATS):
        peers.append(timed([*head, "pdsh", "-S", "-R", "ssh", "-w", nodes, "true"], folder)[0])
        seconds, output = timed([*head, str(build / "shakedown"), *run, "--nodes", nodes], folder)
        check_survey(output, HOSTS)
        surveys.append(seconds)
        later.append((steps(1 + LATER_STEPS) - steps(1)) / LATER_STEPS)
    peer, survey, step = (statistics.median(times) for times in (peers, surveys, later))
    print(f"{HOSTS} ssh hosts, pdsh true        {peer:6.3f} s")
    print(f"  connect, copy and inventory  {survey:6.3f} s  {survey / peer:.2f} times pdsh")
    print(f"  each later step              {step:6.3f} s  {peer / step:.1f} times faster")


def local_agents(build: Path, folder: Path) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    run = [str(build / "shakedown"), "run", "--json", "--rehearse", "--out", "ev"]
    nodes = ["--nodes", f"n[1-{LOCAL_AGENTS}]", "--patience", "2m"]
    seconds, output = timed(["time", "-f", "%M", "-o", "peak", *run, *nodes], folder)
    check_survey(output, LOCAL_AGENTS)
    peak_mib = int((folder / "peak").read_text().split()[-1]) / 1024
    print(f"{LOCAL_AGENTS} local agents, 1024 open files: {seconds:.1f} s, {peak_mib:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        os.environ["TESTBED"] = str(folder / "bed")
        subprocess.run([BED, "up", str(HOSTS)], check=True)
        try:
            over_ssh(build, folder)
        finally:
            subprocess.run([BED, "down"], check=True)
        local_agents(build, folder)


if __name__ == "__main__":
    main()
