"""The sampler beside nvidia-smi, and what it costs a burn, on GPU 0 of this machine.

Usage: python3 bench/telemetry.py SHAKEDOWN [--seconds N]
It takes about two minutes, and exits with 1 if a column disagrees or the cost is 1% or more.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from datetime import datetime

from harness import absolute, conclude, gpu_value, probe

Sample = tuple[float, dict[str, float | None]]

# nvidia-smi's name for each column, and the median difference that still agrees.
FIELDS = {
    "clock": ("clocks.sm", 45),
    "memory_clock": ("clocks.mem", 0),
    "temperature": ("temperature.gpu", 1),
    "memory_temperature": ("temperature.memory", 1),
    "power": ("power.draw", 10),
    "throttle": ("clocks_throttle_reasons.active", 0),
    "busy": ("utilization.gpu", 2),
    "memory": ("memory.used", 1),
    "ecc_corrected": ("ecc.errors.corrected.volatile.total", 0),
    "ecc_uncorrected": ("ecc.errors.uncorrected.volatile.total", 0),
}
SMI = ["nvidia-smi", "-i", "0"]
PLAIN = "--format=csv,noheader,nounits"
SAME_MOMENT_S = 0.25
BUDGET_S = 135
ROUNDS = 4


def number(text: str) -> float | None:
    text = text.strip()
    try:
        return float(int(text, 16)) if text.startswith("0x") else float(text)
    except ValueError:
        return None


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)


class Sampler:
    """`probe telemetry` at 1 s, with the time at which each row of GPU 0 came."""

    def __init__(self, shakedown: str) -> None:
        command = [shakedown, "probe", "telemetry", "--raw", "--interval=1s"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.samples: list[Sample] = []
        self.others: list[str] = []
        self.ready = threading.Event()
        self.began = time.monotonic()
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()
        self.ready.wait(35)
        self.startup = time.monotonic() - self.began

    def read(self) -> None:
        assert self.process.stdout
        columns = json.loads(self.process.stdout.readline())["columns"]["g"]
        for line in self.process.stdout:
            words = line.split()
            if words[0] == "g" and words[2] == "0":
                values = dict(zip(columns, map(number, words[3:]), strict=True))
                self.samples.append((time.time(), values))
            elif words[0] == "ready":
                self.ready.set()
            elif line.startswith("{"):
                self.others.append(line.strip())

    def stop(self) -> float:
        """Returns its CPU time, start-up included, in percent of one core."""
        self.process.terminate()
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        self.reader.join()
        return 100 * (usage.ru_utime + usage.ru_stime) / (time.monotonic() - self.began)


def burn(shakedown: str, seconds: float) -> float:
    return gpu_value(probe(shakedown, "gpu-burn", f"--duration={seconds}s"), "burn.rate")


def parse_smi(text: str, columns: list[str]) -> list[Sample]:
    samples = []
    for line in text.splitlines(keepends=True):
        stamp, *cells = line.split(",")
        if len(cells) == len(columns) and line.endswith("\n"):
            at = datetime.strptime(stamp.strip(), "%Y/%m/%d %H:%M:%S.%f").astimezone()
            samples.append((at.timestamp(), dict(zip(columns, map(number, cells), strict=True))))
    return samples


def compare_column(column: str, pairs: list[tuple[Sample, Sample]]) -> bool:
    values = [(ours[1][column], theirs[1].get(column)) for ours, theirs in pairs]
    both = [(a, b) for a, b in values if a is not None and b is not None]
    lacking = sum(a is None and b is not None for a, b in values)
    if not both:
        print(f"  {column:19} not compared; only nvidia-smi has it in {lacking} samples")
        return lacking == 0
    gaps = [abs(a - b) for a, b in both]
    agrees = statistics.median(gaps) <= FIELDS[column][1] and lacking == 0
    ours, theirs = (statistics.median(side) for side in zip(*both, strict=True))
    print(
        f"  {column:19} median {ours:g} against {theirs:g}; difference median "
        f"{statistics.median(gaps):.3g}, most {max(gaps):.3g}{'' if agrees else '  DISAGREES'}"
    )
    return agrees


def show_links(ours: float | None) -> None:
    """--query-gpu has no such field."""
    pcie = re.findall(r"Replays Since Reset\s*: (\d+)", run(*SMI, "-q").stdout)
    text = run("nvidia-smi", "nvlink", "-e", "-i", "0").stdout
    links = re.findall(r"(?:Replay|Recovery) Errors\s*: (\d+)", text)
    print(
        f"  {'link_errors':19} last {ours} against {sum(map(int, pcie + links))}, "
        f"from {len(pcie)} counters of PCIe and {len(links)} of NVLink"
    )


def compare_columns(shakedown: str, seconds: float) -> bool:
    columns = [
        column
        for column, (field, _) in FIELDS.items()
        if run(*SMI, f"--query-gpu={field}", PLAIN).returncode == 0
    ]
    query = ",".join(["--query-gpu=timestamp", *(FIELDS[column][0] for column in columns)])
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen([*SMI, query, PLAIN, "-lms", "100"], stdout=log) as watcher:
            sampler = Sampler(shakedown)
            try:
                burn(shakedown, seconds)
            finally:
                watcher.terminate()
                sampler.stop()
        log.seek(0)
        theirs = parse_smi(log.read(), columns)
    print(f"ready after {sampler.startup:.2f} s; exit status {sampler.process.returncode}")
    print(*sampler.others[:20], sep="\n")
    pairs = [
        (ours, nearest)
        for ours in sampler.samples
        for _, nearest in sorted(
            ((abs(each[0] - ours[0]), each) for each in theirs), key=lambda pair: pair[0]
        )[:1]
        if abs(nearest[0] - ours[0]) <= SAME_MOMENT_S
    ]
    print(f"{len(pairs)} of {len(sampler.samples)} samples have one of nvidia-smi's beside them")
    results = [compare_column(column, pairs) for column in FIELDS]
    show_links(sampler.samples[-1][1]["link_errors"] if sampler.samples else None)
    return bool(pairs) and all(results)


def compare_rates(shakedown: str, seconds: float, deadline: float) -> bool:
    """The order changes each round, so that a GPU that is still warming favours neither."""
    rates: dict[bool, list[float]] = {False: [], True: []}
    shares, longest = [], 0.0
    for turn in range(ROUNDS):
        began = time.monotonic()
        if turn and began + longest > deadline:
            break
        for is_watched in (turn % 2 == 0, turn % 2 == 1):
            sampler = Sampler(shakedown) if is_watched else None
            try:
                rates[is_watched].append(burn(shakedown, seconds))
            finally:
                shares += [sampler.stop()] if sampler else []
        longest = max(longest, time.monotonic() - began)
    for is_watched, name in ((False, "alone"), (True, "sampled")):
        print(f"burn {name}: {' '.join(f'{rate:.1f}' for rate in rates[is_watched])} TFLOP/s")
    cost = 100 * (1 - statistics.mean(rates[True]) / statistics.mean(rates[False]))
    print(f"the sampler costs {cost:.2f}%, and takes {statistics.median(shares):.1f}% of a core")
    return cost < 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown", type=absolute)
    parser.add_argument("--seconds", type=float, default=8, help="of each burn that is compared")
    args = parser.parse_args()
    deadline = time.monotonic() + BUDGET_S
    print(run(*SMI, "--query-gpu=name,driver_version", PLAIN).stdout.strip(), flush=True)
    agrees = compare_columns(args.shakedown, 3 * args.seconds)
    sys.stdout.flush()
    is_cheap = compare_rates(args.shakedown, args.seconds, deadline)
    conclude({"all columns agree": agrees, "it costs a burn under 1%": is_cheap})


if __name__ == "__main__":
    main()
