#!/usr/bin/env python3
"""The inference probe on one core, against a server with known delays on another.

Usage: bench/inference.py build/shakedown [medians] [streams] [overload] [--gap-ms 50]

medians:  first token, between tokens and last token, each to be right within 2 ms.
streams:  2,000 at once, sent within 5 ms of schedule at the 99th percentile. That is taken both by
          the client's own lag and by when the server's kernel received each request.
overload: a client that cannot keep up must say so, and exit 4.

It exits 1 if one is missed. Needs cc, and two idle cores.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import children_cpu_seconds, compile_c, conclude

STREAMS, STREAM_S, LOAD_S = 2000, 10, 30
MEDIAN_GOAL_MS, LAG_GOAL_MS = 2, 5


@dataclass
class Outcome:
    status: int
    output: str
    arrivals: dict[int, int]  # by index, in microseconds since 1970
    cpu_s: float

    def lines(self, kind: str) -> list[dict[str, Any]]:
        every = map(json.loads, self.output.splitlines())
        return [line for line in every if line.get("inference") == kind]


@dataclass
class Rig:
    shakedown: Path
    folder: Path
    gap_ms: float

    def offer(self, first_ms: float, gap_ms: float, flags: str) -> Outcome:
        cores = sorted(os.sched_getaffinity(0))
        delays = [str(round(1000 * delay)) for delay in (first_ms, gap_ms)]
        serve = ["taskset", "-c", str(cores[0]), str(self.folder / "server"), *delays]
        probe = ["taskset", "-c", str(cores[-1]), str(self.shakedown), "probe", "inference"]
        with (
            subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
            open(self.folder / "output", "w") as output,
        ):
            assert server.stdout
            probe += ["--url", f"http://127.0.0.1:{int(server.stdout.readline())}"]
            before = children_cpu_seconds()
            run = subprocess.run([*probe, "--model", "bench", *flags.split()], stdout=output)
            cpu_s = children_cpu_seconds() - before
            stamps = [line.split() for line in server.communicate()[0].splitlines()]
        return Outcome(
            run.returncode,
            (self.folder / "output").read_text(),
            {int(index): int(time) for index, time in stamps},
            cpu_s,
        )

    def record(self) -> dict[str, Any]:
        """What the reader makes of the last output."""
        parse = [str(self.shakedown), "parse", "--json", str(self.folder / "output")]
        record: dict[str, Any] = json.loads(subprocess.run(parse, capture_output=True).stdout)
        return record


def percentile_ms(counts: Counter[int], share: float) -> float:
    left = math.ceil(share * counts.total())
    for time in sorted(counts):
        left -= counts[time]
        if left <= 0:
            return time / 1000
    raise SystemExit("there are no samples")


def show_tail(name: str, times: Iterable[int] | Counter[int]) -> float:
    counts = Counter(times)
    median, tail, most = (percentile_ms(counts, share) for share in (0.5, 0.99, 1))
    print(f"  {name:22} median {median:6.3f} ms, 99th {tail:6.3f} ms, most {most:6.3f} ms")
    return tail


def medians(rig: Rig) -> bool:
    first_ms, gap_ms, tokens = 100, 20, 50
    rig.offer(first_ms, gap_ms, f"--raw --requests 500 --rate 50 --output {tokens}")
    found = {
        each["metric"]: each["value"]
        for each in rig.record()["measurements"]
        if each["labels"].get("percentile") == 50
    }
    known = {"ttft": first_ms, "itl": gap_ms, "latency": first_ms + (tokens - 1) * gap_ms}
    errors = {name: found[f"inference.{name}"] - delay for name, delay in known.items()}
    for name, error in errors.items():
        print(f"  {name:8} known {known[name]:5} ms, off by {error:+.3f} ms")
    return all(abs(error) <= MEDIAN_GOAL_MS for error in errors.values())


def streams(rig: Rig) -> bool:
    rate = round(1.1 * STREAMS / STREAM_S)  # so that chance never takes it below the goal
    tokens = round(1000 * STREAM_S / rig.gap_ms)
    flags = f"--raw --requests {rate * LOAD_S} --rate {rate} --output {tokens}"
    outcome = rig.offer(rig.gap_ms, rig.gap_ms, flags)
    requests, ticks = outcome.lines("request"), outcome.lines("tick")
    epoch = outcome.lines("start")[0]["epoch"]
    held = [tick["open"] for tick in ticks if STREAM_S < tick["t"] // 1000000 < LOAD_S]
    whole = sum(line["ended"] == "finish" and line["chunks"] == tokens for line in requests)
    blind: Counter[int] = Counter()
    for tick in ticks:
        blind.update(dict(tick["blind"]))
    print(f"  {min(held)} to {max(held)} streams, {rate * tokens} chunks/s")
    print(f"  {whole} of {rate * LOAD_S} requests whole; the run is {rig.record()['status']}")
    print(f"  processor time: {1e6 * outcome.cpu_s / blind.total():.1f} us a chunk, with all else")
    lag = show_tail("lag", (line["lag"] for line in requests))
    dues = {line["index"]: epoch + line["due"] for line in requests}
    late = show_tail("arrival after schedule", (t - dues[i] for i, t in outcome.arrivals.items()))
    show_tail("blind", blind)
    return min(held) >= STREAMS and whole == rate * LOAD_S and max(lag, late) <= LAG_GOAL_MS


def overload(rig: Rig) -> bool:
    outcome = rig.offer(1, 1, "--requests 10000 --rate 100000 --output 4")
    said = [line.strip() for line in outcome.output.splitlines() if "bottleneck" in line]
    print(f"  100,000 requests/s: exit {outcome.status}; {said[0] if said else 'no word of it'}")
    return outcome.status == 4 and bool(said)


def main() -> None:
    parts = {part.__name__: part for part in (medians, streams, overload)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--gap-ms", type=float, default=50, help="between a stream's tokens")
    args = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2 or set(args.parts) - set(parts):
        parser.error(f"it needs two cores, and its parts are {', '.join(parts)}")
    targets = {}
    with tempfile.TemporaryDirectory() as name:
        rig = Rig(args.shakedown.resolve(), Path(name), args.gap_ms)
        compile_c("inference_server.c", rig.folder / "server", "-D_GNU_SOURCE")
        for part in args.parts:
            print(part, flush=True)
            targets[part] = parts[part](rig)
    conclude(targets)


if __name__ == "__main__":
    main()
