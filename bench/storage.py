"""The storage probe's write and read rates beside fio's, on one file system with equal settings.

Usage: python bench/storage.py SHAKEDOWN FIO FOLDER [--mib N] [--block-kib N] [--threads N]
                               [--rounds N]
The two take turns, and each goes first in every other round. The exit status is 1 if the median of
our rates is under 0.9 of the median of fio's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

from harness import conclude

Rates = dict[str, float]
GOAL = 0.9


def output_of(argv: list[str]) -> str:
    # The probe's buffers are huge pages, which a disk takes in fewer pieces. So are fio's, then.
    env = {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, env=env).stdout


def ours(args: argparse.Namespace) -> Rates:
    flags = [f"--size={args.mib}MiB", f"--block={args.block_kib}KiB", f"--threads={args.threads}"]
    argv = [args.shakedown, "probe", "storage", "--json", f"--dir={args.folder}", *flags]
    run = json.loads(output_of(argv))
    if any("without direct I/O" in finding["text"] for finding in run.get("findings", [])):
        sys.exit(f"{args.folder} has no direct I/O, so the two would not do the same")
    values = {each["metric"]: each["value"] for each in run["measurements"]}
    return {"write": values["storage.write"], "read": values["storage.read"]}


def fio(args: argparse.Namespace) -> Rates:
    """New files, one for each thread. The probe reads them once to verify them, so fio does too."""
    rates = {}
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        argv = [args.fio, "--name=data", f"--directory={folder}", "--output-format=json"]
        argv += ["--ioengine=psync", "--direct=1", "--thread", "--group_reporting"]
        argv += [f"--numjobs={args.threads}", f"--bs={args.block_kib}k", "--fallocate=none"]
        argv += [f"--size={args.mib * 1024 // args.threads}k"]
        for way, more in [("write", ["--end_fsync=1"]), ("read", []), ("read", [])]:
            [job] = json.loads(output_of([*argv, f"--rw={way}", *more]))["jobs"]
            rates[way] = job[way]["bw_bytes"] / 1e9
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shakedown", "fio", "folder"):
        parser.add_argument(name)
    for name, usual in [("mib", 2048), ("block-kib", 4096), ("threads", 8), ("rounds", 9)]:
        parser.add_argument(f"--{name}", type=int, default=usual)
    args = parser.parse_args()
    results: dict[str, list[Rates]] = {"ours": [], "fio": []}
    for turn in range(args.rounds):
        for tool in (fio, ours) if turn % 2 else (ours, fio):
            results[tool.__name__].append(tool(args))
    ratios = []
    for way in ("write", "read"):
        medians = []
        for name, rounds in results.items():
            rates = [each[way] for each in rounds]
            medians.append(statistics.median(rates))
            spread = f"{min(rates):.2f} to {max(rates):.2f}"
            print(f"{way:5} {name:4} {medians[-1]:6.2f} GB/s ({spread})")
        ratios.append(medians[0] / medians[1])
        print(f"{way:5} ratio {ratios[-1]:5.2f}")
    conclude({f"{GOAL} of fio's rates": min(ratios) >= GOAL})


if __name__ == "__main__":
    main()
