#!/usr/bin/env python3
"""Processor time and memory of an input at each limit, and the answer to one just past it.

Usage: bench/limits.py build/shakedown [CASE...]

Every command runs with 6 GiB of address space. Exits 1 if one at its limit is refused, or one
past it is not. The archive of 32 GiB holds a sparse file, so it tries the count and not the disk.
"""

import argparse
import gzip
import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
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


def nesting(folder: Path, levels: int) -> list[str]:
    body = "{a: " * (levels - 2) + "1" + "}" * (levels - 2)
    service = "url: 'http://127.0.0.1:1/v1', model: m, requests: 9, rate: 1 requests/s"
    return judge(
        folder, more=f"inference: {{{service}, mix: [{{input: 9, output: 9}}], body: {body}}}"
    )


def long_hosts(folder: Path, length: int) -> list[str]:
    stem = ".".join(["a" * 49] * 6)[: length - 6]
    gate = "{id: g, metric: site.m, each: node, min: 1}"
    return judge(folder, gate, f'cluster: {{nodes: "{stem}[000001-100000]"}}')


def repeats(folder: Path, count: int) -> list[str]:
    command = judge(folder, f"{{id: g, metric: site.m, min: 1, repeats: {count}}}")
    (folder / "m.csv").write_text(TABLE + "site.m,2,,n1\n" * (count - 1))
    return command


def retests(folder: Path, count: int) -> list[str]:
    command = judge(folder, f"{{id: g, metric: site.m, min: 1, retest: {count}}}")
    (folder / "m.csv").write_text(TABLE.replace(",2,", ",0,") + "site.m,2,,n1\n" * count)
    return command


def placeholders(folder: Path, count: int) -> list[str]:
    """Beside the file that fits, one that fits all of the pattern but its end."""
    names = ["-".join("x" * 120) + end for end in (".csv", ".txt")]
    for name in names:
        (folder / name).write_text(TABLE)
    return ["parse", "--label-from", "{rack}" + "-*" * (count - 1) + ".csv", *names]


def call(folder: Path, *words: str) -> None:
    subprocess.run(words, cwd=folder, check=True, capture_output=True)


def evidence(folder: Path) -> Path:
    judge(folder)
    call(folder, "./shakedown", "import", "e", "--contract", "c.yaml", "m.csv")
    return folder / "e"


def journal(folder: Path, size: int) -> list[str]:
    """One import of as many files as fit, none of which printed anything."""
    path = evidence(folder) / "journal.jsonl"
    *opening, closing = map(json.loads, path.read_text().splitlines())
    start, last, count = opening[-2], "", 0
    with path.open("wb") as file:

        def add(entry: dict[str, object], length: int = 0) -> None:
            nonlocal last, count
            count += 1
            line = json.dumps(entry | {"seq": count, "previous": last}).ljust(length).encode()
            last = hashlib.sha256(line).hexdigest()
            file.write(line + b"\n")

        for entry in opening:
            add(entry)
        end = {"seq": 0, "previous": "", "time": start["time"], "type": "attempt-end"}
        while file.tell() < size - 2000:
            add(start | {"case": f"{count:0250}"})
            add(end | {"attempt": count, "outputs": [{"ending": "exit", "code": 0}]})
        add(closing, size - file.tell() - 1)
    head = {"version": 1, "entries": count, "sha256": last}
    path.with_suffix(".head").write_text(json.dumps(head))
    return ["judge", "e"]


def pack(folder: Path) -> list[str]:
    call(folder, "tar", "--sparse", "-czf", "e.tar.gz", "e")
    return ["judge", "e.tar.gz"]


def archive_size(folder: Path, size: int) -> list[str]:
    top = evidence(folder)
    (top / "hole").touch()
    paths = [top, *top.rglob("*")]
    taken = sum(4096 + path.stat().st_size * path.is_file() for path in paths)
    with (top / "hole").open("wb") as file:
        file.truncate(size - taken)
    return pack(folder)


def archive_path(folder: Path, length: int) -> list[str]:
    path = evidence(folder) / ("d/" * 500).ljust(length - len("e/"), "f")
    path.parent.mkdir(parents=True)
    path.touch()
    return pack(folder)


def archive_entries(folder: Path, count: int) -> list[str]:
    top = evidence(folder)
    with tarfile.open(folder / "e.tar.gz", "w:gz", compresslevel=1) as tar:
        tar.add(top, "e")
        for n in range(count - len(tar.getmembers())):
            tar.addfile(tarfile.TarInfo(f"e/{n}"))
    return ["judge", "e.tar.gz"]


def signed(folder: Path) -> list[str]:
    evidence(folder)
    call(folder, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    call(folder, "./shakedown", "sign", "--key", "key", "--as", "s0", "e")
    (folder / "signers").write_text("s* " + (folder / "key.pub").read_text())
    return ["verify", "--allowed-signers", "signers", "e"]


def signers(folder: Path, size: int) -> list[str]:
    command = signed(folder)
    ours = (folder / "signers").read_text()
    others = ("t" + ours[1:]) * (size // len(ours) - 1)
    (folder / "signers").write_text((others + ours).rjust(size, "\n"))
    return command


def signatures(folder: Path, count: int) -> list[str]:
    command = signed(folder)
    for n in range(1, count):
        shutil.copy(folder / "e/signatures/s0.sig", folder / f"e/signatures/s{n}.sig")
    return command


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
    "nesting": (32, nesting),
    "host-name": (253, long_hosts),
    "repeats": (100_000, repeats),
    "retest": (100_000, retests),
    "placeholders": (8, placeholders),
    "signers": (64 * MIB, signers),
    "signatures": (100, signatures),
    "journal": (1024 * MIB, journal),
    "archive-size": (32 * 1024 * MIB, archive_size),
    "archive-path": (1024, archive_path),
    "archive-entries": (1_000_000, archive_entries),
}
# The exit status past a limit, where it is not 2.
PAST = {"signatures": 1}


def attempt(executable: Path, make: Maker, size: int) -> tuple[int, float, float, str]:
    """The exit status, processor seconds, peak MiB and standard error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shakedown").symlink_to(executable)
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
        all_hold &= status in (0, 1, 3, 4) and status != past == PAST.get(name, 2)
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
