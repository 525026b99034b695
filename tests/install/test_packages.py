"""The .deb and the tarball of the build under test, unpacked outside the checkout."""

import gzip
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from conftest import EXECUTABLE, ROOT

pytestmark = pytest.mark.lengthy


def run(*words, **options):
    result = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def make_packages(folder):
    config = EXECUTABLE.parent / "CPackConfig.cmake"
    built = EXECUTABLE.stat().st_mtime_ns
    # Told of Makefiles, CPack would first rebuild what other tests are running.
    run("cpack", "--config", config, "-D", "CPACK_CMAKE_GENERATOR=Ninja", "-B", folder, umask=0o077)
    assert EXECUTABLE.stat().st_mtime_ns == built
    shutil.rmtree(folder / "_CPack_Packages")
    (deb,) = folder.glob("shakedown_*.deb")
    (tarball,) = folder.glob("shakedown-*.tar.gz")
    run("dpkg-deb", "--extract", deb, folder / "deb")
    (folder / "tarball").mkdir()
    run("tar", "-xpf", tarball, "--strip-components=1", "-C", folder / "tarball")
    return deb


def check_main_job(sd, prefix):
    def installed(*args, status=0):
        return sd(*args, program=prefix / "bin/shakedown", status=status).stdout

    examples = prefix / "share/doc/shakedown/examples"
    installed("init", "--profile=h100-sxm-8x400g-ib", "--nodes=gpu[001-032]", "--out=pod.yaml")
    installed("lint", "pod.yaml")
    judged = installed("judge", "--contract", examples / "pod.yaml", examples / "vendor", status=1)
    assert "node=gpu002 rail=3 peer=gpu004" in judged
    demo = installed("demo", "--nodes=4", "--stages=1,2", "--healthy", "--out=ev")
    assert "ACCEPT" in demo and (sd.folder / "ev/report.html").exists()
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", sd.folder / "key")
    sd.write("signers", "buyer " + (sd.folder / "key.pub").read_text())
    installed("sign", "--key=key", "--as=buyer", "ev")
    installed("verify", "--allowed-signers=signers", "--require=buyer", "ev")
    link = prefix / "bin/cluster-validate"
    assert os.readlink(link) == "shakedown"
    assert "Phases:" in sd("help", program=link, status=0).stdout


def check_files(prefix):
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o7777 in (0o644, 0o755), path
    doc = prefix / "share/doc/shakedown"
    assert (doc / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    for page in doc.rglob("*.md"):
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"
    linked = re.search(r"foreach\(name (.*)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()
    notices = {path.name for path in (doc / "notices").iterdir() if path.stat().st_size > 500}
    assert len(notices - {"GPL-3", "LGPL-3"}) == len(linked) == len(notices) - 2
    assert os.access(doc / "examples/canary/slurm-prolog.sh", os.X_OK)


def check_control(deb, prefix):
    dynamic = run("readelf", "--dynamic", "--version-info", prefix / "bin/shakedown").stdout
    newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic)))
    control = run("dpkg-deb", "--field", deb).stdout
    assert f"\nDepends: libc6 (>= 2.{newest})\n" in control
    assert f"Architecture: {run('dpkg', '--print-architecture').stdout}" in control
    assert re.search(r"^Recommends: .*openssh-client.*libcurl4", control, re.MULTILINE)


def check_man_pages(sd, prefix):
    """Each renders without a warning, and has every word of its --help."""
    commands = re.findall(r"^  ([a-z]+)  +[A-Z]", sd("--help").stdout, re.MULTILINE)
    helps = {f"shakedown-{name}": sd(name, "--help").stdout for name in commands}
    helps["shakedown"] = sd("--help").stdout
    helps["cluster-validate"] = sd("help", program=prefix / "bin/cluster-validate").stdout
    folder = prefix / "share/man/man1"
    assert {path.name for path in folder.iterdir()} == {f"{name}.1.gz" for name in helps}
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
    pages = {}
    for name, text in helps.items():
        page = run("man", "--warnings=w", name, env=env)
        assert page.stderr == "", name
        pages[name] = page.stdout
        shown = {word.strip("()") for word in page.stdout.split()}
        text = re.sub(r"^(Usage|Options|Examples|[A-Z][a-z]+s):", "", text, flags=re.MULTILINE)
        assert {word.strip("()") for word in text.split()} <= shown, name
    assert re.search(
        r"\n +traffic\s.*\n(.*\n)? +Takes --root.DIR, --duration.TIME\n", pages["shakedown-probe"]
    )
    assert b"(may be repeated)" in gzip.decompress((folder / "shakedown-judge.1.gz").read_bytes())


# What is typed before a tab, and the line after it.
COMPLETIONS = {
    "shakedown jud": "shakedown judge",
    "shakedown help jud": "shakedown help judge",
    "shakedown judge --wai": "shakedown judge --waivers",
    "shakedown judge --contract unique-": "shakedown judge --contract unique-file",
    "shakedown judge --contract=unique-": "shakedown judge --contract=unique-file",
    "shakedown parse unique-": "shakedown parse unique-file",
    "shakedown run node --out sto intra": "shakedown run node --out sto intranode",
    "shakedown run --launcher=ku": "shakedown run --launcher=kubernetes",
    "shakedown run --launcher=ssh intra": "shakedown run --launcher=ssh intranode",
    "shakedown demo --stages node,intra": "shakedown demo --stages node,intranode",
    "shakedown probe gpu-b": "shakedown probe gpu-burn",
    "shakedown probe gpu-burn --da": "shakedown probe gpu-burn --datatype",
    "shakedown probe gpu-burn --f": "shakedown probe gpu-burn --flip",
    "shakedown init --profile heal": "shakedown init --profile health",
    "shakedown calc check": "shakedown calc checkpoint",
    "shakedown agen": "shakedown agen",
    "cluster-validate a": "cluster-validate all",
}
SHELLS = {
    "bash --norc -i": "source {share}/bash-completion/completions/shakedown",
    "zsh -f -i": "fpath=({share}/zsh/*(/) $fpath); autoload compinit; compinit -u -D",
}


def check_completion(folder, prefix, shell):
    """Types each line and a tab at a terminal, then has the shell echo what the line became."""
    (folder / "unique-file").touch()
    terminal, inner = pty.openpty()
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "TERM": "dumb", "HOME": str(folder)}
    streams = {"stdin": inner, "stdout": inner, "stderr": inner}
    process = subprocess.Popen(["setsid", "--ctty", *shell.split()], cwd=folder, env=env, **streams)
    os.close(inner)
    lines = [
        SHELLS[shell].format(share=prefix / "share"),
        *(f"{typed}\t\x01echo >>lines " for typed in COMPLETIONS),
        "echo ended$((6 * 7))\n",
    ]
    try:
        os.write(terminal, "\n".join(lines).encode())
        seen = b""
        while b"ended42" not in seen:
            assert select.select([terminal], [], [], 120)[0], seen
            seen += os.read(terminal, 4096)
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
    assert (folder / "lines").read_text().splitlines() == list(COMPLETIONS.values())
    (folder / "lines").unlink()


def test_packages(sd, tmp_path_factory):
    """One test, since each of pytest's processes would otherwise make the packages again."""
    folder = tmp_path_factory.mktemp("packages")
    deb = make_packages(folder)
    for prefix in (folder / "deb/usr", folder / "tarball"):
        check_files(prefix)
        check_main_job(type(sd)(tmp_path_factory.mktemp("job")), prefix)
    check_control(deb, folder / "deb/usr")
    assert (folder / "deb/usr/share/zsh/vendor-completions/_shakedown").exists()
    assert (folder / "tarball/share/zsh/site-functions/_shakedown").exists()
    check_man_pages(sd, folder / "tarball")
    for shell in SHELLS:
        check_completion(sd.folder, folder / "deb/usr", shell)
