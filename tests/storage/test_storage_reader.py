"""The reader's arithmetic and blame, on output that the tests write."""

import json

import pytest
from pytest import approx

from storage_jobs import contract, figure, remarks, results, serious, unmet

HOSTS = ["n1", "n2", "n3", "n4"]
GB = 10**9
AGREED = {
    "write": {"size": "16 GB"},
    "read": {"size": "16 GB", "duration": "6 s"},
    "metadata": {"files": 4},
    "kv": {"size": "1 MiB", "objects": 4, "concurrency": 4, "duration": "10 s"},
}


def step(path, name, seconds, answers, work=None, **more):
    usual = {"files": 4, "file_bytes": GB, "threads": 4, "block": 1 << 20, "access": "direct"}
    nodes = [{"position": i, "objects": 4, **answer} for i, answer in enumerate(answers)]
    head = {"storage": "step", "path": path, "step": name, "seconds": seconds}
    return {**head, "work": usual | (work or {}), "nodes": nodes, **more}


def moved(*seconds, **more):
    return [{"bytes": 4 * GB, "seconds": each, **more} for each in seconds]


def alone(suspect, own, other):
    """One round of a retest, in which each took so many seconds."""
    turns = [moved(own, position=suspect), moved(other, position=0)]
    return [step("write", "alone", 1, turn, suspect=suspect) for turn in turns]


def burst(*seconds, **work):
    return [
        step("write", "burst", max(seconds), moved(*seconds), work),
        step("write", "verify", 1, moved(1, 1, 1, 1)),
    ]


def log(sd, path, lines, end=True, hosts=HOSTS, root="/fs"):
    first = {"shakedown": "storage", "version": 1, "time": "2027-03-01T12:00:00Z", "host": "n1"}
    first |= {"hosts": hosts, "protocol": "posix", "root": root, "paths": [path]}
    lines = [first | {"gpus": 8, "slow_below": 0.7}, *lines, *[{"end": "done"}] * end]
    return sd.write("s.log", "".join(json.dumps(line) + "\n" for line in lines))


def judge(sd, path, lines, gates=(), **options):
    contract(sd, "n[1-4]", {"path": "/fs", "paths": [path], path: AGREED[path]}, gates)
    return sd.judge("--contract=c.yaml", log(sd, path, lines, **options))


def test_a_burst_lasts_until_its_slowest_writer_is_done(sd):
    [run] = sd.parse(log(sd, "write", burst(2, 2, 2, 2.5)))
    assert figure(run, "storage.write") == approx(16 / 2.5)
    assert figure(run, "storage.node_write", node="n4") == approx(1.6)
    assert figure(run, "storage.node_pace", node="n4") == approx(80)


def test_a_node_that_stays_slow_alone_is_named(sd):
    floor = {"id": "floor", "metric": "storage.write", "min": "5 GB/s"}
    verdict = judge(sd, "write", burst(2, 2, 8, 2) + 3 * alone(2, 4, 1), [floor])
    assert unmet(verdict) == {"storage-slow-writer": "fail", "floor": "fail"}
    assert verdict["nodes_with_findings"] == ["n3"]


def test_an_uneven_share_of_a_saturated_storage_names_nobody(sd):
    verdict = judge(sd, "write", burst(2, 2, 8, 2) + alone(2, 4, 1) + alone(2, 1.1, 1))
    assert verdict["verdict"] == "accept" and verdict["nodes_with_findings"] == []


@pytest.mark.parametrize("rounds", [0, 2])
def test_a_slow_node_without_its_whole_retest_holds(sd, rounds):
    verdict = judge(sd, "write", burst(2, 2, 8, 2) + rounds * alone(2, 4, 1))
    assert unmet(verdict) == {"storage-slow-writer": "not-tested"}


@pytest.mark.parametrize(("witness", "blamed"), [(0, "n2"), (3, "storage")])
def test_a_reader_is_blamed_only_if_another_reads_the_same_files_right(sd, witness, blamed):
    def reading(name, position, wrong):
        answers = moved(1, 1, 1, 1)
        answers[position] |= {"wrong": wrong, "file": "data/2.0", "offset": 4097}
        return step("write", name, 1, answers)

    lines = [reading("verify", 1, 3), reading("recheck", 1, 1), reading("witness", 0, witness)]
    verdict = judge(sd, "write", burst(2, 2, 2, 2)[:1] + lines)
    [finding] = serious(verdict)
    assert verdict["verdict"] == "reject" and finding["part"] == blamed
    assert "data/2.0 at offset 4097" in finding["text"]
    assert verdict["nodes_with_findings"] == [blamed] * (blamed != "storage")


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (burst(2, 2, 2, 2), {"end": False}),
        (burst(2, 2, 2, 2)[:1], {}),
        (burst(2, 2, 2), {}),
        ([], {}),
        (
            [step("write", name, 1, moved(1, 1)) for name in ("burst", "verify")],
            {"hosts": HOSTS[:2]},
        ),
        (burst(2, 2, 2, 2), {"hosts": []}),
        (burst(2, 2, 2, 2), {"root": "/local/nvme"}),
        (burst(2, 2, 2, -2), {}),
        (burst(*[1e-300] * 4), {}),
        (burst(2, 2, 2, 2) * 600, {}),
        ([step("write", name, 1, moved(1, 1, 1, 1, bytes=8)) for name in ("burst", "verify")], {}),
        (burst(2, 2, 2, 2)[:1] + [step("write", "verify", 1, moved(1, 1, 1, 1, wrong=-1))], {}),
    ],
)
def test_less_than_the_whole_test_passes_nothing(sd, lines, options):
    assert judge(sd, "write", lines, **options)["gate"]["storage-write-tested"]["state"] == (
        "not-tested"
    )


def test_nodes_that_wrote_one_by_one_or_too_little_have_not_been_tested(sd):
    contract(sd, "n[1-4]", {"path": "/fs", "paths": "write", "write": {"size": "4 GB"}})
    for host in HOSTS:
        lines = [step("write", name, 1, moved(1)) for name in ("burst", "verify")]
        (sd.folder / log(sd, "write", lines, hosts=[host])).rename(sd.folder / f"{host}.log")
    verdict = sd.judge("--contract=c.yaml", *[f"{host}.log" for host in HOSTS])
    assert unmet(verdict) == {"storage-write-tested": "not-tested"}
    lines = [
        step("write", name, 1, moved(1, 1, 1, 1), {"files": 3}) for name in ("burst", "verify")
    ]
    assert unmet(judge(sd, "write", lines)) == {"storage-write-tested": "not-tested"}


def loaders():
    files = {"timed_files": 4, "slowest_file": "data/1.2", "slowest_rate": 90, "median_rate": 100}
    answers = moved(8, 8, 8, 10, **files)
    answers[1] |= {"slowest_file": "data/2.3", "slowest_rate": 20}
    seconds = [
        {"storage": "second", "path": "read", "step": "cold", "second": at, "bytes": [rate] * 4}
        for at, rate in enumerate([100, 100, 90, 80, 70, 50, 1])
    ]
    return [
        step("read", "fullness", 1, [{"total_bytes": 200, "free_bytes": 50}]),
        *seconds,
        step("read", "cold", 10, answers, {"duration": 6}),
        step("read", "warm", 1, moved(1, 1, 1, 1)),
    ]


def test_the_figures_of_loaders(sd):
    [run] = sd.parse(log(sd, "read", loaders()))
    assert figure(run, "storage.read", cache="cold") == approx(1.6)
    assert figure(run, "storage.read", cache="warm") == approx(16)
    assert figure(run, "storage.gpu_read", cache="cold") == approx(0.4 / 8)
    assert figure(run, "storage.dataset_size") == 16 * GB and figure(run, "storage.passes") == 1
    assert figure(run, "storage.decline") == approx(40) and figure(run, "storage.fullness") == 75
    assert figure(run, "storage.file_pace") == approx(20)
    assert "a hot spot: n2 read data/2.3 at 20%" in remarks(run)


def test_warm_reads_meet_no_floor_unless_it_asks_for_them(sd):
    floor = {"id": "floor", "metric": "storage.read", "min": "10 GB/s"}
    warm = floor | {"id": "warm", "where": {"cache": "warm"}}
    assert unmet(judge(sd, "read", loaders(), [floor, warm])) == {"floor": "fail"}
    only_warm = unmet(judge(sd, "read", loaders()[-1:], [floor]))
    assert only_warm["floor"] == only_warm["storage-read-tested"] == "not-tested"


def test_tails_are_of_all_requests_and_need_enough_of_them(sd):
    answers = [{"read_us": [[100, 2497], [900, 3]], "write_us": [[2000, 100]]} for _ in HOSTS]
    answers[3]["read_us"] = [[100, 2380], [500, 117], [900, 3]]
    [run] = sd.parse(log(sd, "kv", [step("kv", "requests", 10, answers, {"file_bytes": 10**6})]))
    tails = {
        op: [figure(run, "storage.latency", op=op, percentile=at) for at in (50, 99, 99.9)]
        for op in ("read", "write")
    }
    assert tails == {"read": approx([0.1, 0.5, 0.9]), "write": [2, None, None]}
    assert figure(run, "storage.node_latency", op="read", node="n1", percentile=99) == approx(0.1)
    assert figure(run, "storage.node_latency", op="read", node="n4", percentile=99) == approx(0.5)
    assert figure(run, "storage.iops", op="read") == 1000
    assert figure(run, "storage.kv_rate", op="write") == approx(0.04)
    assert results(run, "storage.read") == results(run, "storage.write") == []


def requests(seconds=10, tail=900, **work):
    answers = [{"read_us": [[tail, 100]], "write_us": [[2000, 100]]} for _ in HOSTS]
    return [step("kv", "requests", seconds, answers, {"duration": 10, **work})]


def cold(**work):
    return [step("read", "cold", 10, moved(8, 8, 8, 8), {"duration": 6, **work})]


def small_files(files=4, steps=("create", "stat", "read", "delete"), size=4096):
    work = {"files": files, "file_bytes": size}
    return [
        step("metadata", name, 1, moved(1, 1, 1, 1), work | {"shelf": shelf})
        for shelf in ("shared", "private")
        for name in steps
    ]


@pytest.mark.parametrize(
    ("path", "lines", "state"),
    [
        ("read", loaders(), "pass"),
        ("read", [step("read", "cold", 10, moved(8, 8, 8, 8), {"duration": 0})], "not-tested"),
        ("read", [step("read", "cold", 2, moved(2, 2, 2, 2), {"duration": 6})], "not-tested"),
        ("read", cold(), "pass"),
        ("read", cold(block=64 << 20), "not-tested"),
        ("read", cold(threads=64), "not-tested"),
        ("write", burst(2, 2, 2, 2, block=64 << 20), "not-tested"),
        ("write", burst(2, 2, 2, 2, threads=9), "not-tested"),
        ("metadata", small_files(files=1, size=16384), "not-tested"),
        ("kv", requests(), "pass"),
        ("kv", requests(threads=2), "not-tested"),
        ("kv", requests(seconds=1, duration=1), "not-tested"),
        ("kv", requests(files=1024, file_bytes=4096), "not-tested"),
        ("kv", requests(files=1, file_bytes=1 << 20), "not-tested"),
        ("kv", requests(tail=-900), "not-tested"),
        ("metadata", small_files(), "pass"),
        ("metadata", small_files(files=3), "not-tested"),
        ("metadata", small_files(steps=["delete"]), "not-tested"),
    ],
)
def test_a_path_counts_only_as_large_and_as_long_as_agreed(sd, path, lines, state):
    assert judge(sd, path, lines)["gate"][f"storage-{path}-tested"]["state"] == state


@pytest.mark.parametrize(("gpus", "verdict"), [(8, "accept"), (16, "hold")])
def test_a_job_that_counted_too_few_gpus_overstates_the_rate_of_each(sd, gpus, verdict):
    floor = {"id": "floor", "metric": "storage.gpu_read", "min": "50 MB/s"}
    section = {"path": "/fs", "paths": "read", "read": AGREED["read"]}
    contract(sd, "n[1-4]", section, [floor], gpus_per_node=gpus)
    assert sd.judge("--contract=c.yaml", log(sd, "read", cold()))["verdict"] == verdict


@pytest.mark.parametrize(("clients", "state"), [("abcd", "pass"), ("aaaa", "not-tested")])
def test_small_files_from_the_makers_cache_meet_no_floor(sd, clients, state):
    floor = {"id": "floor", "metric": "storage.metadata_rate", "min": "1 ops/s"}
    survey = step(None, "survey", 1, [{"client": client} for client in clients])
    assert (
        judge(sd, "metadata", [survey, *small_files()], [floor])["gate"]["floor"]["state"] == state
    )
