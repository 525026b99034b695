"""What the command-line tests share. SHAKEDOWN names the executable under test."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXECUTABLE = Path(os.environ.get("SHAKEDOWN", ROOT / "build" / "shakedown")).resolve()
VERDICT_STATUS = {"accept": 0, "reject": 1, "conditional": 3, "hold": 4}
# A sanitizer's report must not pass for one of our exit statuses.
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}


def pytest_addoption(parser):
    text = "run only the first case of each parametrised test, but all of tests/fuzz"
    parser.addoption("--one-case", action="store_true", help=text)


def pytest_collection_modifyitems(config, items):
    if config.getoption("one_case"):
        cases = {}
        for item in items:
            is_whole = item.path.parent.name == "fuzz" or item.get_closest_marker("lengthy")
            cases.setdefault(item.nodeid if is_whole else (item.path, item.originalname), item)
        items[:] = cases.values()


class Shakedown:
    """Runs the executable in a folder of the test's own."""

    executable = EXECUTABLE

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *args, status=None, stdin=None, env=None, program=None):
        result = subprocess.run(
            [str(program or EXECUTABLE), *map(str, args)],
            cwd=self.folder,
            input=stdin or b"",
            env={**os.environ, **SANITIZERS, **(env or {})},
            capture_output=True,
            timeout=120,
            check=False,
        )
        result.stdout = result.stdout.decode()
        result.stderr = result.stderr.decode()
        allowed = range(5) if status is None else [status]
        assert result.returncode in allowed, result.stdout + result.stderr
        return result

    def write(self, name, content):
        """Write a file; text is dedented. Returns its name."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return name

    def parse(self, *args, **options):
        """The run records of `parse --json`."""
        result = self("parse", "--json", *args, status=0, **options)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def verdict(self, command, *args, **options):
        """The JSON of `judge` or `run`, with its gates also under `gate`, by id."""
        result = self(command, "--json", *args, **options)
        assert result.returncode != 2, result.stderr
        verdict = json.loads(result.stdout)
        assert result.returncode == VERDICT_STATUS[verdict["verdict"]]
        verdict["gate"] = {gate["id"]: gate for gate in verdict["gates"]}
        return verdict

    def judge(self, *args, **options):
        return self.verdict("judge", *args, **options)


@pytest.fixture
def sd(tmp_path):
    return Shakedown(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """Real output of other people's clusters, which is not ours to ship."""
    if not os.environ.get("SHAKEDOWN_CORPUS"):
        pytest.skip("SHAKEDOWN_CORPUS names no corpus")
    return Path(os.environ["SHAKEDOWN_CORPUS"]).resolve()
