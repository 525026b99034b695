#!/usr/bin/env python3
"""How well, and at what cost, simulated soaks are judged.

Usage: bench/soak.py build/shakedown seeds [--nodes 4] [--hours 24] [--seeds 200] [--kind KIND]
       bench/soak.py build/shakedown scale [--nodes 1024] [--hours 24]

`seeds` plants each fault alone, and none, in that many soaks. `scale` records one soak with three
faults, and judges its folder; at full size that takes 1 GB under TMPDIR. Each exits 1 on a miss.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Cost, absolute, conclude, measure

sys.path.insert(0, str(ROOT / "tests"))

from planted_soaks import FALSE_ALARM, KINDS, blamed, demo_options, mistake  # noqa: E402

MOST_FALSE_ALARMS = 0.01
MOST_SECONDS, MOST_MIB = 60, 512
SAMPLES_A_NODE_HOUR = 8 * 10 * 60
AT_SCALE = ("soak-decline", "soak-flap", "soak-ecc")


def try_seed(args: argparse.Namespace, kind: str | None, seed: int) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        command = [args.executable, *demo_options(kind, args.nodes, args.hours, seed)]
        result = subprocess.run([*command, "--out", f"{folder}/ev"], capture_output=True, text=True)
        if not result.stdout:
            sys.exit(result.stderr)
        return mistake(json.loads(result.stdout), result.stderr, Path(folder, "ev"))


def seeds(args: argparse.Namespace) -> dict[str, bool]:
    print(f"{args.seeds} soaks of {args.hours} h on {args.nodes} nodes, for each:")
    targets = {}
    for name in args.kind or ["healthy", *KINDS]:
        kind = None if name == "healthy" else name
        wrong = {}
        for seed in range(args.first, args.first + args.seeds):
            if what := try_seed(args, kind, seed):
                wrong[seed] = what
        alarms = sum(not kind or what.startswith(FALSE_ALARM) for what in wrong.values())
        placed = f"{args.seeds - len(wrong) + alarms} found and placed, " if kind else ""
        print(f"{name:15} {placed}{alarms} with a false alarm", flush=True)
        for seed, what in wrong.items():
            print(f"    seed {seed}: {what}", flush=True)
        if kind:
            targets[f"every {name} is placed"] = len(wrong) == alarms
        targets[f"{name}: at most {MOST_FALSE_ALARMS:.0%} of false alarms"] = (
            alarms <= MOST_FALSE_ALARMS * args.seeds
        )
    return targets


def show_cost(title: str, command: list[str], folder: Path) -> Cost:
    cost = measure(command, folder)
    print(f"{title:8}{cost.seconds:7.1f} s, {cost.cpu_seconds:5.1f} s of CPU, {cost.mib:4.0f} MiB")
    return cost


def scale(args: argparse.Namespace) -> dict[str, bool]:
    samples = args.nodes * args.hours * SAMPLES_A_NODE_HOUR
    print(f"{args.hours} h on {args.nodes} nodes: {samples / 1e6:.0f} million samples of GPUs")
    demo = demo_options(AT_SCALE[0], args.nodes, args.hours, args.first)
    demo += [f"--fault={kind}" for kind in AT_SCALE[1:]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        listing = show_cost("demo", [args.executable, *demo, "--out", "ev"], folder).errors
        cost = show_cost("judge", [args.executable, "judge", "--json", "ev"], folder)
        size = sum(path.stat().st_size for path in folder.glob("ev/soak/*/raw/stream.log"))
    planted = {
        (node, f"GPU {number}" if sort == "GPU" else f"mlx5_{number}")
        for node, sort, number in re.findall(r"  (sim\d+)  .*?(GPU|rail) (\d)", listing)
    }
    places = blamed(json.loads(cost.output)) - {(node, None) for node, _ in planted}
    print(f"stream  {size / 1e6:.0f} MB")
    print(f"placed  {len(planted & places)} of {len(planted)} faults")
    print(f"blamed  {len(places - planted)} healthy parts", *list(places - planted)[:5])
    return {
        f"judged in under {MOST_SECONDS} s": cost.seconds < MOST_SECONDS,
        f"under {MOST_MIB} MiB": cost.mib < MOST_MIB,
        "just the faults are placed": places == planted,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Judge simulated soaks.")
    parser.add_argument("executable", type=absolute)
    parser.add_argument("mode", choices=["seeds", "scale"])
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--kind", action="append", choices=["healthy", *KINDS])
    args = parser.parse_args()
    args.nodes = args.nodes or (4 if args.mode == "seeds" else 1024)
    conclude((seeds if args.mode == "seeds" else scale)(args))


if __name__ == "__main__":
    main()
