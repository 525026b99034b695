"""What launchers, terminals and editors put around output does not change its result."""

import gzip
import json

import pytest
from samples import CSV, HEALTHY, meaning, read, read_each, read_one, values

from logs import nccl_log, perftest_log

LOGS = dict(HEALTHY)
LOGS["crash"] = nccl_log(gpus=2, ending="crash")
STAMP = "2026-01-02T03:04:05.123456789"
LINES = {
    "Open MPI 4": "[1,0]<stdout>:{}",
    "Open MPI 5": "[prterun-head-77@1,0]<stdout>: {}",
    "MPICH": "[0] {}",
    "srun": "0: {}",
    "srun, padded": "   0: {}",
    "torchrun": "[rank0]:{}",
    "torchrun --tee": "[default0]:{}",
    "kubectl --timestamps": STAMP + "+01:00 {}",
    "kubectl --prefix": "[pod/launcher/main] {}",
    "container runtime": STAMP + "Z stdout F {}",
    "time in brackets": "[2026-01-02 03:04:05] {}",
    "pdsh": "gpu001: {}",
    "pdsh by address": "192.0.2.7: {}",
    "kubectl around mpirun": f"[pod/launcher/main] {STAMP}Z [1,0]<stdout>:{{}}",
    "pdsh around mpirun": "gpu001: [1,0]<stdout>:{}",
    "time around pdsh around srun": STAMP + "Z gpu001:  0: {}",
    "colour": "\x1b[1;32m{}\x1b[0m\x1b[K",
    "coloured prefix": "\x1b[36m 0:\x1b(B\x1b[m {}",
    "window title": "\x1b]0;head\a{}",
    "link": "\x1b]8;;\x1b\\{}",
    "trailing blanks": "{} \t",
    "blank lines": "{}\n",
}
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two parts": lambda text: b"".join(
        gzip.compress(part.encode()) for part in (text[:50], text[50:])
    ),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
}


def wrap(form, text):
    return "".join(form.format(line) + "\n" for line in text.splitlines())


@pytest.mark.parametrize("name", LINES)
def test_prefixes_and_colour(sd, name):
    found = read_each(sd, [*LOGS.values(), *(wrap(LINES[name], log) for log in LOGS.values())])
    added = ("node", "hosts") if "pdsh" in name else ()
    results = [meaning(run, but=added) for (run,) in found]
    assert results[len(LOGS) :] == results[: len(LOGS)]


@pytest.mark.parametrize("name", SAVED)
def test_encodings(sd, name):
    texts = [*HEALTHY.values(), CSV]
    results = [meaning(run) for (run,) in read_each(sd, [*texts, *map(SAVED[name], texts)])]
    assert {status for _, status, _, _ in results} == {"ok"}
    assert results[len(texts) :] == results[: len(texts)]


def test_no_result_is_lost_under_a_long_banner(sd):
    banner = "".join(f"Welcome, line {i}\n" for i in range(150))
    texts = [*HEALTHY.values(), CSV]
    found = read_each(sd, [*texts, *(banner + text for text in texts)])
    results = [meaning(run) for (run,) in found]
    assert results[len(texts) :] == results[: len(texts)]


def test_no_result_is_lost_among_joined_files(sd):
    texts = list(HEALTHY.values())
    alone = [meaning(run) for (run,) in read_each(sd, texts)]
    joined = read(sd, "Connection closed.\n".join(2 * texts) + CSV)
    assert sorted(map(str, map(meaning, joined))) == sorted(
        map(str, [*alone, *alone, meaning(read_one(sd, CSV))])
    )


@pytest.mark.parametrize("name", ["nccl-json", "perftest-json"])
def test_a_document_that_has_lost_its_start_is_incomplete(sd, name):
    assert read_one(sd, HEALTHY[name].removeprefix("{\n"))["status"] == "incomplete"


@pytest.mark.parametrize("name", ["nccl-json", "perftest-json"])
def test_documents_that_share_a_line_are_all_read(sd, name):
    line = json.dumps(json.loads(HEALTHY[name]))
    assert list(map(meaning, read(sd, 3 * line))) == 3 * [meaning(read_one(sd, HEALTHY[name]))]


def test_a_table_is_found_behind_a_very_long_column_name(sd):
    table = f"{'x' * 20000},metric,value,unit\n,rdma.bandwidth,187,Gb/s\n"
    assert values(read_one(sd, table), "rdma.bandwidth") == [187]


def test_a_summary_far_down_in_a_log_is_no_table_of_ours(sd):
    log = nccl_log() + 100 * "\n" + "| Metric | Value |\n| loss | 2.1 |\n"
    assert meaning(read_one(sd, log)) == meaning(read_one(sd, nccl_log()))


def test_a_tag_inside_a_row(sd):
    clean = nccl_log()
    tagged = wrap(LINES["Open MPI 4"], clean).replace("480.00       0 ", "480.00 0[1,0]<stdout>: ")
    assert tagged.count("<stdout>") == clean.count("\n") + 3
    assert meaning(read_one(sd, tagged)) == meaning(read_one(sd, clean))


def test_notices_are_ignored(sd):
    notices = "+ mpirun -np 16 all_reduce_perf\nWarning: Permanently added 'gpu002' to the list.\n"
    noisy = "".join(notices + line for line in nccl_log().splitlines(True))
    assert meaning(read_one(sd, noisy)) == meaning(read_one(sd, nccl_log()))


def test_pdsh_keeps_the_hosts_apart(sd):
    first, second = (
        wrap(host + ": {}", perftest_log(rate)).splitlines(True)
        for host, rate in (("gpu001", 391.0), ("gpu002", 195.0))
    )
    runs = read(sd, "".join(a + b for a, b in zip(first, second, strict=True)))
    assert [(run["facts"]["node"], values(run, "rdma.bandwidth")) for run in runs] == [
        ("gpu001", [391]),
        ("gpu002", [195]),
    ]


def test_another_rank_fails_the_run(sd):
    log = wrap("0: {}", nccl_log(ending="hang")) + "9: gpu002: Test NCCL failure a.cu:1 'x'\n"
    assert read_one(sd, log)["status"] == "failed"


def test_one_log_may_hold_several_tools(sd):
    runs = read(sd, perftest_log() + nccl_log() + HEALTHY["nccom-test"])
    assert sorted((run["format"], run["status"]) for run in runs) == [
        ("nccl-tests", "ok"),
        ("nccom-test", "ok"),
        ("perftest", "ok"),
    ]


def test_content_decides_and_not_the_name(sd):
    packed = gzip.compress(nccl_log().encode())
    (run,) = sd.parse(sd.write("table.csv", packed))
    assert run["format"] == "nccl-tests"
    assert meaning(run) == meaning(read_one(sd, packed))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not recognised"),
        (b"The busbw looked fine in the BW Test.\n", "not recognised"),
        (b"Look for `Test NCCL failure` or `Couldn't allocate MR`.\n", "not recognised"),
        (b"file\terror\na.log\tFailed status 12\n", "not recognised"),
        (gzip.compress(nccl_log().encode())[:-20], "cut short"),
        (gzip.compress(nccl_log().encode())[:-8] + bytes(8), "damaged"),
    ],
    ids=["empty", "prose", "quoted failure", "table of failures", "cut gzip", "damaged gzip"],
)
def test_what_is_no_result_is_refused(sd, content, message):
    result = sd("parse", sd.write("input", content), status=2)
    assert message in result.stderr
    assert result.stdout == ""
