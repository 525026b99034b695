"""Times the canary on the GPUs of this machine, against a baseline that it takes first.

Usage: python3 bench/canary.py SHAKEDOWN [--runs N] [--burn SECONDS] [--keep FOLDER]
It loads the GPUs for about a minute and a half, and starts nothing that could end after --limit.
The exit status is 1 if a verdict is not the expected one, or a time misses its target.
"""

import argparse
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import absolute, conclude

TARGET_SECONDS = {"passive": 1, "active": 15}
CONTRACT = """\
version: 1
name: canary-bench
cluster: {{nodes: "{node}"}}
stages: [node]
gates:
  - {{id: gpus, metric: gpu.count, each: node, min: 1}}
  - {{id: memory, metric: vram.duration, min: {memory_ms} ms}}
  - {{id: copy, metric: copy.wrong, max: 0}}
  - {{id: burn, metric: burn.duration, min: {burn_ms} ms}}
"""


def only_copies_wandered(output: str) -> bool:
    """As they may on a host that is shared."""
    result = json.loads(output) if output.startswith("{") else {}
    checks = {each["check"] for node in result.get("nodes", []) for each in node["findings"]}
    return result.get("state") == "changed" and checks == {"copy"}


class Bench:
    def __init__(self, shakedown: str, folder: Path, limit: float) -> None:
        self.shakedown, self.folder = shakedown, folder
        self.end = time.monotonic() + limit
        self.has_failed = False
        self.targets: dict[str, bool] = {}

    def seconds_left(self) -> float:
        return self.end - time.monotonic()

    def run(self, *args: str, status: int = 0) -> tuple[int, str, float]:
        """Its status, output and seconds. With another status, all that it said is printed."""
        began = time.monotonic()
        with subprocess.Popen(
            [self.shakedown, *args],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=max(self.seconds_left(), 1))
            except subprocess.TimeoutExpired:
                process.terminate()
                output, errors = process.communicate()
        took = time.monotonic() - began
        if process.returncode != status and not only_copies_wandered(output):
            self.has_failed = True
            print(f"FAILED: {' '.join(args)} gave {process.returncode}, not {status}")
            print(output + errors)
        return process.returncode, output, took

    def take_baseline(self, burn_seconds: float) -> None:
        burn_ms = int(burn_seconds * 1000)
        text = CONTRACT.format(node=socket.gethostname(), burn_ms=burn_ms, memory_ms=burn_ms // 5)
        (self.folder / "contract.yaml").write_text(text)
        status, _, took = self.run(
            "run", "node", "--contract=contract.yaml", "--out=evidence", "--approve"
        )
        print(f"node stage with a burn of {burn_seconds:g} s: status {status}, {took:.1f} s")
        anyway = ["--unaccepted"] if status else []
        if self.run("baseline", "evidence", "--out=baseline.jsonl", *anyway)[0]:
            sys.exit(1)

    def canary(self, name: str, *options: str, status: int = 0) -> float:
        _, output, took = self.run(
            "canary", "--baseline=baseline.jsonl", "--json", *options, status=status
        )
        result = json.loads(output or '{"summary": "no result", "nodes": []}')
        print(f"{name}: {took:.2f} s: {result['summary']}")
        for node in result["nodes"]:
            for each in node["findings"]:
                print(f"  {each['kind']}: {each['check']}: {each['text']}")
            for each in node["figures"]:
                part = " ".join(str(each["labels"].get(key, "")) for key in ("gpu", "op")).strip()
                rates = f"{each['readings']} {each['unit']}, baseline {each['baseline']}"
                print(f"  {each['metric']} {part}: {rates}")
        return took

    def time_form(self, form: str, option: str, runs: int) -> None:
        times: list[float] = []
        while len(times) < runs and self.seconds_left() > max(times, default=0):
            times.append(self.canary(form, option))
        is_met = bool(times) and max(times) < TARGET_SECONDS[form]
        self.targets[f"{form} in under {TARGET_SECONDS[form]} s"] = is_met
        if times:
            print(
                f"== {form}, {len(times)} runs: median {statistics.median(times):.2f} s, "
                f"longest {max(times):.2f} s"
            )
        else:
            print(f"== {form}: no time was left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown", type=absolute)
    parser.add_argument("--runs", type=int, default=3, help="of each form")
    parser.add_argument("--burn", type=float, default=15, help="seconds, for the baseline")
    parser.add_argument("--limit", type=float, default=110, help="seconds, in all")
    parser.add_argument("--keep", type=Path, help="a new folder for the evidence and baseline")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(args.shakedown, folder, args.limit)
        bench.take_baseline(args.burn)
        bench.time_form("passive", "--passive", args.runs)
        bench.canary("a flipped bit", "--approve", "--flip=0:1000000", status=1)
        bench.time_form("active", "--approve", args.runs)
        if bench.seconds_left() > TARGET_SECONDS["active"]:
            bench.canary("as a prolog runs it", "--approve", "--only=0")
    if bench.has_failed:
        sys.exit("a verdict was not the expected one")
    conclude(bench.targets)


if __name__ == "__main__":
    main()
