"""The collective probe beside nccl-tests, with 2 and 4 ranks on GPU 0 of this machine.

Usage: python3 bench/collective.py SHAKEDOWN NCCL_TESTS_FOLDER [--ranks N ...] [--parts NAME ...]
The folder holds the programs of nccl-tests, built with MPI=1. Both sides load the same NCCL.
The ranks take turns on the GPU and talk over sockets, so the figures say nothing of a fabric.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import conclude

Line = dict[str, Any]
OPS = ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "sendrecv", "broadcast"]
LIMIT_S = 120
MOST_DIFFERENCE = 0.1


@dataclass
class Bench:
    shakedown: str
    folder: Path
    ranks: int
    options: argparse.Namespace
    targets: dict[str, bool]

    def command(self, *args: str) -> list[str]:
        ours = [self.shakedown, "probe", "collective", "--raw", "--share-gpus"]
        return [*ours, f"--ranks={self.ranks}", *args]

    def ours(self, *args: str) -> list[Line]:
        env = {**os.environ, "CUDA_VISIBLE_DEVICES": "0"}
        text = subprocess.run(
            self.command(*args), env=env, capture_output=True, text=True, timeout=LIMIT_S
        ).stdout
        lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
        if having(lines, "fault") or having(lines, "skipped"):
            sys.exit(text)
        return lines

    def theirs(self, library: str, op: str, *args: str) -> list[list[str]]:
        """The rows of its table."""
        env = {
            **os.environ,
            "NCCL_TESTS_DEVICE": "0",
            "NCCL_SOCKET_IFNAME": "lo",
            "LD_LIBRARY_PATH": f"{Path(library).parent}:{os.environ.get('LD_LIBRARY_PATH', '')}",
        }
        posing = 'NCCL_HOSTID=rank-$OMPI_COMM_WORLD_RANK exec "$@"'
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        program = ["sh", "-c", posing, "sh", str(self.folder / f"{op}_perf"), *args]
        result = subprocess.run(
            [*mpirun, "-np", str(self.ranks), *program],
            env=env,
            capture_output=True,
            text=True,
            timeout=LIMIT_S,
        )
        if result.returncode:
            sys.exit(result.stdout + result.stderr)
        return [line.split() for line in result.stdout.splitlines() if " float " in line]

    def say(self, text: str) -> None:
        print(f"{self.ranks} ranks: {text}", flush=True)


def having(lines: list[Line], key: str) -> list[Line]:
    return [line for line in lines if key in line]


def library_of(lines: list[Line]) -> str:
    return str(having(lines, "library_path")[0]["library_path"])


def compare_sweep(bench: Bench) -> None:
    largest, factor, count = bench.options.small, bench.options.factor, bench.options.iterations
    began = time.monotonic()
    sweeps = [f"--sweep={op}:8..{largest}" for op in OPS]
    lines = bench.ours(*sweeps, f"--factor={factor}", "--warmup=1", f"--iterations={count}")
    ours = time.monotonic() - began
    rows = having(lines, "mean_us")
    flags = f"-b 8 -e {largest} -f {factor} -w 1 -n {count}".split()
    began = time.monotonic()
    tables = {op: bench.theirs(library_of(lines), op, *flags) for op in OPS}
    theirs = time.monotonic() - began
    same = {(row["op"], row["size"]) for row in rows} == {
        (op, int(row[0])) for op, table in tables.items() for row in table if int(row[0])
    }
    bench.say(
        f"{len({row['op'] for row in rows})} collectives, {sum(r['checked'] for r in rows)} "
        f"elements checked, {sum(r['wrong'] for r in rows)} wrong; same sizes: {same}"
    )
    peer = {(op, int(row[0])): float(row[5]) for op, table in tables.items() for row in table}
    ratios = [
        row["mean_us"] / peer[row["op"], row["size"]]
        for row in rows
        if same and row["buffers"] == "out-of-place"
    ]
    bench.say(f"the median ratio of the {len(ratios)} times is {statistics.median(ratios):.3f}")
    startup = having(lines, "startup_us")[0]["startup_us"] / 1e6
    bench.say(
        f"sweep {ours:.1f} s (start-up {startup:.1f} s), nccl-tests {theirs:.1f} s: "
        f"{ours / theirs:.2f}"
    )
    bench.targets[f"{bench.ranks} ranks sweep faster than nccl-tests"] = ours < theirs


def compare_large(bench: Bench) -> None:
    """The order of turns on the GPU lasts for one start, so each side starts several times."""
    size, count = bench.options.large, bench.options.iterations
    flags = f"-b {size} -e {size} -w 1 -n {count}".split()
    for op in bench.options.ops:
        ours, theirs, wrong = [], [], 0
        for _ in range(bench.options.starts):
            lines = bench.ours(f"--sweep={op}:{size}", "--warmup=1", f"--iterations={count}")
            (row,) = bench.theirs(library_of(lines), op, *flags)
            ours.append(having(lines, "mean_us")[0]["mean_us"] / 1000)
            theirs.append(float(row[5]) / 1000)
            wrong += sum(line["wrong"] for line in having(lines, "mean_us"))
        # At one size and number of ranks, bus bandwidth is inverse to time.
        bus = float(row[7]) * theirs[-1]
        mine, peer = bus / statistics.median(ours), bus / statistics.median(theirs)
        times = [" ".join(f"{ms:.1f}" for ms in sorted(side)) for side in (ours, theirs)]
        bench.say(
            f"{op} {mine:.3f} GB/s, nccl-tests {peer:.3f}: {mine / peer:.3f} "
            f"(ms: {times[0]}; and {times[1]}); {wrong} wrong"
        )
        target = f"{op} on {bench.ranks} ranks within {MOST_DIFFERENCE:.0%} of nccl-tests"
        bench.targets[target] = abs(mine / peer - 1) <= MOST_DIFFERENCE and not wrong


def signal_last_rank(bench: Bench, number: signal.Signals) -> None:
    command = bench.command("--sweep=all_reduce:1MiB:1000", "--wait=8s")
    lines: list[Line] = []
    began = 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for text in process.stdout or []:
            lines += [json.loads(text)] if text.startswith("{") else []
            if not began and having(lines, "mean_us"):
                os.kill(having(lines, "pid")[-1]["pid"], number)
                began = time.monotonic()
    left = sum(Path(f"/proc/{line['pid']}").exists() for line in having(lines, "pid"))
    named = [(line["fault"], line.get("rank")) for line in having(lines, "fault")]
    bench.say(
        f"{number.name} to rank {bench.ranks - 1}: {named}; ended after "
        f"{time.monotonic() - began:.1f} s, with {left} processes left"
    )


def plant_faults(bench: Bench) -> None:
    for where in ("result", "input"):
        hook = f"--corrupt=1:{where}:12345"
        lines = bench.ours("--sweep=all_reduce:1MiB", "--iterations=1", hook)
        named = {(w["wrong_rank"], w["where"], w["at"]) for w in having(lines, "wrong_rank")}
        bench.say(f"{hook}: {sorted(named)}")
    signal_last_rank(bench, signal.SIGKILL)
    signal_last_rank(bench, signal.SIGSTOP)


def main() -> None:
    parts = {"sweep": compare_sweep, "large": compare_large, "faults": plant_faults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--parts", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--ops", choices=OPS, nargs="+", default=OPS, help="of the large size")
    parser.add_argument("--small", type=int, default=32 << 10, help="the sweep's largest size")
    parser.add_argument("--factor", type=int, default=8)
    parser.add_argument("--large", type=int, default=32 << 20)
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--starts", type=int, default=5)
    options = parser.parse_args()
    targets: dict[str, bool] = {}
    for ranks in options.ranks:
        for part in options.parts:
            parts[part](Bench(options.shakedown, options.folder.resolve(), ranks, options, targets))
    conclude(targets)


if __name__ == "__main__":
    main()
