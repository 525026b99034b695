"""Runs the fuzz targets for a time, and keeps one case of each fault."""

import argparse
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import seeds

conftest = seeds.of("conftest")
LIMITS = {"ASAN_OPTIONS": "max_allocation_size_mb=1024:hard_rss_limit_mb=2048:handle_abort=1"}
ENDLESS = 10**9


def run(folder, target, words, **more):
    env = {"SHAKEDOWN_FUZZ": target, "SHAKEDOWN_FUZZ_FIXTURES": str(folder / "fixtures")}
    result = subprocess.run(
        list(map(str, words)),
        cwd=folder,
        env={**os.environ, **LIMITS, **env, **more},
        capture_output=True,
        text=True,
        errors="replace",
    )
    fault = f"{result.stderr}status {result.returncode}" if result.returncode else None
    return result, fault


def fuzz(folder, target, paths, first=0, count=ENDLESS, seconds=ENDLESS):
    """How many cases were started, and the report of the fault that ended them or None."""
    result, fault = run(folder, target, [seeds.FUZZER, first, count, seconds, *paths])
    return len(result.stdout), fault


def fuzz_guided(program, folder, target, first, seconds):
    """The same with libFuzzer, which keeps the cases that reach new code. It times a case by
    the wall, so that has longer."""
    corpus = folder / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    flags = [f"-seed={first + 1}", "-timeout=120", "-verbosity=0"]
    flags += ["-print_final_stats=1", "-print_funcs=0", "-exact_artifact_path=last-case"]
    words = [program, *flags, corpus, folder / "seeds" / target]
    result, fault = run(folder, target, words, SHAKEDOWN_FUZZ_SECONDS=str(seconds))
    count = re.search(r"number_of_executed_units: (\d+)", result.stderr)
    return int(count[1]) if count else 1, fault


def shown(sd, target, case):
    """For a test: the result of one case, with what the product prints."""
    sd.write("fixtures/none", "")
    env = {"SHAKEDOWN_FUZZ": target, "SHAKEDOWN_FUZZ_FIXTURES": "fixtures"}
    env["SHAKEDOWN_FUZZ_SHOW"] = "1"
    path = sd.write("case", seeds.as_bytes(case))
    return sd(0, 1, 60, path, program=seeds.FUZZER, env=env, status=0)


def name_of(fault):
    """The same for faults of one kind in one place."""
    place = re.search(r"src/\S+:\d+", fault)
    summary = re.search(r"SUMMARY: (it is not so .*)", fault)
    return " ".join(each[0] for each in (summary, place) if each) or fault.splitlines()[-1]


def cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def campaign(folder, target, first, seconds, guide):
    paths = sorted((folder / "seeds" / target).iterdir())
    end, number, faults = cpu_s() + seconds, first, set()
    while cpu_s() < end:
        left = round(end - cpu_s()) or 1
        if guide:
            count, fault = fuzz_guided(guide.resolve(), folder, target, number, left)
        else:
            count, fault = fuzz(folder, target, paths, number, seconds=left)
        number += count
        if fault and name_of(fault) not in faults:
            faults.add(name_of(fault))
            kept = folder / f"fault-{target}-{number - 1}"
            shutil.copy(folder / "last-case", kept)
            kept.with_suffix(".txt").write_text(fault)
            print(f"{kept.name}: {name_of(fault)}", flush=True)
    print(f"{target}: {number - first} cases, {len(faults)} faults", flush=True)
    return len(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the seeds and the faults")
    parser.add_argument("targets", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=int, default=20, help="of CPU time, for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--libfuzzer", type=Path, help="the shakedown-fuzz of such a build")
    args = parser.parse_intermixed_args()
    folder = args.folder.resolve()
    if not (folder / "seeds").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sd, corpus = conftest.Shakedown(folder), os.environ.get("SHAKEDOWN_CORPUS")
        seeds.write(sd, seeds.make(sd, corpus and Path(corpus), most=3))
    targets = args.targets or sorted(path.name for path in (folder / "seeds").iterdir())
    how = args.first, args.seconds, args.libfuzzer
    return sum(campaign(folder, target, *how) for target in targets) > 0


if __name__ == "__main__":
    raise SystemExit(main())
