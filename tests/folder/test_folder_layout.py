"""What `import` stores, and what is an input or an output of the verdict."""

import csv
import gzip
import hashlib
import json
import re
import shutil

import pytest
from evidence_folder import ALLREDUCE, RAILS, STORAGE, Folder, contract, reasons, writes

from logs import GIB, nccl_log, perftest_log

LOG = nccl_log()
ENCODINGS = {
    "plain": LOG.encode(),
    "gzip": gzip.compress(LOG.encode(), mtime=0),
    "crlf": LOG.replace("\n", "\r\n").encode(),
    "utf-16": LOG.encode("utf-16"),
    "bom": LOG.encode("utf-8-sig"),
    "latin-1": LOG.encode() + b"caf\xe9\0\0",
}


def table(run):
    with open(run / "metrics.csv", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("options", "stage"), [((), "imported"), (("--stage", "4"), "pairs")])
def test_layout(sd, options, stage):
    ev = Folder(sd)
    run = ev.add(LOG, *options)
    assert re.fullmatch(stage + r"/\d{8}T\d{6}Z", str(run.relative_to(ev.path)))
    names = {path.name for path in run.iterdir()}
    assert names == {"manifest.json", "summary.json", "metrics.csv", "raw"}
    assert (ev.path / "contract.yaml").read_text() == contract()
    manifest = json.loads((run / "manifest.json").read_text())
    assert manifest["origin"] == "imported"
    assert manifest["contract_sha256"] == hashlib.sha256(contract().encode()).hexdigest()
    assert manifest["shakedown"]["sha256"] == hashlib.sha256(sd.executable.read_bytes()).hexdigest()
    assert json.loads((run / "summary.json").read_text())["verdict"] == "accept"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_raw_files_are_kept_byte_for_byte(sd, encoding):
    ev = Folder(sd)
    (raw,) = (ev.add(ENCODINGS[encoding]) / "raw").iterdir()
    assert raw.read_bytes() == ENCODINGS[encoding]
    assert ev.verdict() == "accept"


def test_files_of_one_name_are_all_kept(sd):
    ev = Folder(sd)
    sd.write("logs/a/ar.log", nccl_log(100))
    sd.write("logs/b/ar.log", LOG)
    sd.write("logs/readme.txt", "greetings")
    sd("import", "ev", "--contract", "pod.yaml", "logs", status=0)
    verdict = ev.judge()
    assert verdict["verdict"] == "reject"
    assert sorted(file["use"] for file in verdict["files"]) == ["unrecognised", "used", "used"]


def test_every_stored_format_has_a_version(sd):
    ev = Folder(sd)
    run = ev.run()
    for path in (run / "manifest.json", run / "summary.json", ev.path / "journal.head"):
        assert json.loads(path.read_text())["version"] == 1
    first = json.loads((ev.path / "journal.jsonl").read_text().splitlines()[0])
    assert (first["format"], first["rules"]) == (1, 1)


def test_judge_writes_nothing_and_the_folder_can_move(sd):
    ev = Folder(sd)
    ev.run(100)
    before, verdict = ev.files(), ev.judge("--at", "2027-01-01")
    assert ev.files() == before
    shutil.move(ev.path, sd.folder / "far away")
    for name in ("pod.yaml", "in1.log"):
        (sd.folder / name).unlink()
    assert sd.judge("far away/", "--at", "2027-01-01") == verdict


@pytest.mark.parametrize(("busbw", "forged", "verdict"), [(100, 480, "reject"), (480, 1, "accept")])
def test_metrics_and_summary_are_outputs_only(sd, busbw, forged, verdict):
    ev = Folder(sd)
    run = ev.run(busbw)
    (run / "metrics.csv").write_text(f"metric,value,unit\ncollective.busbw,{forged},GB/s\n")
    (run / "summary.json").write_text('{"verdict": "conditional"}')
    assert ev.verdict() == verdict


@pytest.mark.parametrize("formula", ["=1+1", "+SUM(A1)", "-2+3", "@A1"])
def test_formulas_stay_text(sd, formula):
    run = Folder(sd).add(f"metric,value,unit,note\nsite.name,{formula},text,{formula}\n")
    (row,) = table(run)
    assert row["value"] == row["note"] == "'" + formula


@pytest.mark.parametrize(
    ("stated", "shown"), [("measured", "imported"), ("simulated", "simulated")]
)
def test_a_table_cannot_raise_its_own_origin(sd, stated, shown):
    run = Folder(sd).add(f"metric,value,unit,origin\nstorage.write,6,GB/s,{stated}\n")
    assert table(run)[0]["origin"] == shown


@pytest.mark.parametrize(
    ("gate", "log", "verdict"),
    [
        (ALLREDUCE, LOG, "accept"),
        (RAILS, perftest_log(), "accept"),
        (STORAGE, writes(), "accept"),
        (ALLREDUCE, nccl_log(439.99), "reject"),
        (ALLREDUCE, nccl_log(wrong=3), "reject"),
        (ALLREDUCE, nccl_log(transport="socket"), "reject"),
        (ALLREDUCE, nccl_log(transport=None), "hold"),
        (ALLREDUCE, nccl_log(wrong="N/A"), "hold"),
        (ALLREDUCE, nccl_log(ending="hang"), "hold"),
        (ALLREDUCE, nccl_log(ending="crash"), "reject"),
        (ALLREDUCE, LOG + nccl_log(sizes=(GIB,), ending="crash", pid=1), "reject"),
        (ALLREDUCE, LOG + nccl_log(pid=1).split("#       size")[0], "hold"),
        (RAILS, "\n".join(perftest_log().splitlines()[9:]) + "\n", "hold"),
    ],
    ids="good rdma table slow wrong socket unshown unvalidated hung crashed crashed-early "
    "no-rows unknown-direction".split(),
)
def test_metrics_as_a_loose_file_make_no_bad_run_look_good(sd, gate, log, verdict):
    run = Folder(sd, contract(gate)).add(log)
    assert sd.judge("--contract", "pod.yaml", run / "metrics.csv")["verdict"] == verdict


@pytest.mark.parametrize(
    "place", ["crash.log", "vendor/crash.log", "pairs/crash.log", "{}/crash.log", "{}/raw/x"]
)
def test_a_stray_log_holds(sd, place):
    ev = Folder(sd)
    name = place.format(ev.run().relative_to(ev.path))
    sd.write(f"ev/{name}", nccl_log(ending="crash"))
    verdict = ev.judge()
    assert verdict["verdict"] == "hold"
    assert f"{name} is not in the journal" in reasons(verdict, "evidence:intact")


def test_papers_and_copies_beside_the_results_are_no_strays(sd):
    ev = Folder(sd)
    ev.add(LOG)
    sd.write("ev/verdict.json", sd("judge", "ev", "--json").stdout)
    for name in ("SHA256SUMS", "signatures/buyer.sig", "imported/.DS_Store"):
        sd.write(f"ev/{name}", "text")
    sd.write("ev/report.html", f"<pre>\n{LOG}</pre>")
    sd.write("ev/copy.log", LOG)
    assert ev.verdict() == "accept"


def test_a_log_appended_to_a_raw_file_holds(sd):
    ev = Folder(sd)
    (raw,) = (ev.add(LOG) / "raw").iterdir()
    raw.write_text(LOG + nccl_log(ending="crash"))
    assert "has grown" in reasons(ev.judge(), "evidence:intact")


def test_results_without_their_manifest_are_not_reviewed(sd):
    ev = Folder(sd)
    (ev.run() / "manifest.json").unlink()
    verdict = ev.judge()
    assert verdict["gate"]["allreduce"]["state"] == "not-tested"
    assert "manifest.json is missing" in reasons(verdict, "evidence:intact")
