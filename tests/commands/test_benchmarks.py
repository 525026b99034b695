"""bench/run knows every benchmark and its page, and tells how each ended. None is run here."""

import re
import subprocess
import sys

import pytest

from conftest import ROOT

BENCH = ROOT / "bench"


def bench_run(*args):
    command = [sys.executable, "-B", BENCH / "run", *args]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_benchmark_is_listed_with_a_page_that_exists():
    rows = [line.split() for line in bench_run("--list").stdout.splitlines()]
    scripts = {path.name for path in BENCH.glob("*.py")} - {"harness.py"}
    programs = re.findall(r"add_executable\(\S+ (\S+\.c)", (BENCH / "CMakeLists.txt").read_text())
    assert {row[1] for row in rows} == scripts | set(programs)
    for row in rows:
        page, _, anchor = row[2].partition("#")
        headings = re.findall(r"^#+ (.*)", (ROOT / page).read_text(), re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]


@pytest.mark.parametrize(
    ("line", "options", "outcome", "status"),
    [
        ("exit 3", ["--quick"], "FAILED", 1),
        ("echo 'target MISSED: speed'; exit 1", [], "MISSED", 1),
        ("echo 'target MISSED: speed'; exit 1", ["--quick"], "ok", 0),
    ],
)
def test_it_goes_on_and_says_how_each_ended(sd, line, options, outcome, status):
    programs = {"shakedown": "", "shakedown-shapes": "", "bench/locate": line, "bench/hunt": ""}
    (sd.folder / "bench").mkdir()
    for name, text in programs.items():
        (sd.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (sd.folder / name).chmod(0o755)
    result = bench_run("locate", "hunt", "storage", "--build", sd.folder, *options)
    summary = [row.split() for row in result.stdout.splitlines()[-3:]]
    assert [row[:2] for row in summary[:2]] == [[outcome, "locate"], ["ok", "hunt"]]
    assert summary[2] == ["skipped", "storage", "needs", "--fio", "PATH"]
    assert result.returncode == status
