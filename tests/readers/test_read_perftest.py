"""perftest's text and JSON."""

import re

import pytest
from samples import (
    LATENCY_HEADING,
    LATENCY_ROW,
    latency_log,
    perftest_json,
    perftest_table,
    read,
    read_one,
    values,
)

from logs import RULE, perftest_log

HEADING = " #bytes     #iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]"
GBITS, ROW = HEADING.format("Gb/sec"), " 65536  5000  410.00  400.00\t\t0.762939"
MEBIBYTES = " 65536  5000  0.00  47683.72\t\t0.762939"
SERVER = "* Waiting for client to connect... *\n"
CUDA = "initializing CUDA\nallocated GPU buffer of a 131072 address at 0x1 for type {}\n"
HEALTHY, CUT = perftest_log(), perftest_log(sizes=(2, 4), closed=False)
LAYOUTS = {
    "gigabits": (GBITS, ROW),
    "MB/sec": (HEADING.format("MB/sec"), MEBIBYTES),
    "MiB/sec": (HEADING.format("MiB/sec"), MEBIBYTES),
    "processor load": (GBITS + "    CPU_Util[%]", ROW + "\t 12.50"),
    "service level": (GBITS.replace("#iter", "#sl #iter"), ROW.replace("5000", "3 5000")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bandwidth_is_the_average_in_gigabits(sd, layout):
    run = read_one(sd, perftest_table(*LAYOUTS[layout]))
    assert run["status"] == "ok"
    assert values(run, "rdma.bandwidth", size=65536) == pytest.approx([400])


FACTS = {
    "client": (
        HEALTHY,
        {"op": "write", "direction": "one-way", "device": "mlx5_0", "qps": 1, "mtu": 4096}
        | {"link_layer": "infiniband", "memory": "host", "side": "client", "loopback": None},
    ),
    "server": (SERVER + HEALTHY, {"side": "server"}),
    "banner of a script": (SERVER + "-" * 120 + "\n" + HEALTHY, {"side": "server"}),
    "RoCE": (HEALTHY.replace("type       : IB", "type : Ethernet"), {"link_layer": "ethernet"}),
    "both ways": (
        perftest_log(title="RDMA_Read Bidirectional BW Test"),
        {"op": "read", "direction": "both"},
    ),
    "fragment": (f"{GBITS}\n{ROW}\n{RULE}\n", {"op": None, "direction": None, "memory": None}),
    "loopback": (HEALTHY.replace("LID 0x12", "LID 0x11"), {"loopback": True}),
    "CUDA": (CUDA.format("CUDA_MEM_DEVICE") + HEALTHY, {"memory": "gpu"}),
    "CUDA in host memory": (CUDA.format("CUDA_MEM_HOSTALLOC") + HEALTHY, {"memory": "host"}),
    "ROCm": (HEALTHY.replace(" Mtu", " Use ROCm memory : ON\n Mtu"), {"memory": "gpu"}),
}


@pytest.mark.parametrize("case", FACTS)
def test_facts(sd, case):
    log, expected = FACTS[case]
    run = read_one(sd, log)
    assert run["status"] == "ok"
    assert {key: run["facts"].get(key) for key in expected} == expected


def test_latency(sd):
    run = read_one(sd, latency_log())
    assert (run["status"], values(run, "rdma.latency", size=2)) == ("ok", [1.25])
    assert values(run, "rdma.latency_mean") == [1.3]
    assert values(run, "rdma.latency_tail") == [2.4, 8.75]


def test_a_timed_latency_run_has_only_a_mean(sd):
    heading = " #bytes        #iterations       t_avg[usec]    tps average"
    run = read_one(
        sd, perftest_table(heading, " 2 900000 1.40 357142.86", title="Send Latency Test")
    )
    assert (values(run, "rdma.latency"), values(run, "rdma.latency_mean")) == ([None], [1.4])


def test_a_run_until_stopped_needs_no_closing_rule(sd):
    row = ROW.replace("410.00", "0.00")
    run = read_one(sd, perftest_table(GBITS, row, row).removesuffix(RULE + "\n"))
    assert (run["status"], values(run, "rdma.bandwidth")) == ("ok", [400, 400])


@pytest.mark.parametrize(
    "message",
    [
        "Couldn't connect to 192.0.2.1:18515",
        "Unexpected CM event 8",
        "Couldn't allocate MR",
        "Completion with error at client",
        "Failed status 12: wr_id 0",
        "Failed status-transport retry counter exceeded (12): wr_id 0",
        "VALIDATION: FAILED - 2 error(s), first at QP 0, Chunk 3, Offset 64",
    ],
)
def test_a_failure_counts_wherever_it_lands(sd, message):
    for log in (f"{CUT} {message}\n", f" {message}\n{HEALTHY}", f"{HEALTHY} {message}\n"):
        assert message in [run["reason"] for run in read(sd, log) if run["status"] == "failed"]


def driven(output, ending="done"):
    mark = "# shakedown perftest "
    return f"{mark}client: ib_write_bw -d mlx5_0 -D 2\n{output}{mark}{ending}\n"


@pytest.mark.parametrize(
    "warning",
    ["Warning: Failed to migrate memory to node 1", "Failed to query device capabilities, ret=95"],
)
def test_a_warning_that_perftest_goes_on_after_fails_nothing(sd, warning):
    run = read_one(sd, driven(f"{warning}\n{HEALTHY}"))
    assert (run["status"], values(run, "rdma.bandwidth")) == ("ok", [391])
    fatal = driven(f"{warning}\n Couldn't create IB resources\n", "died: perftest exited")
    assert read_one(sd, fatal)["status"] == "failed"


@pytest.mark.parametrize(
    "lack",
    [
        "OFED stack does not support DMA-BUF",
        "DMABUF requested but not supported in this build",
        "could not verify dmabuf support from kernel config",
    ],
)
def test_software_without_dmabuf_blames_no_path(sd, lack):
    run = read_one(sd, driven(f"{lack}\n Couldn't create IB resources\n", "died: perftest exited"))
    assert (run["status"], run["reason"]) == ("incomplete", lack)


INCOMPLETE = {
    "too large for EFA": (
        driven(
            " Max message size in SRD cannot be greater than 8928 \n"
            " Couldn't get context for the device\n",
            "died: perftest exited",
        ),
        "cannot be greater than 8928",
    ),
    "edited": (HEALTHY.replace("391.00\t", "491.00\t"), "do not agree"),
    "unknown unit": (HEALTHY.replace("Gb/sec", "Tb/sec"), "no unit"),
    "not a number": (perftest_table(GBITS, ROW, " 8 5000 inf -nan 0.0"), "garbled"),
    "short latency row": (perftest_table(LATENCY_HEADING, LATENCY_ROW[:-21]), "cut short"),
    "zero latency": (latency_log().replace("1.25", "0.00"), "no message was timed"),
    "read server": (
        SERVER + perftest_log(title="RDMA_Read Latency Test").split(" #bytes")[0],
        "the client's output",
    ),
    "mpirun's rule": (CUT + "-" * 74 + "\nThe job has run out of time.\n", "closes its table"),
}


@pytest.mark.parametrize("case", INCOMPLETE)
def test_an_incomplete_run_says_why(sd, case):
    log, reason = INCOMPLETE[case]
    run = read_one(sd, log)
    assert run["status"] == "incomplete"
    assert reason in run["reason"]


@pytest.mark.parametrize(
    ("first", "status"),
    [(HEALTHY, "ok"), (CUT, "incomplete"), (CUT + "\n", "incomplete")],
    ids=["whole", "cut", "cut, then a blank line"],
)
def test_the_next_run_does_not_close_a_table(sd, first, status):
    runs = read(sd, first + perftest_log(200.0, psn=2))
    assert [run["status"] for run in runs] == [status, "ok"]
    assert values(runs[1], "rdma.bandwidth") == [200]


def test_a_run_after_a_failure_keeps_its_gpu(sd):
    runs = read(sd, "Couldn't allocate MR\n" + CUDA.format("CUDA_MEM_DEVICE") + HEALTHY)
    assert [run["status"] for run in runs] == ["failed", "ok"]
    assert runs[1]["facts"]["memory"] == "gpu"


def bare_words(text):
    """The form before 2024: no quotes, and a comma after every member."""
    return re.sub(r"([^{,\n])\n(?=.)", r"\1,\n", text.replace('"', ""))


@pytest.mark.parametrize("form", [str, bare_words])
@pytest.mark.parametrize(("average", "unit"), [(400.0, "Gb/s"), (47683.72, "MiB/s")])
def test_the_message_rate_shows_the_unit_of_json(sd, form, average, unit):
    run = read_one(sd, form(perftest_json(average, cuda_device=0)))
    assert (run["format"], run["status"]) == ("perftest", "ok")
    assert {"printed_unit": unit, "op": "write", "memory": "gpu"}.items() <= run["facts"].items()
    assert values(run, "rdma.bandwidth") == pytest.approx([400])


def test_json_whose_unit_cannot_be_told_gives_no_figure(sd):
    run = read_one(sd, perftest_json(900.0))
    assert (run["status"], run["measurements"]) == ("incomplete", [])
