"""Help, usage errors, the executable itself, and the examples that the docs give."""

import platform
import re
import shlex
import subprocess

import pytest

from conftest import EXECUTABLE, ROOT

COMMANDS = [
    *"init expect lint explain doctor plan run status locate hunt trace topology demo".split(),
    *"probe parse judge import attest note attach report sign verify export".split(),
    *"baseline diff canary calc".split(),
]


def test_overview_lists_every_command(sd):
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", sd("--help", status=0).stdout, re.MULTILINE)
    assert listed == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_options_exist(sd, command):
    text = sd(command, "--help", status=0).stdout
    assert text == sd("help", command, status=0).stdout
    options, examples = text.split("\nOptions:\n")[1].split("\nExamples:\n")
    assert f"shakedown {command}" in examples
    assert "--json" in options
    for option in re.findall(r" (--[a-z-]+)", examples):
        assert f"  {option} " in options


def test_calc_examples_run(sd):
    examples = sd("calc", "--help").stdout.split("Examples:\n")[1].splitlines()
    assert len(examples) == 6
    for example in examples:
        sd(*shlex.split(example)[1:], status=0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage"),
        ("jugde", "nearest is 'judge'"),
        ("judge --contrct c x", "nearest is --contract"),
        ("judge x --contract", "needs a value"),
        ("judge --contract --json x", "needs a value"),
        ("judge --contract a --contract b x", "twice"),
        ("judge --json=1 x", "no value"),
        ("judge", "usage"),
        ("judge --contract c --at tomorrow x", "2027-03-01"),
        ("parse absent.log", "No such file"),
        ("probe nod", "nearest is 'node'"),
        ("run 8", "1 to 7"),
        ("run nodes", "nearest is 'node'"),
        ("run --launcher locale", "nearest is 'local'"),
        ("run --nodes elsewhere.invalid", "only this machine"),
    ],
)
def test_bad_usage_writes_nothing(sd, line, cause):
    result = sd(*line.split(), status=2)
    assert cause in result.stderr
    assert result.stdout == ""
    assert not list(sd.folder.iterdir())


def test_a_result_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([EXECUTABLE, "explain"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert b"cannot write" in result.stderr


def test_the_executable_needs_only_glibc_2_34():
    headers = subprocess.run(["objdump", "-p", EXECUTABLE], capture_output=True, text=True).stdout
    if "libasan" in headers:
        pytest.skip("a sanitizer build is not shipped")
    needed = set(re.findall(r"NEEDED\s+(\S+)", headers))
    assert {name for name in needed if not name.startswith("ld-")} == {"libc.so.6", "libm.so.6"}
    if int(platform.libc_ver()[1].split(".")[1]) >= 38:
        pytest.skip("headers of glibc 2.38 and later bind newer symbols; build on an older system")
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 34


def test_the_example_gives_the_verdict_that_the_readme_shows(sd):
    (sd.folder / "examples").symlink_to(ROOT / "examples")
    output = sd("judge", "--contract", "examples/pod.yaml", "examples/vendor", status=1).stdout
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert shown.startswith("REJECT")
    for line in shown.splitlines():
        assert line == "..." or line in output.splitlines()


def test_the_contracts_in_the_docs_load(sd):
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    blocks = [re.findall(r"```yaml\n(version: 1.*?)```", p.read_text(), re.DOTALL) for p in pages]
    contracts = [block for page in blocks for block in page]
    assert contracts
    for contract in contracts:
        sd("explain", sd.write("contract.yaml", contract), status=0)
