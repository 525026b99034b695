"""Output in the layouts that logs.py does not write, and ways to look at run records."""

import json

from logs import GIB, RULE, nccl_log, perftest_log

HALF = "     time   algbw   busbw #wrong"
HEADING = "#       size         count      type   redop    root" + HALF * 2
FOOTER = "# Out of bounds values : 0 OK"
LATENCY_HEADING = (
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]"
    "    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] "
)
LATENCY_ROW = " 2       1000     1.10     9.50     1.25     1.30     0.20     2.40     8.75"
CSV = """\
metric,value,unit,node,rail,size
rdma.bandwidth,391.25,Gb/s,gpu001,3,65536
rdma.latency,1.5,us,gpü002,4,2
"""


def nccl_table(*rows, heading=HEADING, footer=FOOTER):
    """A table without its preamble."""
    return "\n".join([heading, *rows, footer]) + "\n"


def debug_line(message, process="gpu001:4000"):
    return f"{process}:4090 [0] NCCL INFO {message}\n"


def channel(via, process="gpu001:4000"):
    return debug_line(f"Channel 00/0 : 0[0] -> 1[0] [send] via {via}", process)


def nccl_with_debug(lines, **options):
    """A run with these lines above its table."""
    return nccl_log(transport=None, **options).replace(HEADING, lines + HEADING)


def nccl_json(wrong=0.0, **members):
    """An all-reduce of two processes with two GPUs each, at 150 GB/s."""
    half = {"time": GIB / 100e3, "alg_bw": 100.0, "bus_bw": 150.0, "nwrong": wrong}
    row = {"size": GIB, "type": "float", "redop": "sum", "root": "    -1"}
    document = {
        "start_time": "2026-01-02 03:04:05",
        "args": ["/opt/tests/all_reduce_perf", "-g", "2"],
        "env": ["SITE_WORD=swordfish"],
        "nccl_version": 22803,
        "config": {
            "nthreads": 1,
            "ngpus": 2,
            "devices": [{"pid": 7, "hostname": host} for host in ("gpu001", "gpu002")],
        },
        "results": [{**row, "out_of_place": half, "in_place": half}],
        "out_of_bounds": {"count": 0, "okay": "true"},
        "errors": [""],
    }
    return json.dumps({**document, **members}, indent=1) + "\n"


def nccom_log(bytes_per_unit=GIB):
    lines = ["  size(B)  count(elems)  type  time:avg(us)  algbw(GB/s)  busbw(GB/s)"]
    for size in (GIB, 2 * GIB):
        lines.append(
            f"  {size}  {size // 4}  fp32  {size / bytes_per_unit * 1e5:.2f}  10.00  15.00"
        )
    return "\n".join([*lines, "Avg bus bandwidth:      15.0000GB/s"]) + "\n"


def perftest_table(heading, *rows, title="RDMA_Write BW Test"):
    above = perftest_log(title=title).split(" #bytes")[0]
    return above + "\n".join([heading, *rows, RULE]) + "\n"


def latency_log():
    return perftest_table(LATENCY_HEADING, LATENCY_ROW, title="RDMA_Write Latency Test")


def perftest_json(average=400.0, rate=0.762939, **info):
    document = {
        "test_info": {"test": "RDMA_Write_BW_Test", "Device": "mlx5_2", **info},
        "results": {"MsgSize": 65536, "BW_peak": 0, "BW_average": average, "MsgRate": rate},
    }
    return json.dumps(document, indent=0) + "\n"


HEALTHY = {
    "nccl-tests": nccl_log(gpus=2),
    "nccl-json": nccl_json(),
    "nccom-test": nccom_log(),
    "perftest-bandwidth": perftest_log(sizes=(4096, 65536)),
    "perftest-latency": latency_log(),
    "perftest-json": perftest_json(),
}


def read(sd, content):
    """The runs in some text or bytes."""
    return sd.parse("-", stdin=content.encode() if isinstance(content, str) else content)


def read_one(sd, content):
    (run,) = read(sd, content)
    return run


def read_each(sd, contents):
    """The runs of each content, none if it is refused. One process reads them all."""
    runs = {}
    for index, content in enumerate(contents):
        data = content.encode() if isinstance(content, str) else content
        runs[sd.write(f"case{index}", data)] = []
    result = sd("parse", "--json", *runs)
    assert result.returncode in (0, 2)
    for line in result.stdout.split("\n")[:-1]:
        run = json.loads(line)
        runs[run["file"]].append(run)
    return list(runs.values())


def values(run, metric, **labels):
    return [
        each["value"]
        for each in run["measurements"]
        if each["metric"] == metric and labels.items() <= each["labels"].items()
    ]


def figures(run):
    return [(m["metric"], m["value"], m["unit"], m["labels"]) for m in run["measurements"]]


def meaning(run, but=()):
    """A run without its file and line numbers, or the facts in `but`."""
    facts = {key: value for key, value in run["facts"].items() if key not in but}
    return run["format"], run["status"], facts, figures(run)
