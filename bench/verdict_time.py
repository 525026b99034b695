#!/usr/bin/env python3
"""The time from the first login to a verdict on phases 1 to 6. It is calculated, not measured.

Usage: bench/verdict_time.py build/shakedown [--nodes 64 1024] [--set NAME=VALUE]

It prices each task that `run --dry-run` plans for a healthy cluster, and times the controller on a
simulated one. No node is contacted. Exits 1 if 64 nodes take an hour or more.
"""

import argparse
import json
import math
import re
import shlex
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import absolute, conclude, measure

TARGET_NODES, TARGET_S, RUNBOOK_S = 64, 3600, 2 * 24 * 3600
PHASES = ["node", "rdma", "intranode", "pairs", "scale", "train"]
GPUS, LEAF = 8, 32
MEASURED_ON_NODES = 64

# The value, its unit, and what it is. docs/time-to-verdict.md has the sources.
Inputs = dict[str, tuple[float, str, str]]
MEASURED: Inputs = {
    "connect": (4.7, "s", "login and copy, for each 64 nodes"),
    "step": (0.155, "s", "starting a step and storing its output, for each 64 nodes"),
    "inventory": (0.038, "s", "for each GPU"),
    "gpu_probe": (5.2, "s", "a GPU probe, beyond its load"),
    "train_step": (0.0605, "s", "gpt2-124m on one H200"),
    "controller": (0.234, "s", "for each node of a cluster larger than the simulated one"),
}
GATED: Inputs = {
    "node_rate": (290, "GB/s", "bus bandwidth in a node"),
    "ring_rate": (300, "GB/s", "across nodes, but for the next three"),
    "tree_rate": (100, "GB/s", "a forced tree"),
    "alltoall_rate": (15, "GB/s", "all-to-all"),
    "sendrecv_rate": (12, "GB/s", "send/receive"),
}
ASSUMED: Inputs = {
    "peer_copies": (20, "s", "gpu-copy on eight GPUs, beyond one"),
    "rdma_start": (3, "s", "a perftest pair's start and end"),
    "nccl_start": (10, "s", "NCCL's start-up in a node"),
    "nccl_doubling": (5, "s", "more, for each doubling of the nodes"),
    "call": (3e-6, "s", "a collective's latency, for each rank"),
    "python": (15, "s", "importing PyTorch, building the model, and exiting"),
    "compile": (90, "s", "torch.compile on a node for the first time"),
    "recompile": (20, "s", "the same from the node's cache"),
    "exposed": (0.03, "s", "more in a step, for an H100 and the all-reduce"),
    "prepare": (5, "s", "making a job's data, but for writing it"),
    "storage_rate": (5, "GB/s", "writing that data"),
    "checkpoint": (5, "s", "a save or a restore"),
    "trace": (15, "s", "profiling, and reading the traces"),
}


@dataclass
class Member:
    """A process of a task, as the dry run prints it."""

    node: str
    words: list[str]
    job: dict[str, Any] = field(default_factory=dict)

    @property
    def probe(self) -> str:
        return self.words[self.words.index("probe") + 1]

    def options(self, name: str) -> list[str]:
        return [word.partition("=")[2] for word in self.words if word.startswith(f"--{name}=")]

    def number(self, name: str) -> int:
        """A time is in ms."""
        return int(self.options(name)[0].removesuffix("ms"))

    def hosts(self) -> list[str]:
        """The nodes that it keeps busy; none if it only follows a leader."""
        if self.options("connect"):
            return []
        named = self.options("hosts")
        return self.job.get("hosts") or (named[0].split(",") if named else [self.node])

    def sweeps(self) -> list[tuple[str, list[int], int]]:
        parts = (sweep.split(":") for sweep in self.options("sweep"))
        return [(op, [*map(int, sizes.split(","))], int(repeats)) for op, sizes, repeats in parts]


Step = tuple[str, list[Member]]


def write_contract(path: Path, nodes: int) -> Path:
    leaves = [
        {"nodes": f"n[{first + 1}-{min(first + LEAF, nodes)}]", "leaf": f"leaf{first // LEAF}"}
        for first in range(0, nodes, LEAF)
    ]
    cluster = {"profile": "h100-sxm-8x400g-ib", "nodes": f"n[1-{nodes}]", "hosts": leaves}
    contract = {"version": 1, "scope": "production", "cluster": cluster}
    path.write_text(json.dumps({**contract, "train": {"storage": "/shared"}}))
    return path


def planned_steps(executable: str, contract: Path) -> list[Step]:
    options = ["--contract", str(contract), "--launcher=ssh", "--approve", "--dry-run"]
    dry = measure([executable, "run", *PHASES, *options], contract.parent)
    steps: list[Step] = []
    for line in (dry.output + dry.errors).splitlines():
        if found := re.match(r"stage (\w+), step \d+:", line):
            steps.append((found[1], []))
        elif found := re.match(r"  on (\w+)(?: \(stress\))?: (.*)", line):
            steps[-1][1].append(Member(found[1], shlex.split(found[2])))
        elif found := re.match(r"    job\.json: (.+)", line):
            steps[-1][1][-1].job = json.loads(found[1])
    if missing := set(PHASES) - {stage for stage, _ in steps}:
        sys.exit(f"the dry run plans nothing for {', '.join(sorted(missing))}")
    return steps


def collective_rows(steps: list[Step]) -> int:
    """For each node of a job: they are most of the evidence."""
    return sum(
        len(member.hosts()) * len(sizes) * repeats
        for _, members in steps
        for member in members
        for _, sizes, repeats in member.sweeps()
    )


def bus_factor(op: str, ranks: int) -> float:
    share = (ranks - 1) / ranks
    return {"all_reduce": 2 * share, "sendrecv": 1, "broadcast": 1}.get(op, share)


def steps_of_life(settings: dict[str, Any], kill: dict[str, int] | None) -> int:
    if kill:
        return int(kill["commits"] * settings["save_every"] + kill["steps"])
    passes = sum(each["steps"] for each in settings.get("passes", []))
    return int(passes or settings.get("more_steps") or settings["steps"])


class Model:
    """Prices the steps of one campaign, in their order."""

    def __init__(self, inputs: dict[str, float], nodes: int) -> None:
        self.inputs = inputs
        self.crowding = max(1, nodes / MEASURED_ON_NODES)
        self.compiled: set[str] = set()
        self.launches, self.launching_s = 0, 0.0

    def nccl_start(self, nodes: int) -> float:
        return self.inputs["nccl_start"] + self.inputs["nccl_doubling"] * math.log2(nodes)

    def collective(self, leader: Member) -> float:
        nodes = len(leader.hosts())
        ranks = nodes * leader.number("ranks")
        seconds = self.nccl_start(nodes)
        row = 1 + leader.number("iterations") + leader.number("checks")
        for op, sizes, repeats in leader.sweeps():
            has_own_rate = op in ("alltoall", "sendrecv")
            across = op if has_own_rate else "tree" if "NCCL_ALGO=tree" in leader.words else "ring"
            rate = 1e9 * self.inputs[f"{across if nodes > 1 else 'node'}_rate"]
            # Those two do not also run in place.
            calls = leader.number("warmup") + repeats * row * (1 if has_own_rate else 2)
            latency = self.inputs["call"] * ranks
            seconds += calls * sum(latency + size * bus_factor(op, ranks) / rate for size in sizes)
        return seconds

    def train(self, job: dict[str, Any]) -> float:
        cost = self.inputs
        seconds = cost["prepare"] + 2 * job["settings"]["tokens"] / 1e9 / cost["storage_rate"]
        for index, life in enumerate(job["lives"]):
            settings, hosts = life["settings"], set(job["hosts"][: life["nodes"]])
            compiling = cost["recompile" if hosts <= self.compiled else "compile"]
            launch = cost["python"] + self.nccl_start(len(hosts)) + compiling
            self.compiled |= hosts
            self.launches += 1
            self.launching_s += launch
            steps = steps_of_life(settings, life.get("kill"))
            saves = steps // settings["save_every"] if settings.get("save_every") else 0
            seconds += launch + steps * (cost["train_step"] + cost["exposed"])
            seconds += (saves + (index > 0)) * cost["checkpoint"]
            seconds += cost["trace"] if settings.get("trace_steps") else 0
        return float(seconds)

    def task(self, leader: Member) -> float:
        cost = self.inputs
        match leader.probe:
            case "node" | "counters" | "rdma-engines":
                return GPUS * cost["inventory"]
            case "gpu-memory" | "gpu-burn":
                return cost["gpu_probe"] + leader.number("duration") / 1000
            case "gpu-copy":
                return cost["gpu_probe"] + cost["peer_copies"]
            case "perftest":
                return cost["rdma_start"] + leader.number("duration") / 1000
            case "collective":
                return self.collective(leader)
            case "train":
                return self.train(leader.job)
        sys.exit(f"the model has no time for the probe {leader.probe}")

    def step(self, stage: str, members: list[Member]) -> float:
        """Tasks on one node take turns; but those of a round of rdma share no port."""
        busy: dict[object, float] = {}
        for number, member in enumerate(members):
            if hosts := member.hosts():
                places: list[object] = [number] if stage == "rdma" else [*hosts]
                end = max(busy.get(place, 0) for place in places) + self.task(member)
                busy |= dict.fromkeys(places, end)
        return max(busy.values()) + self.crowding * self.inputs["step"]


@dataclass
class Controller:
    """The processor time of a simulated campaign: planning, storing, judging and the report."""

    nodes: int
    seconds: float
    rows: int

    def seconds_for(self, nodes: int, steps: list[Step], inputs: dict[str, float]) -> float:
        """The demo's sweeps are short, so all of its time is scaled up to ours."""
        each = self.seconds / self.nodes
        if nodes > self.nodes:
            each = max(each, inputs["controller"])
        return each * nodes * max(1, (collective_rows(steps) / nodes) / (self.rows / self.nodes))


def time_controller(executable: str, nodes: int, folder: Path) -> Controller:
    demo = ["demo", "--healthy", f"--nodes={nodes}", f"--stages={','.join(PHASES)}", "--out=demo"]
    cost = measure([executable, *demo], folder)
    if cost.status:
        sys.exit(f"the healthy demo exited with {cost.status}")
    rows = collective_rows(planned_steps(executable, folder / "demo" / "contract.yaml"))
    print(f"measured now: {cost.cpu_seconds:.1f} s of CPU for {nodes} simulated nodes")
    return Controller(nodes, cost.cpu_seconds, rows)


def calculate(model: Model, steps: list[Step], controller_s: float) -> dict[str, float]:
    parts = {"connect": model.crowding * model.inputs["connect"], **dict.fromkeys(PHASES, 0.0)}
    for stage, members in steps:
        parts[stage] += model.step(stage, members)
    return {**parts, "controller": controller_s}


def show_cluster(
    nodes: int, steps: list[Step], controller: Controller, inputs: dict[str, float]
) -> float:
    """Returns the seconds in all."""
    model, controller_s = Model(inputs, nodes), controller.seconds_for(nodes, steps, inputs)
    parts = calculate(model, steps, controller_s)
    counts, total = Counter(stage for stage, _ in steps), sum(parts.values())
    print(f"\n{nodes} nodes, CALCULATED")
    for name, seconds in parts.items():
        planned = f"  steps: {counts[name]}" if name in counts else ""
        print(f"  {name:11}{seconds:6.0f} s {seconds / total:4.0%}{planned}")
    print(f"  of train, {model.launches} launches take {model.launching_s:.0f} s")
    print(f"  in all {total / 60:.1f} min: 1/{RUNBOOK_S / total:.0f} of a runbook's two days")
    worse = {
        name: inputs[name] * (2 if unit == "s" else 0.5) for name, (_, unit, _) in ASSUMED.items()
    }
    doubled = sum(calculate(Model(inputs | worse, nodes), steps, controller_s).values())
    print(f"  with each assumption twice as bad, {doubled / 60:.1f} min")
    return total


def setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    known = MEASURED | GATED | ASSUMED
    if name not in known:
        raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(known)}")
    if not 0 < float(value) < math.inf:
        raise argparse.ArgumentTypeError(f"{name} must be above zero")
    return name, float(value)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("executable", type=absolute)
    parser.add_argument("--nodes", type=int, nargs="+", default=[TARGET_NODES, 1024])
    parser.add_argument("--simulate", type=int, default=64, help="nodes, to time the controller")
    parser.add_argument("--set", type=setting, action="append", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()
    if min(*args.nodes, args.simulate) < 2:
        parser.error("a cluster has two nodes or more")
    inputs, given, targets = {}, dict(args.set), {}
    for kind, table in [("measured", MEASURED), ("gate", GATED), ("assumed", ASSUMED)]:
        for name, (value, unit, meaning) in table.items():
            inputs[name] = given.get(name, value)
            origin = "given" if name in given else kind
            print(f"{origin:9}{name:14}{inputs[name]:7g} {unit:5}{meaning}")
    with tempfile.TemporaryDirectory() as name:
        controller = time_controller(args.executable, args.simulate, Path(name))
        for nodes in args.nodes:
            steps = planned_steps(args.executable, write_contract(Path(name, "c.yaml"), nodes))
            seconds = show_cluster(nodes, steps, controller, inputs)
            if nodes == TARGET_NODES:
                targets[f"{nodes} nodes in under an hour (calculated)"] = seconds < TARGET_S
    conclude(targets)


if __name__ == "__main__":
    main()
