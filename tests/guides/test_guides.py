"""The three guides: their own commands give the exit statuses and the output that they show."""

import os
import shutil
import subprocess
import tempfile
from datetime import date, timedelta
from pathlib import Path

import pytest
from made_up_site import Site
from walking import File, guide, replaced, shows, steps_of, walk

from conftest import EXECUTABLE, ROOT, SANITIZERS

# The fake GPUs are this machine's processors, whose rates differ from moment to moment.
SMALLER = {
    "gpus_per_node: 8": "gpus_per_node: 2",
    "size: 4 GiB": "size: 1 KiB",
    "min: 250 GB/s": "min: 1 B/s",
    "\ngates:\n": """
collectives: {smallest: 1 KiB, largest: 1 KiB, warmup: 0, iterations: 2}
exclude: [{gate: burn-fleet, reason: fake GPUs}]
gates:
  - {id: burn-duration, metric: burn.duration, each: gpu, min: 0.5 s}
  - {id: vram-duration, metric: vram.duration, each: gpu, min: 0.1 s}
""",
}


@pytest.fixture
def site():
    # Not under tmp_path, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="guide-") as top:
        yield Site(Path(top))


def plain_shell(folder):
    env = {**os.environ, **SANITIZERS, "PATH": f"{EXECUTABLE.parent}:{os.environ['PATH']}"}
    return lambda line: subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=folder, env=env, capture_output=True, text=True, timeout=120, check=False,
    )  # fmt: skip


@pytest.mark.lengthy
def test_a_buyer_accepts_a_cluster(site):
    site.set_faults("gpu002", narrow=1)
    site.set_faults("gpu003", uncorrected=2)
    for party in ("buyer", "provider"):
        assert site.shell(f"ssh-keygen -q -t ed25519 -N '' -f {party}").returncode == 0

    def repair(line):
        if line.startswith("shakedown note evidence --repair"):
            site.set_faults("gpu003")

    last = date.today() + timedelta(days=30)
    dates = {"2027-03-01": "LAST-DAY", "2027-03-02": str(last + timedelta(days=1))}
    text = replaced(guide("buyer"), SMALLER | dates | {"LAST-DAY": str(last)})
    walk(text, site.home, site.shell, repair)


@pytest.mark.lengthy
def test_a_tenant_needs_no_root(site):
    rights = "id -u; grep CapEff /proc/self/status"
    for line in (rights, f"ssh -- gpu001 '{rights}'"):
        user, _, capabilities = site.shell(line).stdout.split()
        assert int(user) != 0 and int(capabilities, 16) == 0
    text = guide("tenant")
    [estimate] = [step for step in steps_of(text) if "--dry-run" in getattr(step, "line", "")]
    # The next test holds the estimate against the contract at its full size.
    changes = {"rails: 8": "rails: 1", "\n".join(estimate.shown): "..."}
    walk(replaced(text, SMALLER | changes), site.home, site.shell)


def test_the_tenants_estimate_is_the_planners(tmp_path):
    contract, *commands = steps_of(guide("tenant"))
    [estimate] = [command for command in commands if "--dry-run" in command.line]
    (tmp_path / contract.name).write_text(contract.text)
    assert plain_shell(tmp_path)(estimate.line).stdout.splitlines() == estimate.shown
    seconds = sum(int(line.split()[-2]) for line in estimate.shown)
    assert f"That is {seconds} s in all" in guide("tenant") and seconds < 600


def test_a_team_compares_two_providers(tmp_path):
    shutil.copytree(ROOT / "examples/providers", tmp_path, dirs_exist_ok=True)
    walk(guide("compare"), tmp_path, plain_shell(tmp_path))


@pytest.mark.parametrize("name", ["buyer", "tenant", "compare"])
def test_the_contract_at_its_full_size_has_no_mistake(sd, name):
    contract = next(step for step in steps_of(guide(name)) if isinstance(step, File))
    result = sd("lint", sd.write(contract.name, contract.text), status=0)
    assert result.stdout == f"{contract.name}: no mistake found\n"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (["a 1", "b 2"], True),
        (["a ...", "...", "c 3"], True),
        (["b 2"], False),
        (["a 1", "c 3"], False),
        (["...", "c 3", "...", "b 2"], False),
        (["a...3"], False),
        (["a"], False),
    ],
)
def test_only_dots_stand_for_other_output(shown, expected):
    assert shows(shown, "a 1\nb 2\nc 3\n") == expected
