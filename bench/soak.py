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

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from planted_soaks import KINDS, blamed, demo_options, mistake  # noqa: E402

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


def seeds(args: argparse.Namespace) -> bool:
    print(f"{args.seeds} soaks of {args.hours} h on {args.nodes} nodes, for each:")
    is_met = True
    for name in args.kind or ["healthy", *KINDS]:
        kind = None if name == "healthy" else name
        wrong = {}
        for seed in range(args.first, args.first + args.seeds):
            if what := try_seed(args, kind, seed):
                wrong[seed] = what
        outcome = "found and placed" if kind else "accepted"
        print(f"{name:15}{args.seeds - len(wrong):5} {outcome}", flush=True)
        for seed, what in wrong.items():
            print(f"    seed {seed}: {what}", flush=True)
        is_met &= len(wrong) <= (0 if kind else MOST_FALSE_ALARMS * args.seeds)
    return is_met


def measure(title: str, command: list[str], folder: Path) -> tuple[float, float, str, str]:
    """Seconds, peak MiB and both outputs. GNU time keeps our own memory out of the peak."""
    timed = ["time", "-f", "%e %U %S %M", "-o", "cost", *command]
    result = subprocess.run(timed, cwd=folder, capture_output=True, text=True)
    if not result.stdout:
        sys.exit(result.stderr)
    wall, user, system, kib = map(float, (folder / "cost").read_text().split()[-4:])
    print(f"{title:8}{wall:7.1f} s, {user + system:5.1f} s of CPU, {kib / 1024:4.0f} MiB")
    return wall, kib / 1024, result.stdout, result.stderr


def scale(args: argparse.Namespace) -> bool:
    samples = args.nodes * args.hours * SAMPLES_A_NODE_HOUR
    print(f"{args.hours} h on {args.nodes} nodes: {samples / 1e6:.0f} million samples of GPUs")
    demo = demo_options(AT_SCALE[0], args.nodes, args.hours, args.first)
    demo += [f"--fault={kind}" for kind in AT_SCALE[1:]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        *_, listing = measure("demo", [args.executable, *demo, "--out", "ev"], folder)
        seconds, mib, output, _ = measure(
            "judge", [args.executable, "judge", "--json", "ev"], folder
        )
        size = sum(path.stat().st_size for path in folder.glob("ev/soak/*/raw/stream.log"))
    planted = {
        (node, f"GPU {number}" if sort == "GPU" else f"mlx5_{number}")
        for node, sort, number in re.findall(r"  (sim\d+)  .*?(GPU|rail) (\d)", listing)
    }
    places = blamed(json.loads(output)) - {(node, None) for node, _ in planted}
    print(f"stream  {size / 1e6:.0f} MB")
    print(f"placed  {len(planted & places)} of {len(planted)} faults")
    print(f"blamed  {len(places - planted)} healthy parts", *list(places - planted)[:5])
    return seconds < MOST_SECONDS and mib < MOST_MIB and places == planted


def main() -> None:
    parser = argparse.ArgumentParser(description="Judge simulated soaks.")
    parser.add_argument("executable", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("mode", choices=["seeds", "scale"])
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--kind", action="append", choices=["healthy", *KINDS])
    args = parser.parse_args()
    args.nodes = args.nodes or (4 if args.mode == "seeds" else 1024)
    sys.exit(0 if (seeds if args.mode == "seeds" else scale)(args) else 1)


if __name__ == "__main__":
    main()
