"""export, as it is and with --public."""

import csv
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess

import pytest
from exports import (
    entries,
    everything,
    identifiers_of,
    left_in,
    raw,
    snapshot,
    states,
    table,
    unpack,
)

from conftest import Shakedown
from logs import nccl_log, perftest_log


def imported(sd, hosts, extra="", *, cluster="", name="ev", gates=""):
    """A folder with one passing collective on these hosts, whose log ends in `extra`."""
    sd.write(
        "c.yaml",
        f"version: 1\nname: pod\ncluster:\n  nodes: {json.dumps(hosts)}\n  gpus_per_node: 1\n"
        f"{cluster}gates:\n"
        f"  - {{id: floor, metric: collective.busbw, min: 100 GB/s, each: node}}\n{gates}",
    )
    sd.write("run.log", (nccl_log(hosts=hosts, gpus=1) + extra).encode())
    sd("import", name, "--contract", "c.yaml", "run.log")


def public(sd, folder="ev", out="p.tar.gz", *more):
    sd("export", "--public", folder, "--out", out, "--aliases", "t.csv", *more, status=0)
    return unpack(sd.folder / out)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    sd = Shakedown(tmp_path_factory.mktemp("demo"))
    user = {"USER": "jmarlowe", "HOME": "/lustre/u/jmarlowe", "PROJECT": "moonshot-9"}
    sd("demo", "--out", "jmarlowe-ev", "--nodes", 3, "--soak=2h", "--fault=ecc-errors", env=user)
    before = snapshot(sd.folder / "jmarlowe-ev")
    result = json.loads(sd("export", "--public", "--json", "jmarlowe-ev", status=0).stdout)
    assert snapshot(sd.folder / "jmarlowe-ev") == before
    return sd, result, b"\n".join(before.values()).decode()


@pytest.mark.lengthy
def test_no_identifier_of_the_demo_is_left(demo):
    _, result, original = demo
    private = identifiers_of(original) | {"sim0", "sim[", "jmarlowe", "moonshot-9"}
    assert len(private) > 32
    assert '"train": "manifest"' in original
    assert left_in(unpack(result["out"]), private) == []
    assert os.path.basename(result["out"]) == "anonuser1-ev-public.tar.gz"
    assert result["replaced"]["host"] >= 2


def test_the_demo_is_judged_as_before_and_names_its_original(demo):
    sd, result, _ = demo
    files = unpack(result["out"])
    assert states(sd.judge(result["out"])) == states(sd.judge("jmarlowe-ev"))
    assert "anon[0001-0003]" in files["contract.yaml"]
    first = entries(files)[0]
    head = json.loads((sd.folder / "jmarlowe-ev/journal.head").read_text())["sha256"]
    assert (first["format"], first["original"]) == (1, {"sha256": head, "of": "journal.head"})
    names = {os.path.basename(name) for name in files}
    assert names >= {"metrics.csv", "summary.json", "report.html", "SHA256SUMS", "anon0001.log"}
    assert os.stat(result["aliases"]).st_mode & 0o777 == 0o600
    assert "anon000" in sd("report", result["out"], "--format", "markdown", status=0).stdout


SPELLINGS = """\
ssh mlopez@Kestrel-017.dc4.acme.com, then /home/mlopez/bin/run on KESTREL-018
squeue: kestrel-[017-018,040] and kestrel-01+
391.20kestrel-018:4001:4090 [0] NCCL INFO Bootstrap: Using eth0:10.20.30.41<0> fd12:3456:789a:1::17
peer 203.0.113.9:18515 via b8:ce:f6:0a:1b:2c = B8-CE-F6-0A-1B-2C = enxb8cef60a1b2c
Node GUID: 0x0c42a103008b40d0 0c42:a103:008b:40d0 "H-0c42a103008b40d0"[1](c42a103008b40d0)
gid fe80:0000:0000:0000:0c42:a103:008b:40d0 fe80::c42:a103:8b:40d0 ::ffff:10.20.30.41
GID: 254:128:00:00:00:00:00:00:12:66:161:03:00:139:64:208
GID: 00:00:00:00:00:00:00:00:00:00:255:255:10:20:30:41
"MF0;switch-de779e:SX6012/U1" Serial Number : MT2340J88735 and MT2340J88735 again
GPU-9667d95e-6d22-0c22-1f57-c481f13e7c44 Machine ID: 3d1219c7c4c5404aaa1f6d2a48adfda4
"""
SURVIVORS = """\
Driver Version: 570.86.15, VBIOS 96.00.99.00.01, MLNX_OFED_LINUX-5.8-1.0.1.1, firmware 28.39.1.2
libcurand.so.10.3.5.147 at 0000:19:00.0 on 2027-01-21T02:21:33 2027-01-21-02-21-33 127.0.0.1
reasons 0x0000000000000004, wrong element 0x3ff8a3d70a3d70a4, 4294967296 bytes, std::bad_alloc
a gpu of a node, GPU1 and /sys/devices/system/node/node1, node100, "gpu": 3, gpu=4
"""


def test_every_spelling_gets_the_same_alias(sd):
    imported(sd, ["kestrel-017", "kestrel-018"], SPELLINGS)
    files = public(sd)
    private = """kestrel mlopez acme .dc4 10.20.30 203.0.113 fd12:3456 b8:ce b8-ce b8cef6 c42a103
        a103: 66:161 10:20:30:41 de779e MT2340 9667d95e 3d1219c7""".split()
    assert left_in(files, private) == []
    aliases, log = table(sd.folder / "t.csv"), raw(files, "run.log")
    assert len(set(aliases.values())) == len(aliases)
    guid, address, mac = (aliases[k] for k in ("0c42a103008b40d0", "10.20.30.41", "b8cef60a1b2c"))
    groups = ":".join(re.findall("....", guid))
    assert f'0x{guid} {groups} "H-{guid}"[1]({guid})' in log
    assert f"fe80:0000:0000:0000:{groups}" in log
    assert ":".join(f"{byte:02}" for byte in bytes.fromhex(guid)) in log
    assert f"eth0:{address}<0>" in log
    assert f"::ffff:{address}" in log
    assert f"via {':'.join(re.findall('..', mac))} " in log
    assert f"enx{mac}" in log
    assert "anonuser1@anon0001.anondomain1.example, then /home/anonuser1/bin/run on anon0002" in log
    assert "391.20anon0002:4001" in log


@pytest.mark.parametrize("hosts", [["a", "b"], ["gpu", "node"], ["node1", "node10", "gpu1"]])
def test_awkward_names_go_and_ordinary_text_stays(sd, hosts):
    imported(sd, hosts, f"ready 7:{hosts[1]}\n{SURVIVORS}")
    rows = "".join(f"{host},0,gpu.temperature,40,C\n" for host in hosts)
    sd("import", "ev", sd.write(f"{hosts[0]}.csv", "node,gpu,metric,value,unit\n" + rows))
    sd("note", "ev", "--nodes", hosts[0], "--finding", "P3", "--as", "buyer", "Loud", status=0)
    files = public(sd)
    log, aliases = raw(files, "run.log"), table(sd.folder / "t.csv")
    assert log.endswith(f"ready 7:{aliases[hosts[1]]}\n{SURVIVORS}")
    assert re.findall(r" on +(\S+) device", log) == [aliases[host] for host in hosts]
    first = aliases[hosts[0]]
    assert raw(files, f"{first}.csv").startswith(f"node,gpu,metric,value,unit\n{first},0,gpu.temp")
    assert [first] in [entry.get("nodes") for entry in entries(files)]
    assert sd.judge("p.tar.gz")["verdict"] == "accept"


def test_contract_topology_and_waivers(sd):
    sd.write("map.csv", "node,leaf\ngpu[001-002],l1\nstore77,l2\n")
    cluster = (
        "  topology: map.csv\n"
        '  hosts: [{nodes: "gpu[001-002]", aliases: "10.9.8.[1-2]"},'
        " {nodes: gpu002, aliases: falcon}]\n"
    )
    gates = (
        "  - {id: hard, metric: collective.busbw, min: 900 GB/s, critical: false}\n"
        'waivers: [{gate: hard, nodes: "gpu[001-002]", owner: o, impact: i, remedy: r,'
        " expires: 2999-01-01}]\n"
    )
    imported(sd, ["gpu001", "gpu002"], cluster=cluster, gates=gates)
    sd("note", "ev", "--as", "buyer", "Falcon and GPU001 (10.9.8.1) were reseated", status=0)
    files = public(sd)
    assert left_in(files, ["gpu00", "gpu[", "store77", "falcon", "10.9.8"]) == []
    assert sd.judge("p.tar.gz")["verdict"] == sd.judge("ev")["verdict"] == "conditional"


def test_aliases_are_stable_and_the_table_grows(sd):
    imported(sd, ["tern05", "tern06"], SPELLINGS)
    first, before = public(sd), table(sd.folder / "t.csv")
    assert raw(public(sd, out="again.tar.gz"), "run.log") == raw(first, "run.log")
    assert table(sd.folder / "t.csv") == before
    imported(sd, ["tern01", "TERN06"], name="later")
    log, after = raw(public(sd, "later", "later.tar.gz"), "run.log"), table(sd.folder / "t.csv")
    assert after.items() > before.items()
    assert after["tern01"] not in before.values()
    assert re.findall(r" on +(\S+) device", log) == [after["tern01"], before["tern06"]]


def test_encoded_imports_and_attachments(sd):
    imported(sd, ["tern05", "tern06"])
    log = perftest_log() + " GID: 00:00:00:00:00:00:00:00:00:00:255:255:10:77:66:55\n"
    sd.write("tern05.log.gz", gzip.compress(log.encode()))
    sd.write("wide.log", nccl_log(hosts=["tern05", "tern06"], gpus=1, pid=9).encode("utf-16"))
    sd("import", "ev", "tern05.log.gz", "wide.log")
    photo = b"\x89PNG\0tern05"
    for name, content in ("tern05.png", photo), ("ticket.txt", b"tern06 is at 10.1.2.3\n"):
        sd("attach", "ev", sd.write(name, content), "--as", "buyer", "--kind", "other", status=0)
    files = public(sd)
    assert left_in(files, ["tern0", "10:77:66:55", "10.1.2.3"]) == []
    assert "RDMA_Write BW Test" in raw(files, "anon0001.log")
    assert "anon0002 device" in raw(files, "wide.log")
    assert "anon0002 is at 198.18." in everything(files)
    (note,) = (entry for entry in entries(files) if "omitted_sha256" in entry)
    assert note["omitted_sha256"] == hashlib.sha256(photo).hexdigest()
    assert "anon0001.png is left out" in note["text"]


def test_corpus(sd, corpus):
    kinds = "ibstat ibv_devinfo ibnetdiscover iblinkinfo nvidia-smi-q nccl-debug perftest dmesg"
    paths = [path for kind in kinds.split() for path in sorted((corpus / kind).iterdir())]
    paths += sorted((corpus / "nccl-tests").iterdir())
    paths = [path for path in paths if path.stat().st_size < 60_000]
    sd.write("c.yaml", "version: 1\ngates: [{id: f, metric: collective.busbw, min: 1 GB/s}]\n")
    sd("import", "ev", "--contract", "c.yaml", *paths)
    stored = [path.read_text(errors="replace") for path in sd.folder.glob("ev/*/*/raw/*")]
    private = identifiers_of("\n".join(stored))
    assert len(private) > 100
    assert left_in(public(sd), private) == []
    assert states(sd.judge("p.tar.gz")) == states(sd.judge("ev"))


def refused(sd, *args, status):
    before = snapshot(sd.folder)
    message = sd("export", *args, status=status).stderr
    assert snapshot(sd.folder) == before
    return message


def test_a_changed_gate_is_refused(sd):
    gate = "  - {id: lot, metric: gpu.serial, matches: '165*'}\n"
    imported(sd, ["tern05", "tern06"], gates=gate)
    rows = "node,gpu,metric,value,unit\ntern05,0,gpu.serial,1650124014249,text\n"
    sd("import", "ev", sd.write("s.csv", rows), status=0)
    assert "gate lot would go from pass to fail" in refused(sd, "--public", "ev", status=1)


def test_an_identifier_that_would_be_left_is_refused(sd):
    imported(sd, ["tern05", "tern06"])
    sd("import", "ev", sd.write("s.csv", "metric,value,unit,serial\nsite.fan,4,rpm,X1\n"), status=0)
    assert "serial X1 would be left in imported/" in refused(sd, "--public", "ev", status=1)


def test_damage_is_refused(sd):
    imported(sd, ["tern05", "tern06"])
    (log,) = sd.folder.glob("ev/*/*/raw/*")
    log.write_text(log.read_text().replace("480.00", "481.00"))
    assert "damaged" in refused(sd, "--public", "ev", status=1)


def test_nothing_is_overwritten_or_put_in_the_folder(sd):
    imported(sd, ["tern05", "tern06"])
    sd.write("old.tar.gz", "x")
    (sd.folder / "link").symlink_to("ev")
    for words, cause in [
        ("--out ev/p.tar.gz", "outside"),
        ("--public --aliases link/t.csv", "outside"),
        ("--public --out old.tar.gz", "exists"),
        ("--public --aliases c.yaml", "no table of aliases"),
        ("--public --out no/p.tar.gz", "no such folder"),
        ("--public --key k", "go together"),
        ("--aliases t.csv", "needs --public"),
    ]:
        assert cause in refused(sd, "ev", *words.split(), status=2)


def test_a_formula_stays_text(sd):
    imported(sd, ["=cmd|calc", "tern06"])
    sd("import", "ev", "--set", "note=@SUM(1)", sd.write("p.log", perftest_log()))
    files = public(sd)
    texts = [text for name, text in files.items() if name.endswith(".csv")]
    texts.append((sd.folder / "t.csv").read_text())
    cells = {cell for text in texts for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {"'=cmd|calc", "'@SUM(1)"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert left_in(files, ["cmd|calc"]) == []
    assert raw(public(sd, out="again.tar.gz"), "run.log") == raw(files, "run.log")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is missing")
def test_signatures_stay_with_the_original(sd):
    imported(sd, ["tern05", "tern06"])
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", sd.folder / "k"], check=True)
    sd.write("signers", "buyer,press " + (sd.folder / "k.pub").read_text())
    sd("sign", "ev", "--key", "k", "--as", "buyer", status=0)
    sd("export", "ev", status=0)
    plain = unpack(sd.folder / "ev.tar.gz")
    assert "signatures/buyer.sig" in plain
    files = public(sd, "ev.tar.gz", "p.tar.gz", "--key", "k", "--as", "press")
    assert [name for name in files if name.startswith("signatures")] == ["signatures/press.sig"]
    digest = hashlib.sha256(plain["SHA256SUMS"].encode()).hexdigest()
    assert entries(files)[0]["original"] == {"sha256": digest, "of": "SHA256SUMS"}
    for package in "ev.tar.gz", "p.tar.gz":
        sd("verify", package, "--allowed-signers", "signers", status=0)
    (sd.folder / "ev/report.html").write_text("edited")
    assert "not as it was sealed" in refused(sd, "--public", "ev", status=1)
