"""Signing: who may, what it writes, and what ends a seal."""

import json
import os
import pty
import subprocess

import pytest
from handed_over import Package, make_key

from conftest import EXECUTABLE
from logs import nccl_log


def test_two_parties_sign_the_same_sums(sd):
    package = Package(sd, busbw=300.0)
    first = json.loads(package.sign("--json").stdout)
    assert (first["sealed"], first["verdict"]) == (True, "hold")
    assert package.flaws("--require", "buyer") == [("unsigned", None)]
    before = package.files()
    second = package.sign("--json", "--allowed-signers", "signers", name="buyer")
    assert json.loads(second.stdout)["digest"] == first["digest"]
    after = package.files()
    assert after.pop("signatures/buyer.sig")
    assert after == before
    package.path.rename(sd.folder / "moved elsewhere")
    result = package.verify("--require", "buyer", "--require", "provider", path="moved elsewhere/")
    assert [(s["name"], s["state"]) for s in result["signers"]] == [
        ("buyer", "good"),
        ("provider", "good"),
    ]
    assert result["digest"] == first["digest"]
    assert result["recomputation"]["state"] == "agrees"
    assert result["recomputation"]["report"] == "identical"


def test_standard_tools_confirm_a_package_whatever_its_names(sd):
    package = Package(sd)
    names = ["-", "a\\b", "a\nb", "a\rb", " a ", "*a", "größe", ".hidden", "d/SHA256SUMS"]
    for name in [*names, os.fsdecode(b"\xff")]:
        sd.write(f"ev/{name}", "paper\n")
    package.sign()
    package.shell("""
        sha256sum --strict -c SHA256SUMS </dev/null
        ssh-keygen -Y verify -n shakedown -I provider -s signatures/provider.sig \\
            -f ../signers <SHA256SUMS
    """)
    files = [path for path in package.path.rglob("*") if path.is_file()]
    assert package.verify()["integrity"]["files"] == len(files) - 2


@pytest.mark.lengthy
def test_a_simulated_campaign_verifies_and_says_so(sd):
    package = Package(sd)
    package.path.rename(sd.folder / "unused")
    sd("demo", "--out", "ev", "--nodes", "3", "--soak=2h", "--fault", "gpu-lost", status=1)
    assert "leave-out" in (package.path / "journal.jsonl").read_text()
    assert list(package.path.glob("train/*/raw/*.log"))
    package.sign()
    subprocess.run(["tar", "czf", "ev.tgz", "ev"], cwd=sd.folder, check=True)
    again = package.verify(path="ev.tgz")["recomputation"]
    assert (again["verdict"], again["simulated"], again["report"]) == ("reject", True, "identical")
    assert again["unconfirmed_summaries"] == []


def test_a_failed_signing_changes_nothing(sd):
    package = Package(sd)
    sd("report", "ev", "--at", "2030-01-01", status=0)
    (package.path / ".lock").unlink()
    before = package.files()
    assert "cannot sign with absent" in package.sign(key="absent", status=2).stderr
    assert "OpenSSH" in package.sign(env={"PATH": "/nonexistent"}, status=2).stderr
    assert "no signer's name" in package.sign(name="../x", key="buyer", status=2).stderr
    assert "handed over" in package.sign(key="ev/key", status=2).stderr
    assert "not sealed" in package.sign("--allowed-signers", "signers", status=1).stderr
    assert package.files() == before
    package.sign()
    before = package.files()
    package.sign(name="buyer", key="absent", status=2)
    assert "signed ev already" in package.sign(key="buyer", status=2).stderr
    assert "first signer" in package.sign("--at", "2030-01-01", name="buyer", status=2).stderr
    assert package.files() == before


@pytest.mark.parametrize("forgery", ["edit", "edit and sum", "remove the sums"])
def test_a_later_signer_blesses_no_change(sd, forgery):
    package = Package(sd)
    package.sign()
    package.shell("echo >> imported/*/metrics.csv")
    if forgery == "edit and sum":
        package.sum_afresh()
    if forgery == "remove the sums":
        package.shell("rm SHA256SUMS")
    before = package.files()
    assert "not signed" in package.sign(name="buyer", status=1).stderr
    assert package.files() == before


def test_the_first_signer_is_stopped_by_links_and_damage(sd):
    package = Package(sd)
    package.shell("ln -s contract.yaml link")
    assert "link is a link" in package.sign(status=2).stderr
    package.shell("rm link; sed -i s/480/490/ imported/*/raw/*")
    assert "has changed since it was recorded" in package.sign(status=1).stderr
    package.sign("--damaged")
    package.path.rename(sd.folder / "moved")
    again = package.verify(path="moved")["recomputation"]
    assert again["verdict"] == "hold"
    assert "has changed" in again["damage"]


def test_a_passphrase_is_asked_for_at_the_terminal(sd):
    package = Package(sd)
    sd.write("signers", "locked " + make_key(sd.folder / "locked", "open sesame"))
    ours, theirs = pty.openpty()
    line = [
        "setsid",
        "--ctty",
        "--wait",
        EXECUTABLE,
        "sign",
        "--key",
        "locked",
        "--as",
        "locked",
        "ev",
    ]
    env = {name: value for name, value in os.environ.items() if not name.startswith("SSH_")}
    with subprocess.Popen(
        line, cwd=sd.folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    ) as child:
        os.close(theirs)
        shown = b""
        while b"passphrase" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, b"open sesame\n")
        assert child.wait(timeout=120) == 0
    os.close(ours)
    package.verify("--require", "locked")


def test_a_key_in_an_agent_signs(sd):
    package = Package(sd)
    script = 'ssh-add -q buyer && rm buyer && "$0" sign --key buyer.pub --as buyer ev'
    subprocess.run(
        ["ssh-agent", "sh", "-c", script, EXECUTABLE],
        cwd=sd.folder,
        check=True,
        capture_output=True,
    )
    package.verify("--require", "buyer")


@pytest.mark.parametrize(
    "line", ["note ev remark", "import ev more.log", "attach ev --kind other --as b more.log"]
)
def test_adding_ends_the_seal_and_loses_nothing(sd, line):
    package = Package(sd)
    sd.write("more.log", nccl_log(470.0, pid=77))
    package.sign()
    sealed = package.files()
    assert "must sign again" in sd(*line.split(), status=0).stderr
    now = package.files()
    for name in ("SHA256SUMS", "seal.json", "signatures/provider.sig"):
        assert name not in now
        assert now[f"earlier-seals/1/{name}"] == sealed[name]
    assert now["earlier-seals/1/report.html"] == sealed["report.html"]
    assert "added to after it was sealed" in package.told(status=1)
    package.sign(name="buyer")
    result = package.verify()
    assert [signer["name"] for signer in result["signers"]] == ["buyer"]
    assert result["sealed"]["verdict"] == "accept"


def test_reading_and_refused_commands_keep_the_seal(sd):
    package = Package(sd)
    package.sign()
    before = package.files()
    sd("note", "ev", "--close", "F9", "none is open", status=2)
    sd("judge", "ev", status=0)
    assert "beside it" in sd("report", "ev/", status=0).stderr
    assert (sd.folder / "ev-report.html").exists()
    assert "is sealed" in sd("report", "ev", "--out", "ev/imported/r.md", status=2).stderr
    assert package.files() == before
