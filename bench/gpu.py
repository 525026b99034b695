"""The GPU probes beside their peers, in one run on GPU 0 of this machine.

Usage: python3 bench/gpu.py SHAKEDOWN [--gpu-burn PATH] [--nvbandwidth PATH] [--seconds N]
The peers are executables that are already built. It takes about four minutes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import Run, absolute, conclude, gpu_value, probe

Ratios = dict[str, float]
LEAST_RATIO = 0.9
ROUNDS = 3
FLIPPED_BITS = {"gpu-burn": 32 * (8192 * 5000 + 1234) + 3, "gpu-memory": 8 * 50_000_000_000 + 5}


def sound(run: Run) -> Run:
    if run["status"] != "ok":
        sys.exit(f"{run['format']} is {run['status']}: {run.get('reason')}")
    return run


def loaded_watts(command: list[str], folder: Path) -> float:
    """The median power while a command loads the GPU, by nvidia-smi for both sides."""
    query = "--query-gpu=power.draw,utilization.gpu"
    watch = ["nvidia-smi", "-i", "0", query, "--format=csv,noheader,nounits", "-lms", "250"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        watcher.terminate()
        rows = [line.split(",") for line in watcher.communicate()[0].splitlines()]
    return statistics.median(float(row[0]) for row in rows if len(row) == 2 and float(row[1]) > 90)


def compare_checking(shakedown: str, duration: str) -> Ratios:
    checked, unchecked = [], []
    for _ in range(ROUNDS):
        unchecked.append(
            gpu_value(probe(shakedown, "gpu-burn", duration, "--unchecked"), "burn.rate")
        )
        checked.append(gpu_value(sound(probe(shakedown, "gpu-burn", duration)), "burn.rate"))
    ours, theirs = statistics.median(checked), statistics.median(unchecked)
    print(f"BF16 checked {ours:.0f}, unchecked {theirs:.0f} TFLOP/s: {ours / theirs:.3f}")
    for datatype in ("fp8", "tf32"):
        run = sound(probe(shakedown, "gpu-burn", "--duration=4s", f"--datatype={datatype}"))
        print(f"{datatype} checked {gpu_value(run, 'burn.rate'):.0f} TFLOP/s")
    return {"the checked rate": ours / theirs}


def compare_power(shakedown: str, peer: Path, seconds: int) -> Ratios:
    theirs = loaded_watts([str(peer), "-tc", str(seconds)], peer.parent)
    ours = loaded_watts([shakedown, "probe", "gpu-burn", f"--duration={seconds}s"], peer.parent)
    print(f"power {ours:.0f} W, gpu-burn -tc {theirs:.0f} W: {ours / theirs:.3f}")
    return {"power": ours / theirs}


def compare_copies(shakedown: str, ours: Run, peer: Path) -> Ratios:
    ratios = {}
    cases = [
        f"{op}_memcpy_{by}" for op in ("host_to_device", "device_to_host") for by in ("ce", "sm")
    ]
    log = subprocess.run([str(peer), "-t", *cases], capture_output=True, check=True).stdout
    parsed = subprocess.run(
        [shakedown, "parse", "--json", "-"], input=log, capture_output=True, check=True
    )
    theirs = {
        "measurements": [
            each for line in parsed.stdout.splitlines() for each in json.loads(line)["measurements"]
        ]
    }
    for op in ("host_to_device", "device_to_host"):
        for method in ("copy-engine", "kernel"):
            labels = {"op": op, "method": method, "direction": "one-way"}
            mine, other = (gpu_value(run, "copy.bandwidth", **labels) for run in (ours, theirs))
            print(f"{op} by {method} {mine:.1f}, nvbandwidth {other:.1f} GB/s: {mine / other:.3f}")
            ratios[f"{op} by {method}"] = mine / other
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown", type=absolute)
    parser.add_argument("--gpu-burn", type=lambda path: Path(path).resolve())
    parser.add_argument("--nvbandwidth", type=lambda path: Path(path).resolve())
    parser.add_argument("--seconds", type=int, default=15)
    args = parser.parse_args()
    subprocess.run(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True
    )

    began = time.monotonic()
    memory, copy, burn = (
        sound(probe(args.shakedown, f"gpu-{name}")) for name in ("memory", "copy", "burn")
    )
    print(f"all three probes at their defaults: {time.monotonic() - began:.1f} s")
    for each in burn["measurements"]:
        if each["metric"].startswith("cuda."):
            print(f"  {each['labels']['library']} {each['value']}")
    rate, bandwidth = gpu_value(memory, "vram.test_rate"), gpu_value(memory, "vram.bandwidth")
    print(f"memory test {rate:.0f}, device copy {bandwidth:.0f} GB/s: {rate / bandwidth:.3f}")
    print(f"  over {gpu_value(memory, 'vram.coverage'):.1f}% of free memory")
    ratios = {"the memory test": rate / bandwidth}
    ratios |= compare_checking(args.shakedown, f"--duration={args.seconds}s")
    if args.gpu_burn:
        ratios |= compare_power(args.shakedown, args.gpu_burn, args.seconds)
    if args.nvbandwidth:
        ratios |= compare_copies(args.shakedown, copy, args.nvbandwidth)
    for name, bit in FLIPPED_BITS.items():
        run = probe(args.shakedown, name, f"--flip=0:{bit}")
        print(f"{name} with bit {bit} flipped: {run['status']}: {run.get('reason')}")
    conclude(
        {
            f"{name} at {LEAST_RATIO} of its peer's": ratio >= LEAST_RATIO
            for name, ratio in ratios.items()
        }
    )


if __name__ == "__main__":
    main()
