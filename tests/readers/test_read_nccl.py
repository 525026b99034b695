"""The tables of nccl-tests and rccl-tests, and the JSON of -J."""

import pytest
from samples import (
    FOOTER,
    HALF,
    HEADING,
    debug_line,
    meaning,
    nccl_json,
    nccl_table,
    read,
    read_one,
    values,
)

from logs import GIB, nccl_log

SIZE = "1000000000 250000000 float"
OUT, IN = "10000 100.00 150.00", "12500 80.00 120.00"
ROW = f"{SIZE} sum -1 {OUT} 0 {IN} 0"
OLD = "     time   algbw   busbw  error" * 2
SPREAD, STATISTICS = " i_min i_max i_p99 i_cv%", "9000 11000 10900 1.50"


def old_table(head, cells, error="2e-07", footer=FOOTER):
    row = f"{SIZE} {cells} {OUT} {error} {IN} {error}"
    return nccl_table(row, heading=f"#  size  count  type {head} {OLD}", footer=footer)


LAYOUTS = {
    "current": nccl_table(ROW),
    "old all_gather": old_table("", ""),
    "old all_reduce": old_table("redop", "sum"),
    "old broadcast": old_table("root", "0"),
    "old reduce": old_table("redop root", "sum 0"),
    "old alltoall": old_table("redop", ""),
    "time stamps": nccl_table(ROW + "  2026-01-02 03:04:05", heading=HEADING + " timestamp"),
    "per iteration": nccl_table(
        f"{SIZE} sum -1 {OUT} 0 {STATISTICS} {IN} 0 {STATISTICS}",
        heading=HEADING.replace(HALF, HALF + SPREAD),
    ),
    "exponent": nccl_table(ROW.replace(" 10000 ", " 1.0e+04 ")),
    "tabs": nccl_table(ROW.replace(" ", "\t")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(sd, layout):
    run = read_one(sd, LAYOUTS[layout])
    assert (run["status"], run["facts"]["validated"]) == ("ok", True)
    assert values(run, "collective.busbw", size=10**9, buffers="out-of-place") == [150]
    assert values(run, "collective.busbw", buffers="in-place") == [120]
    assert values(run, "collective.algbw") == [100, 80]
    assert values(run, "collective.time") == [10000, 12500]
    assert values(run, "collective.wrong") == [0, 0]


def test_processor_time_is_not_the_time_of_the_collective(sd):
    row = ROW.replace(" 10000 ", " 7.5 ")
    run = read_one(sd, nccl_table(row, heading=HEADING.replace("   time", "cputime")))
    assert (run["status"], values(run, "collective.busbw")) == ("ok", [150, 120])
    assert values(run, "collective.time") == []


def test_the_preamble_gives_the_facts(sd):
    version = "# nccl-tests version 2.19.6 nccl-headers=22700 nccl-library=22803\n"
    facts = read_one(sd, version + nccl_log().replace("_perf", "_perf_mpi"))["facts"]
    expected = {"op": "all_reduce", "ranks": 16, "gpus": 16, "nodes": 2}
    assert expected.items() <= facts.items()
    assert facts["hosts"] == ["gpu001", "gpu002"]
    assert (facts["tool_version"], facts["nccl_version"]) == ("2.19.6", "2.28.3")


def test_an_older_log_names_no_collective(sd):
    name = sd.write("old.log", nccl_log(named=False))
    assert "op" not in sd.parse(name)[0]["facts"]
    assert sd.parse("--set", "op=all_reduce", name)[0]["asserted"] == {"op": "all_reduce"}
    assert "cannot be all_gather" in sd("parse", "--set", "op=all_gather", name, status=2).stderr


@pytest.mark.parametrize(
    ("line", "gpus"),
    [
        ("#   Rank {0} Pid 1{0} on a-name-that-overflows device  {0} [0x5{0}] A100", 4),
        ("#  Rank {0} Group 0 Pid 1{0} on n1 device  0 [0000:5{0}:00] ", 4),
        ("#  Rank {0} Group 0 Pid 1{0} on n1 device  0 [0x01] GH200", 4),
        ("#  Rank {0} Group 0 Pid 1{0} on n1 device  0 [0000:53:00] H200", 1),
    ],
)
def test_rank_lines(sd, line, gpus):
    run = read_one(sd, "".join(line.format(rank) + "\n" for rank in range(4)) + nccl_table(ROW))
    assert (run["status"], run["facts"]["ranks"], run["facts"]["gpus"]) == ("ok", 4, gpus)
    assert bool(run["findings"]) == (gpus < 4)


def test_an_unchecked_half_is_not_validated(sd):
    run = read_one(sd, nccl_table(f"{SIZE} none -1 {OUT} 0 {IN} N/A"))
    assert run["facts"]["validated"] is True
    assert values(run, "collective.busbw", validated=False) == [120]
    run = read_one(sd, nccl_log(wrong="N/A"))
    assert (run["facts"]["validated"], values(run, "collective.wrong")) == (False, [])


def test_sizes_may_be_zero_or_repeat(sd):
    empty = "0 0 float sum -1 0.30 0.00 0.00 0 0.30 0.00 0.00 0"
    run = read_one(sd, nccl_table(empty, empty, ROW, ROW))
    assert run["status"] == "ok"
    assert values(run, "collective.busbw", buffers="in-place") == [0, 0, 120, 120]


def test_a_size_may_be_rounded_down(sd):
    log = nccl_log().replace(f" {4 * GIB}  ", f" {4 * GIB - 200}  ")
    run = read_one(sd, log)
    assert (run["status"], values(run, "collective.busbw", size=4 * GIB - 200)) == ("ok", [480] * 2)


def test_a_last_row_well_below_its_size_still_ends_the_sweep(sd):
    log = nccl_log(sizes=(GIB, 2 * GIB, 3 * GIB))
    log = log.replace(f"maxBytes {3 * GIB}", f"maxBytes {4 * GIB}")
    assert read_one(sd, log)["status"] == "ok"


def test_reduced_sizes_are_a_finding(sd):
    log = nccl_log().replace(f"maxBytes {4 * GIB}", f"maxBytes {64 * GIB}")
    notice = f"# Reducing maxBytes to {7 * GIB} due to memory limitation\n"
    run = read_one(sd, log.replace(HEADING, notice + HEADING))
    assert run["status"] == "ok"
    assert "did not fit" in run["findings"][0]["text"]


def without(log, part):
    return "".join(line for line in log.splitlines(True) if part not in line)


BY_STEPS = nccl_log(sizes=(GIB, 2 * GIB, 3 * GIB)).replace("2(factor)", f"{GIB}(bytes)")
HUNG = nccl_log(ending="hang")
UNSOUND = {
    "wrong in one row": (nccl_table(ROW, ROW[:-1] + "1.04858e+06", ROW), "failed", "wrong data"),
    "wrong in the footer": (nccl_log().replace("0 OK", "4 FAILED"), "failed", "out of bounds"),
    "wrong with an asterisk": (nccl_table(ROW[:-1] + "12*"), "failed", "wrong data"),
    "old wrong": (
        old_table("redop", "sum", "1e+00", "# Out of bounds values : 2 FAILED"),
        "failed",
        "wrong data at",
    ),
    "old not a number": (old_table("redop", "sum", "nan"), "failed", "wrong data"),
    "low average": (nccl_log().replace(": 480.0", ": 480.0 FAILED"), "failed", "MIN_BW"),
    "NCCL failure": (nccl_log(ending="crash"), "failed", "Test NCCL failure"),
    "CUDA failure": (HUNG + "gpu002: Test CUDA failure a.cu:1 'x'\n", "failed", "CUDA"),
    "time-out": (HUNG + "gpu002: Test timeout (60s) a.cu:1\n", "failed", "timeout"),
    "failure alone": (" .. gpu002 pid 7: Test failure a.cu:1\n", "failed", "Test failure"),
    "killed task": (HUNG + "srun: error: gpu002: task 9: Killed\n", "failed", "srun"),
    "hang": (HUNG, "incomplete", "before its footer"),
    "one rank": (nccl_log(hosts=["n1"], gpus=1, op="broadcast"), "incomplete", "one rank"),
    "last row lost": (without(nccl_log(), f" {4 * GIB}  "), "incomplete", "largest sizes"),
    "last step lost": (without(BY_STEPS, f" {3 * GIB}  "), "incomplete", "largest sizes"),
    "last rank lost": (without(nccl_log(), "Rank 15"), "incomplete", "ratio"),
    "busbw edited": (nccl_log().replace("480.00", "490.00", 1), "incomplete", "do not agree"),
    "time too long": (nccl_table(ROW.replace(" 10000 ", " 20000 ")), "incomplete", "not agree"),
    "time too short": (nccl_table(ROW.replace(" 10000 ", " 1000 ")), "incomplete", "not agree"),
    "half a row": (nccl_table(f"{SIZE} sum -1 {OUT} 0", ROW), "incomplete", "cut short"),
}


@pytest.mark.parametrize("case", UNSOUND)
def test_an_unsound_run_is_not_ok(sd, case):
    log, status, reason = UNSOUND[case]
    run = read_one(sd, log)
    assert run["status"] == status
    assert reason in run["reason"]


def test_a_sweep_by_steps_is_whole(sd):
    assert read_one(sd, BY_STEPS)["status"] == "ok"


@pytest.mark.parametrize(
    "endings", [("footer", "hang"), ("crash", "footer"), ("hang", "footer", "crash", "footer")]
)
@pytest.mark.parametrize("named", [True, False])
def test_each_run_in_a_file_stands_alone(sd, endings, named):
    logs = [nccl_log(400.0 + i, ending=each, named=named) for i, each in enumerate(endings)]
    runs = read(sd, "".join(logs))
    statuses = {"footer": "ok", "hang": "incomplete", "crash": "failed"}
    assert [run["status"] for run in runs] == [statuses[each] for each in endings]
    for i, run in enumerate(runs):
        assert values(run, "collective.busbw") == [400 + i] * 6


def test_a_failure_after_a_footer_is_a_run_of_its_own(sd):
    runs = read(sd, nccl_log() + "gpu001: Test CUDA failure a.cu:1 'out of memory'\n")
    assert [run["status"] for run in runs] == ["ok", "failed"]


def test_interleaved_runs_are_not_trusted(sd):
    first, second = (nccl_log(hosts=[host]).splitlines(True) for host in ("gpu001", "gpu002"))
    runs = read(sd, "".join(a + b for a, b in zip(first, second, strict=True)))
    assert len(runs) >= 2
    assert {run["status"] for run in runs} == {"incomplete"}


@pytest.mark.parametrize("host", ["gpu001", "10-0-0-7", "e1"])
def test_debug_lines_may_split_a_row(sd, host):
    ranks = "".join(f"#  Rank {i} Pid 5 on {host} device {i} [0x1{i}] H100\n" for i in range(4))
    info = debug_line("Connected all rings", f"{host}:5")
    split = f"{SIZE} sum -1{info}{info}  {OUT} 0{info}  {IN} 0"
    run = read_one(sd, ranks + nccl_table(split))
    assert run["status"] == "ok"
    assert meaning(run) == meaning(read_one(sd, ranks + nccl_table(ROW)))


def test_half_a_row_without_its_start_is_skipped(sd):
    run = read_one(sd, nccl_table(f"{IN} 0 {IN} 0", ROW))
    assert (run["status"], values(run, "collective.busbw")) == ("ok", [150, 120])


def test_rccl_tests(sd):
    log = nccl_log().replace("# Using", "rccl-tests: Version develop:abc1234\n# Using")
    run = read_one(sd, log.replace(FOOTER, "# Errors with asterisks are errors.\n" + FOOTER))
    assert (run["format"], run["status"]) == ("rccl-tests", "ok")
    assert run["facts"]["tool_version"] == "develop:abc1234"


def test_one_half_alone_keeps_its_name(sd):
    heading = "#      in-place\n" + HEADING.removesuffix(HALF)
    settings = "# nThread 1 nGpus 1 minBytes 1000000000 maxBytes 1000000000 step: 2(factor)\n"
    run = read_one(sd, settings + nccl_table(f"{SIZE} sum -1 {IN} 0", heading=heading))
    assert values(run, "collective.busbw") == [120]
    assert values(run, "collective.busbw", buffers="in-place") == [120]


def test_json(sd):
    run = read_one(sd, nccl_json())
    assert (run["format"], run["status"]) == ("nccl-tests", "ok")
    assert {"op": "all_reduce", "ranks": 4, "validated": True}.items() <= run["facts"].items()
    assert values(run, "collective.busbw", size=GIB) == [150, 150]
    assert "swordfish" not in str(run)


@pytest.mark.parametrize("wrong", [None, "nan"])
def test_json_without_a_check_is_not_validated(sd, wrong):
    assert read_one(sd, nccl_json(wrong))["facts"]["validated"] is False


@pytest.mark.parametrize(
    ("members", "status"),
    [
        ({"wrong": 3.0}, "failed"),
        ({"out_of_bounds": {"count": 0, "okay": "false"}}, "failed"),
        ({"average_bus_bandwidth": {"okay": "false"}}, "failed"),
        ({"average_bus_bandwidith": {"okay": "false"}}, "failed"),
        ({"out_of_bounds": None}, "incomplete"),
        ({"results": []}, "incomplete"),
        ({"results": [{"size": 8, "type": "float", "in_place": {"time": "nan"}}]}, "incomplete"),
    ],
)
def test_unsound_json_is_not_ok(sd, members, status):
    assert read_one(sd, nccl_json(**members))["status"] == status


def test_joined_json_files_are_runs_of_their_own(sd):
    runs = read(sd, nccl_json() + nccl_json(wrong=1.0) + nccl_json()[:300])
    assert [run["status"] for run in runs] == ["ok", "failed", "incomplete"]


def test_the_last_warning_of_a_finished_run_is_only_a_finding(sd):
    warning = "NET/OFI a made-up plugin found no device"
    for log in (f"{nccl_log()}# error: {warning}\n", nccl_json(errors=[warning])):
        run = read_one(sd, log)
        assert run["status"] == "ok"
        assert [warning in finding["text"] for finding in run["findings"]] == [True]
    assert read_one(sd, nccl_table(ROW, footer=f"# error: {warning}"))["status"] == "failed"


NO_TREE = "algorithm/protocol available for function AllGather. NCCL_ALGO was set to tree."


@pytest.mark.parametrize(
    ("cause", "more", "status"),
    [
        (f"No {NO_TREE}", "", "incomplete"),
        (f"Error : no {NO_TREE}", "", "incomplete"),
        ('Unrecognized element token "rign" when parsing "rign"', "", "incomplete"),
        (f"No {NO_TREE}", "gpu002: Test CUDA failure common.cu:9 'ECC error'\n", "failed"),
        ("No algorithm/protocol available for function AllGather.", "", "failed"),
    ],
)
def test_a_forced_algorithm_that_nccl_refuses_blames_no_node(sd, cause, more, status):
    log = (
        f"{HEADING}\ngpu001: Test NCCL failure common.cu:7 'invalid usage / {cause}'\n"
        f" .. gpu001 pid 4000: Test failure common.cu:8\n{more}"
        "srun: error: gpu001: task 0: Exited with exit code 3\n"
    )
    assert read_one(sd, log)["status"] == status
