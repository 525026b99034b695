"""What the benchmarks share: paths, timing, the probes' results, and the word on targets."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

Run = dict[str, Any]
BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
BED = ROOT / "tests/remote/bed/hosts.sh"
# bench/run tells a missed target from a failure by a line that begins so.
MISSED = "target MISSED: "


def absolute(path: str) -> str:
    """For an argument that names a program. Links stay: a venv's Python is one."""
    return str(Path(path).absolute())


def conclude(targets: dict[str, bool]) -> NoReturn:
    """Says of each target whether it is met, and exits 1 unless all are."""
    for target, is_met in targets.items():
        print(f"target met: {target}" if is_met else MISSED + target)
    sys.exit(not all(targets.values()))


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float
    status: int
    output: str
    errors: str


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Sequence[str | Path], folder: Path, repeats: int = 1) -> Cost:
    """Median times, the highest peak, and the last output. A failure with none ends us.

    GNU time keeps our own memory out of the peak, and a file our reading out of the times.
    """
    seconds, cpu_seconds, peak_kib = [], [], 0
    with tempfile.TemporaryDirectory() as scratch:
        peak, output = Path(scratch, "peak"), Path(scratch, "output")
        timed: list[str | Path] = ["time", "-f", "%M", "-o", peak, *command]
        for _ in range(repeats):
            with open(output, "wb") as out:
                began, cpu_before = time.perf_counter(), children_cpu_seconds()
                result = subprocess.run(timed, cwd=folder, stdout=out, stderr=subprocess.PIPE)
                seconds.append(time.perf_counter() - began)
            cpu_seconds.append(children_cpu_seconds() - cpu_before)
            peak_kib = max(peak_kib, int(peak.read_text().split()[-1]))
            errors = result.stderr.decode(errors="replace")
            if result.returncode and not output.stat().st_size:
                sys.exit(f"{command[0]} exited with {result.returncode}: {errors}")
        wall, cpu = statistics.median(seconds), statistics.median(cpu_seconds)
        return Cost(wall, cpu, peak_kib / 1024, result.returncode, output.read_text(), errors)


@contextmanager
def ssh_hosts(count: int) -> Iterator[Path]:
    """`head` and n1 to nCOUNT, in network namespaces, with a folder that they all see."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.environ["TESTBED"] = f"{name}/bed"
        try:
            subprocess.run([BED, "up", str(count)], check=True)
            yield Path(name)
        finally:
            subprocess.run([BED, "down"], check=True)


def compile_c(source: str, program: Path, *flags: str) -> None:
    subprocess.run(["cc", "-O2", *flags, "-o", program, BENCH / source], check=True)


def probe(shakedown: str, *args: str) -> Run:
    result = subprocess.run([shakedown, "probe", "--json", *args], capture_output=True, text=True)
    if not result.stdout:
        sys.exit(f"probe {args[0]} exited with {result.returncode}: {result.stderr}")
    run: Run = json.loads(result.stdout)
    return run


def gpu_value(run: Run, metric: str, **labels: str) -> float:
    """Of GPU 0."""
    for each in run["measurements"]:
        if each["metric"] == metric and {"gpu": 0, **labels}.items() <= each["labels"].items():
            return float(each["value"])
    sys.exit(f"no {metric} {labels} in a run that is {run.get('status')}: {run.get('reason')}")
