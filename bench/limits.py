#!/usr/bin/env python3
"""Processor time and memory of an input at each limit, and the answer to one just past it.

Usage: bench/limits.py build/shakedown [CASE...]

Every command runs with 6 GiB of address space. Exits 1 if one at its limit is refused, or one
past it is not.
"""

import argparse
import gzip
import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

MIB = 1 << 20
CAPS = ["prlimit", f"--as={6 << 30}", "timeout", "900"]
GATE = "{id: g, metric: site.m, min: 1}"
TABLE = "metric,value,unit,node\nsite.m,2,,n1\n"
Maker = Callable[[Path, int], list[str]]


def judge(folder: Path, gates: str = GATE, more: str = "", size: int = 0) -> list[str]:
    text = f"version: 1\nname: n\n{more}\ngates: [{gates}]\n"
    (folder / "c.yaml").write_text(text.ljust(size, "#"))
    (folder / "m.csv").write_text(TABLE)
    return ["judge", "--contract", "c.yaml", "m.csv"]


def numbers(count: int) -> str:
    return "[" + ", ".join(str(n + 1) for n in range(count)) + "]"


def sized_gate(number: int, sizes: str) -> str:
    return f"{{id: g{number}, metric: site.m, min: 1, where: {{size: {sizes}}}}}"


def aliases(folder: Path, count: int) -> list[str]:
    return judge(folder, more="cluster: {nodes: [&a n1" + ", *a" * count + "]}")


def values(folder: Path, count: int) -> list[str]:
    listed = count - 7 - 50 * 11  # less the values of the frame, and of 50 gates
    lists = (numbers((listed + n) // 50) for n in range(50))
    return judge(folder, ", ".join(sized_gate(n, sizes) for n, sizes in enumerate(lists)))


def keys(folder: Path, count: int) -> list[str]:
    return judge(folder, more="labels: {" + ", ".join(f"k{n}: detail" for n in range(count)) + "}")


def gates(folder: Path, count: int) -> list[str]:
    return judge(folder, ", ".join(f"{{id: g{n}, metric: site.m, min: 1}}" for n in range(count)))


def profiles(folder: Path, count: int) -> list[str]:
    for n in range(count):
        include = f"include: ./p{n - 1}.yaml\n" if n else ""
        (folder / f"p{n}.yaml").write_text(f"version: 1\nsummary: s\n{include}")
    return judge(folder, more=f"cluster: {{nodes: n1, profile: ./p{count - 1}.yaml}}")


def hosts(folder: Path, count: int) -> list[str]:
    gate = "{id: g, metric: site.m, each: node, min: 1}"
    return judge(folder, gate, f'cluster: {{nodes: "n[1-{count}]"}}')


def combinations(folder: Path, count: int) -> list[str]:
    return judge(folder, sized_gate(0, numbers(count)))


def host_file(folder: Path, size: int) -> list[str]:
    (folder / "hosts").write_text("n[1-100000]\n".ljust(size, "#"))
    return ["plan", "--nodes", "@hosts"]


def ports(folder: Path, count: int) -> list[str]:
    rows = (f"n{n // 20},{n % 20},leaf{n // 640}-{n % 20}\n" for n in range(count))
    (folder / "t.csv").write_text("node,rail,leaf\n" + "".join(rows))
    return ["topology", "t.csv"]


def columns(folder: Path, count: int) -> list[str]:
    names = "".join(f",k{n}" for n in range(count - 3))
    (folder / "m.csv").write_text(f"metric,value,unit{names}\nsite.m,2,{',x' * (count - 3)}\n")
    return ["parse", "m.csv"]


def label_table(folder: Path, size: int) -> list[str]:
    command = judge(folder)
    rows = "file,batch\n" + "m.csv,first\n" * (size // 12 - 1)
    (folder / "l.csv").write_text(rows.ljust(size, "\n"))
    return [*command, "--labels", "l.csv"]


def gzipped_log(folder: Path, size: int) -> list[str]:
    log = (Path(__file__).parent.parent / "examples/vendor/allreduce-a.log").read_bytes()
    chatter = (b"a line of chatter".ljust(127, b".") + b"\n") * (MIB // 128)
    whole, rest = divmod(size - len(log), MIB)
    packed = gzip.compress(chatter) * whole + gzip.compress(b"\n" * rest + log)
    (folder / "a.log.gz").write_bytes(packed)
    return ["parse", "a.log.gz"]


def requests(folder: Path, count: int) -> list[str]:
    trace = ("time,input,output\n" + "".join(f"{n // 100},9,9\n" for n in range(count))).encode()
    (folder / "t.csv").write_bytes(trace)
    pin = f"{{file: t.csv, sha256: {hashlib.sha256(trace).hexdigest()}}}"
    judge(folder, more=f"inference: {{url: 'http://127.0.0.1:1/v1', model: m, trace: {pin}}}")
    return ["run", "inference", "--contract", "c.yaml", "--dry-run"]


CASES: dict[str, tuple[int, Maker]] = {
    "contract": (4 * MIB, lambda folder, size: judge(folder, size=size)),
    "keys": (2000, keys),
    "aliases": (10_000, aliases),
    "values": (500_000, values),
    "gates": (5000, gates),
    "profiles": (64, profiles),
    "combinations": (10_000, combinations),
    "hosts": (100_000, hosts),
    "host-file": (16 * MIB, host_file),
    "ports": (2_000_000, ports),
    "columns": (256, columns),
    "labels": (64 * MIB, label_table),
    "log": (1024 * MIB, gzipped_log),
    "requests": (10_000_000, requests),
}


def attempt(executable: Path, make: Maker, size: int) -> tuple[int, float, float, str]:
    """The exit status, processor seconds, peak MiB and standard error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["time", "-f", "%U %S %M", "-o", "cost", *CAPS, str(executable)]
        result = subprocess.run(
            command + make(folder, size), cwd=folder, capture_output=True, text=True
        )
        user, system, peak_kib = map(float, (folder / "cost").read_text().split()[-3:])
    return result.returncode, user + system, peak_kib / 1024, result.stderr.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    all_hold = True
    for name in options.cases or CASES:
        limit, make = CASES[name]
        status, seconds, peak, said = attempt(options.executable.resolve(), make, limit)
        print(f"{name} at {limit:,}: exit {status}, {seconds:.2f} s, {peak:.0f} MiB {said[:200]}")
        past, _, _, said = attempt(options.executable.resolve(), make, limit + 1)
        print(f"    one more: exit {past}, {said[:200]}", flush=True)
        all_hold &= status in (0, 1, 3, 4) and past == 2
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
