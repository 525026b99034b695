"""The readers of fio, IOR, mdtest, IO500 and MLPerf Storage, and how gates take their figures."""

import gzip
import json

import pytest

from peer_logs import (
    FIO_2_TEXT,
    FIO_TEXT,
    IO500,
    MIB,
    fio_job,
    fio_json,
    ior_json,
    ior_text,
    mdtest_text,
    mlperf,
)
from recorded import corpus_facts, measured, read_corpus

GIB = 1 << 30
DIRECT_WRITE = fio_json(fio_job("w", "write", 5), direct="1")
WHOLE = {
    "fio": DIRECT_WRITE,
    "fio-text": FIO_TEXT,
    "ior": ior_text("-e -C"),
    "ior-json": ior_json("-e -C"),
    "mdtest": mdtest_text("-N 1"),
    "io500": IO500,
    "mlperf-storage": mlperf(),
}


def read(sd, text):
    return sd.parse(sd.write("log", text.encode()))


def one(sd, text):
    (run,) = read(sd, text)
    return run


def caches(run, metric):
    found = [each for each in run["measurements"] if each["metric"] == metric]
    return [each["labels"].get("page_cache") for each in found]


def judge(sd, gate, text, *args):
    contract = sd.write("c.yaml", f"version: 1\ngates:\n  - {{id: g, {gate}}}\n")
    return sd.judge("--contract", contract, *args, sd.write("log", text.encode()))


def test_fio_gives_rates_operations_and_tails(sd):
    job = fio_job("r", "randread", 5, ioengine="libaio", iodepth=16, numjobs=4)
    run = one(sd, fio_json(job, direct="1"))
    labels = {"block": str(MIB), "pattern": "random", "concurrency": "64", "cache": "cold"}
    assert (run["status"], run["facts"]["job"]) == ("ok", "r")
    assert measured(run, "storage.read", **labels) == [5]
    assert measured(run, "storage.iops", op="read") == [pytest.approx(5e9 / MIB)]
    assert measured(run, "storage.latency", percentile=99) == [9]
    assert measured(run, "storage.write") == measured(run, "storage.wrong") == []


@pytest.mark.parametrize(
    ("second", "rates"),
    [
        ({}, [4]),  # 80 GB in the 20 s of the slower one
        ({"group": 1}, [4, 2]),
        ({"wait_for": "a"}, [4, 2]),
        ({"startdelay": 10}, [4, 2]),
    ],
)
def test_fio_adds_up_only_jobs_that_ran_together(sd, second, rates):
    log = fio_json(fio_job("a", "write", 4), fio_job("b", "write", 2, 20, **second))
    assert [rate for run in read(sd, log) for rate in measured(run, "storage.write")] == rates


def test_fio_jobs_are_timed_by_their_starts_where_it_gives_them(sd):
    jobs = [fio_job("a", "write", 4, extra={"job_start": 10**12 + ms}) for ms in (0, 10_000)]
    assert measured(one(sd, fio_json(*jobs)), "storage.write") == [4]


def served(host, *args, **options):
    return fio_job(*args, extra={"hostname": host, "port": 8765}, **options)


def test_fio_servers_are_timed_to_the_last_and_shown_apart(sd):
    log = fio_json(
        served("n1", "w", "write", 4),
        served("n1", "r", "read", 4, group=1),
        served("n2", "w", "write", 2, 20),
        served("n2", "r", "read", 4, group=1),
        served("n2", "All clients", "write", 99, group=1),
        key="client_stats",
        direct="1",
    )
    writes, reads = read(sd, "<n1> w: (g=0): rw=write, bs=(R) 1MiB-1MiB\n" + log)
    assert measured(writes, "storage.write", hosts=["n1", "n2"]) == [4]
    assert measured(writes, "storage.node_write", node="n2") == [2]
    # n1 had done its reads when n2 began its own.
    assert measured(reads, "storage.read") == [4]


def test_options_that_a_client_may_have_shifted_are_not_trusted(sd):
    first = served("n1", "w", "write", 4, numjobs=2)
    second = served("n1", "r", "read", 4, group=1, direct=1)
    _, reads = read(sd, fio_json(first, second, key="client_stats"))
    assert caches(reads, "storage.read") == [None]


@pytest.mark.parametrize(
    ("rw", "options", "cache"),
    [
        ("write", {}, "included"),
        ("write", {"end_fsync": 1}, "excluded"),
        ("write", {"end_fsync": 0}, "included"),
        ("write", {"fsync": 32}, "excluded"),
        ("write", {"fsync": 1000000}, "included"),
        ("write", {"sync": "none"}, "included"),
        ("read", {"end_fsync": 1}, "included"),
        ("read", {"buffered": 0}, "excluded"),
    ],
)
def test_fio_options_decide_about_the_page_cache(sd, rw, options, cache):
    assert caches(one(sd, fio_json(fio_job("j", rw, 5, **options))), f"storage.{rw}") == [cache]


def test_a_jobs_option_beats_the_global_one_and_a_late_sync_hides_latency(sd):
    run = one(sd, fio_json(fio_job("j", "write", 5, direct=0, end_fsync=1), direct="1"))
    assert set(caches(run, "storage.latency")) == {"included"}


def test_fio_text_of_both_generations(sd):
    writes, reads = read(sd, FIO_TEXT)
    assert measured(writes, "storage.write", block="65536") == [pytest.approx(800 * MIB / 1e9)]
    assert measured(writes, "storage.latency", percentile=50) == [0.0144]
    assert measured(reads, "storage.iops", concurrency="8", pattern="random") == [25600]
    assert measured(reads, "storage.latency", percentile=99.9) == [1.5]
    old = one(sd, FIO_2_TEXT)
    assert measured(old, "storage.write", block=str(MIB)) == [pytest.approx(200 * MIB / 1e9)]


def test_fio_text_beside_its_own_json_counts_once(sd):
    head, results = FIO_TEXT.split("\n\n", 1)
    assert measured(one(sd, f"{head}\n{DIRECT_WRITE}{results}"), "storage.write") == [5]
    assert len(read(sd, FIO_TEXT + DIRECT_WRITE + FIO_2_TEXT)) == 4


def test_an_interim_report_of_fio_gives_way_to_the_last(sd):
    interim = fio_json(fio_job("w", "write", 9, extra={"eta": 30}))
    assert measured(one(sd, interim + DIRECT_WRITE), "storage.write") == [5]
    assert one(sd, interim)["status"] == "incomplete"


@pytest.mark.parametrize(
    ("ended", "statuses"),
    [(1050, ["ok"]), (2000, ["incomplete", "ok"]), (500, ["incomplete", "ok"])],
)
def test_but_not_to_that_of_another_execution(sd, ended, statuses):
    def report(at, **extra):
        whole = json.loads(fio_json(fio_job("w", "write", 5, extra=extra)))
        return json.dumps(whole | {"timestamp": at}, indent=2) + "\n"

    both = report(1000, eta=50, elapsed=10) + report(ended, eta=0, elapsed=60)
    assert [run["status"] for run in read(sd, both)] == statuses


@pytest.mark.parametrize(("start", "rates"), [(5000, [5]), (5001, [1, 5])])
def test_a_report_of_fios_first_seconds_gives_way_by_its_start(sd, start, rates):
    early = fio_job("w", "write", 1, 1, extra={"eta": 2**31 - 1, "job_start": 5000})
    last = fio_job("w", "write", 5, extra={"job_start": start})
    runs = read(sd, fio_json(early) + fio_json(last))
    assert [measured(run, "storage.write") for run in runs] == [[rate] for rate in rates]


@pytest.mark.parametrize("report", [ior_text, ior_json])
def test_ior_gives_every_iteration(sd, report):
    run = one(sd, report("-e -C -R", repetitions=2, said="WARNING: nothing much"))
    assert (run["status"], run["facts"]["nodes"], run["facts"]["ranks"]) == ("ok", 2, 4)
    assert measured(run, "storage.write", block=str(MIB)) == [1.048576, 0.524288]
    assert measured(run, "storage.read", cache="cold") == [2.097152, 1.048576]
    assert measured(run, "storage.wrong") == [0]


@pytest.mark.parametrize(
    ("flags", "shape", "expected"),
    [
        ("-F", {}, ["included", "included"]),
        ("-o -e -C", {}, ["included", "excluded"]),  # -e is the file's name
        ("-Fe -C", {"nodes": 1}, ["excluded", "included"]),
        ("-O checkRead=1,fsync=1", {}, ["excluded", "included"]),
        ("--posix.odirect", {"nodes": 1}, ["excluded", "excluded"]),
        ("-r -C", {"repetitions": 2}, ["included", "included"]),
        ("-e -f script", {}, [None, None]),
    ],
)
def test_ior_options_decide_about_the_page_cache(sd, flags, shape, expected):
    run = one(sd, ior_text(flags, **shape))
    assert caches(run, "storage.write") + caches(run, "storage.read") == expected


def test_mdtest_gives_rates_of_the_phases_that_ran(sd):
    run = one(sd, mdtest_text("-u -N 1 -w 4096 -e 4096 -y -X"))
    assert (run["status"], run["facts"]["folder"]) == ("ok", "private")
    assert measured(run, "storage.metadata_rate", page_cache="excluded") == [4000, 90000, 20000]
    assert measured(run, "storage.wrong") == [0]
    slowest = measured(one(sd, mdtest_text("", iterations=3)), "storage.metadata_rate", op="create")
    assert slowest == [2000]


@pytest.mark.parametrize(
    ("flags", "nodes", "cached"),
    [
        ("-w 4096", 3, ["create", "stat", "read"]),
        ("-N 1", 2, ["read"]),
        ("-N 3", 3, ["stat", "read"]),
    ],
)
def test_mdtest_may_find_its_files_in_the_cache(sd, flags, nodes, cached):
    found = one(sd, mdtest_text(flags, nodes))["measurements"]
    assert [m["labels"]["op"] for m in found if m["labels"]["page_cache"] == "included"] == cached


def test_io500_and_mlperf_print_binary_units(sd):
    run = one(sd, IO500)
    assert measured(run, "storage.write", test="ior-easy") == [pytest.approx(10 * GIB / 1e9)]
    assert measured(run, "storage.metadata_rate", op="read", folder="shared") == [10000]
    assert measured(run, "storage.io500_score") == [20]
    run = one(sd, mlperf())
    assert measured(run, "storage.read", cache="cold") == [pytest.approx(GIB / 1e9)]
    assert measured(run, "storage.accelerator_utilization") == [93.5]
    run = one(sd, mlperf(save_checkpoint_io_mean_GB_per_second=2))
    assert measured(run, "storage.write", test="checkpoint") == [pytest.approx(2 * GIB / 1e9)]


BAD_CRC = "crc32c: verify failed at file v.0.0 offset 65536, length 65536\n"
BAD_READ = "WARNING: Incorrect data on read (7 errors found)."
TROUBLES = {
    "fio errno": (fio_json(fio_job("w", "write", 5, extra={"error": 28})), "failed", []),
    "fio went on": (fio_json(fio_job("w", "write", 5, extra={"first_error": 5})), "failed", []),
    "fio eilseq": (fio_json(fio_job("r", "read", 5, extra={"error": 84})), "failed", [1]),
    "fio crc before": (2 * BAD_CRC + DIRECT_WRITE, "failed", [2]),
    "fio crc after": (DIRECT_WRITE + BAD_CRC, "failed", [1]),
    "fio fsync": ("fio: end_fsync failed for file w.0.0\n" + DIRECT_WRITE, "failed", []),
    "fio text": (FIO_2_TEXT.replace("err= 0", "err= 5"), "failed", []),
    "fio ctrl-c": ("fio: terminating on signal 2\n" + DIRECT_WRITE, "incomplete", []),
    "fio server": ("fio: client n2 timed out\n" + DIRECT_WRITE, "incomplete", []),
    "fio null": (fio_json(fio_job("w", "write", 5, ioengine="null")), "incomplete", []),
    "fio idle": (fio_json(fio_job("w", "write", 0)), "incomplete", []),
    "fio no jobs": (fio_json(), "incomplete", []),
    "ior wrong": (ior_text("-R", said=BAD_READ), "failed", [7]),
    "ior wrong json": (ior_json("-R", said=BAD_READ), "failed", [7]),
    "ior no seed": (ior_text("-R -l random", said=BAD_READ), "incomplete", []),
    "ior fsync": (ior_text("-e", said="WARNING: fsync(7) failed"), "failed", []),
    "ior error": (ior_text("-e", said="ERROR: write(7) failed, (aiori-POSIX.c:1)"), "failed", []),
    "ior dummy": (ior_text("-e").replace("POSIX", "DUMMY"), "incomplete", []),
    "mdtest wrong": (
        mdtest_text("-X", said="ERROR: verifying the data on read (4 errors)!"),
        "failed",
        [4],
    ),
    "mdtest lost": (mdtest_text("", said="WARNING: unable to stat file f.1"), "failed", []),
    "mdtest barriers": (mdtest_text("-B 1"), "incomplete", []),
    "io500 invalid": (IO500.replace("20.000000", "20.000000 [INVALID]"), "incomplete", []),
    "io500 phase": (IO500.replace("find", "other"), "incomplete", []),
    "io500 wrong": (IO500 + "ERROR INVALID (phase_ior.c:43) Errors (6) in IOR\n", "failed", [6]),
    "mlperf bar": (mlperf("fail"), "failed", []),
}


@pytest.mark.parametrize("case", TROUBLES)
def test_trouble_is_never_ok(sd, case):
    log, status, wrong = TROUBLES[case]
    run = one(sd, log)
    assert (run["status"], measured(run, "storage.wrong")) == (status, wrong)


@pytest.mark.parametrize("name", WHOLE)
def test_no_cut_log_is_ok(sd, name):
    lines = WHOLE[name].splitlines(keepends=True)
    # These last lines say nothing more.
    needed = len(lines) - (name in ("fio-text", "ior-json"))
    for count in range(1, needed):
        sd.write(f"cut/{count}", "".join(lines[:count]).encode())
    runs = [json.loads(line) for line in sd("parse", "--json", "cut").stdout.splitlines()]
    assert {run["status"] for run in runs} == {"incomplete"}


@pytest.mark.parametrize("name", WHOLE)
def test_wrapping_changes_no_figure(sd, name):
    log = WHOLE[name]
    wrapped = {
        "plain": log.encode(),
        "windows": b"\xef\xbb\xbf" + log.replace("\n", "\r\n").encode(),
        "gzip": gzip.compress(log.encode()),
        "srun": "".join(f"0: {line}\n" for line in log.splitlines()).encode(),
        "pdsh": "".join(f"n1: {line}\n" for line in log.splitlines()).encode(),
    }
    found = {path: [] for path in wrapped}
    for run in sd.parse(*(sd.write(path, data) for path, data in wrapped.items())):
        found[run["file"]].append((run["status"], run["measurements"]))
    assert {status for status, _ in found["plain"]} == {"ok"}
    assert all(each == found["plain"] for each in found.values())


WRITE, READ = "metric: storage.write, min: 0.1 GB/s", "metric: storage.read, min: 0.1 GB/s"
BUFFERED = fio_json(fio_job("b", "write", 50))


@pytest.mark.parametrize(
    ("gate", "log", "args", "verdict"),
    [
        (WRITE, DIRECT_WRITE, [], "accept"),
        (WRITE, BUFFERED, [], "hold"),
        (WRITE, BUFFERED, ["--set", "page_cache=excluded"], "hold"),
        (WRITE, BUFFERED, ["--set", "cache=warm"], "hold"),
        (WRITE, BUFFERED + DIRECT_WRITE, [], "hold"),
        (WRITE + ", where: {page_cache: excluded}", BUFFERED + DIRECT_WRITE, [], "accept"),
        (WRITE + ", where: {page_cache: included}", BUFFERED, [], "accept"),
        ("metric: storage.write, min: 60 GB/s", BUFFERED, [], "reject"),
        (WRITE, FIO_TEXT, [], "hold"),
        (WRITE, FIO_TEXT, ["--set", "page_cache=excluded"], "accept"),
        (READ, mlperf(), [], "accept"),
        (READ, mlperf(caching=(0, 1)), [], "hold"),
        (WRITE, IO500, [], "accept"),
        (READ, IO500, [], "hold"),
        ("metric: storage.io500_score, min: 20", IO500, [], "accept"),
        (WRITE, DIRECT_WRITE + ior_text("-r -R", said=BAD_READ), [], "reject"),
        (WRITE, "metric,value,unit\nstorage.write,5,GB/s\n", [], "accept"),
        (
            READ,
            "metric,value,unit,cache,page_cache\nstorage.read,5,GB/s,warm,unknown\n",
            [],
            "accept",
        ),
    ],
    ids=lambda value: None if isinstance(value, list) else value[:30].split("\n")[0],
)
def test_a_figure_that_may_be_the_caches_passes_only_when_asked_for(sd, gate, log, args, verdict):
    assert judge(sd, gate, log, *args)["verdict"] == verdict


FORMATS = ("fio", "ior", "mdtest", "io500", "mlperf-storage")
# These describe the file, and no gate could use them.
ABOUT_THE_FILE = {"has_summary"}


def first(runs, metric, unit=1, **labels):
    """In units of so many bytes a second, for a rate."""
    values = measured(runs[0], metric, **labels)
    return values[0] * (1e9 / unit if unit > 1 else 1) if values else 0


def phases(runs):
    return len([each for each in runs[0]["measurements"] if "test" in each["labels"]])


FACTS = {
    "version": lambda runs: "fio-" + runs[0]["facts"]["tool_version"],
    "jobs": len,
    "job0_read_bw_kib_s": lambda runs: int(first(runs, "storage.read", 1024) + 1e-6),
    "job0_write_bw_kib_s": lambda runs: int(first(runs, "storage.write", 1024) + 1e-6),
    "read_mib_s_result_row": lambda runs: first(runs, "storage.read", MIB),
    "write_mib_s_result_row": lambda runs: first(runs, "storage.write", MIB),
    "tasks": lambda runs: runs[0]["facts"]["ranks"],
    "file_creation_mean_ops_s": lambda runs: first(runs, "storage.metadata_rate", op="create"),
    "file_stat_mean_ops_s": lambda runs: first(runs, "storage.metadata_rate", op="stat"),
    "total_score": lambda runs: first(runs, "storage.io500_score"),
    "result_lines": phases,
    "num_accelerators": lambda runs: runs[0]["facts"]["ranks"],
    "train_au_mean_percentage": lambda runs: first(runs, "storage.accelerator_utilization"),
    "train_au_meet_expectation": lambda runs: "success" if runs[0]["status"] == "ok" else "fail",
    "train_io_mean_MB_per_second": lambda runs: first(runs, "storage.read", MIB),
}


@pytest.mark.parametrize("folder", FORMATS)
def test_every_fact_is_reproduced(sd, corpus, folder):
    recorded, runs = corpus_facts(corpus, folder), read_corpus(sd, corpus, [folder])
    assert recorded and set(runs) == set(recorded)
    assert {(r["format"], r["status"]) for found in runs.values() for r in found} == {
        (folder, "ok")
    }
    for path, facts in recorded.items():
        for fact in facts.keys() - ABOUT_THE_FILE:
            found = FACTS[fact](runs[path])
            written = facts[fact] if isinstance(found, str) else pytest.approx(float(facts[fact]))
            assert found == written, (path, fact)


@pytest.mark.lengthy
def test_no_other_file_is_read_as_one_of_these_formats(sd, corpus):
    others = sorted(path.name for path in corpus.iterdir() if path.name not in FORMATS)
    runs = read_corpus(sd, corpus, others)
    assert [path for path in runs if {run["format"] for run in runs[path]} & set(FORMATS)] == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("io500", "TOTAL 20.000000", "TOTAL 1e200"),
        ("mdtest", "2000.0 4000", "1e200 1e200"),
        ("mlperf-storage", "93.5", "935"),
    ],
)
def test_an_absurd_figure_leaves_the_run_incomplete(sd, name, old, new):
    assert one(sd, WHOLE[name].replace(old, new))["status"] == "incomplete"
